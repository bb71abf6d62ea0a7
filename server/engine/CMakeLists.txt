add_library(blasd_engine
  admission.cc
  buffer_store.cc
  coverage.cc
  engine.cc
  handle.cc
  job.cc
  known_answers.cc
  lease.cc
  output_handles.cc
  plan_cache.cc
  request_ledger.cc
  tenant.cc
  transfers.cc)
target_compile_definitions(blasd_engine PRIVATE BLASD_VERSION="${PROJECT_VERSION}")
target_link_libraries(blasd_engine PUBLIC
  blasd_graph blasd_plan blasd_scheduler blasd_telemetry
  absl::flat_hash_map absl::flat_hash_set absl::node_hash_map Threads::Threads)
