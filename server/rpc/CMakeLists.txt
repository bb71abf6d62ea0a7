find_package(gRPC CONFIG REQUIRED)

add_library(blasd_rpc
  answerer.cc
  call.cc
  caller.cc
  health_service.cc
  health_status.cc
  job_stream.cc
  job_stream_call.cc
  listener.cc
  mutual_tls.cc
  poller.cc
  rpc_server.cc
  service.cc
  transfers.cc)
target_link_libraries(blasd_rpc
  PUBLIC blasd_engine blasd_tls PRIVATE blasd_wire gRPC::grpc++_reflection)
