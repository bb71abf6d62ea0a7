find_package(gRPC CONFIG REQUIRED)

add_library(blasd_rpc call.cc caller.cc job_stream.cc listener.cc rpc_server.cc service.cc transfers.cc)
target_link_libraries(blasd_rpc PUBLIC blasd_engine PRIVATE blasd_wire gRPC::grpc++_reflection)
