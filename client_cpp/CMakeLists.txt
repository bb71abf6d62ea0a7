add_library(blasd_client
  src/blas.cc
  src/buffer.cc
  src/channel.cc
  src/client.cc
  src/connection.cc
  src/graph.cc
  src/job.cc
  src/job_calls.cc
  src/job_stream.cc
  src/recipes.cc
  src/retry.cc
  src/stream_call.cc
  src/transfers.cc)
add_library(blasd::client ALIAS blasd_client)
target_include_directories(blasd_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(blasd_client
  PUBLIC blasd_contract
  PRIVATE blasd_tls blasd_wire absl::synchronization Threads::Threads)
