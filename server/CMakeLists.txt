foreach(part graph plan backend memory scheduler telemetry engine rpc)
  add_subdirectory(${part})
endforeach()

add_library(blasd_daemon daemon.cc)
target_link_libraries(blasd_daemon PUBLIC blasd_backend blasd_contract PRIVATE blasd_rpc)
