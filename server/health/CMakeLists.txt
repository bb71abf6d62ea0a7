add_library(blasd_health monitor.cc shared_device.cc)
target_link_libraries(blasd_health PUBLIC blasd_contract absl::synchronization Threads::Threads)
