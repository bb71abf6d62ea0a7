find_package(gRPC CONFIG REQUIRED)

add_library(blasd_rpc caller.cc listener.cc rpc_server.cc service.cc streams.cc)
target_link_libraries(blasd_rpc PUBLIC blasd_engine PRIVATE blasd_wire gRPC::grpc++_reflection)
