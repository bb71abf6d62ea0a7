add_library(blasd_engine
  buffer_store.cc
  coverage.cc
  engine.cc
  handle.cc
  known_answers.cc
  lease.cc
  lease_table.cc
  plan_cache.cc)
target_compile_definitions(blasd_engine PRIVATE BLASD_VERSION="${PROJECT_VERSION}")
target_link_libraries(blasd_engine PUBLIC
  blasd_graph blasd_plan blasd_scheduler blasd_telemetry
  absl::flat_hash_map absl::flat_hash_set Threads::Threads)
