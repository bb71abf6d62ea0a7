add_library(blasd_telemetry blas_call.cc call_log.cc log_file.cc)
target_link_libraries(blasd_telemetry
  PUBLIC blasd_contract absl::btree absl::function_ref absl::synchronization)
