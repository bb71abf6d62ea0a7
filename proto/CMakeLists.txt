find_package(gRPC CONFIG REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

set(messages blasd/v1/graph blasd/v1/result)
set(services blasd/v1/service grpc/health/v1/health)
list(TRANSFORM messages APPEND .proto OUTPUT_VARIABLE message_files)
list(TRANSFORM services APPEND .proto OUTPUT_VARIABLE service_files)

set(sources)
foreach(stem IN LISTS messages services)
  list(APPEND sources ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h)
endforeach()
foreach(stem IN LISTS services)
  list(APPEND sources ${generated}/${stem}.grpc.pb.cc ${generated}/${stem}.grpc.pb.h)
endforeach()

add_custom_command(
  OUTPUT ${sources}
  COMMAND protobuf::protoc -I . --cpp_out=${generated} ${message_files} ${service_files}
  COMMAND protobuf::protoc -I . --grpc_out=${generated}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${service_files}
  DEPENDS ${message_files} ${service_files}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating the protocol's C++ code"
  VERBATIM)

add_library(blasd_proto ${sources})
# protoc gives the private tables of every .pb.cc the same names, so they cannot share a unity file.
list(FILTER sources EXCLUDE REGEX "[.]grpc[.]pb[.]")
set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(blasd_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(blasd_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)

# Converts between the messages and the contract's structs, for the client and the daemon alike.
add_library(blasd_wire
  wire/bytes.cc wire/call_queue.cc wire/chunk.cc wire/graph.cc wire/result.cc wire/scan.cc)
target_link_libraries(blasd_wire PUBLIC blasd_contract blasd_proto absl::synchronization)
