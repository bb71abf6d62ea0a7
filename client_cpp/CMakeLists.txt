# Builds graphs. It needs no connection, so the engine's tests use it too.
add_library(blasd_builder
  src/arrangement.cc
  src/clipping.cc
  src/graph.cc
  src/layout.cc
  src/recipes.cc
  src/reducing.cc
  src/routine_builder.cc
  src/scaling.cc)
target_include_directories(blasd_builder
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(blasd_builder PUBLIC blasd_contract absl::inlined_vector)

# Client, and all that is made from one, over either transport. The local one is in local/.
add_library(blasd_client_core
  src/blas.cc
  src/buffer.cc
  src/client.cc
  src/client_state.cc
  src/handle_uses.cc
  src/job.cc
  src/stream_state.cc
  src/submitted_jobs.cc
  src/task_queue.cc
  src/transport.cc
  src/waits.cc)
target_link_libraries(blasd_client_core
  PUBLIC blasd_builder
  PRIVATE absl::flat_hash_map absl::base absl::synchronization Threads::Threads)

if(NOT BLASD_GRPC_CLIENT)
  return()
endif()

add_library(blasd_client
  src/channel.cc
  src/connection.cc
  src/grpc_gate.cc
  src/job_calls.cc
  src/job_stream.cc
  src/lease.cc
  src/raw_call.cc
  src/retry.cc
  src/tenants.cc
  src/transfers.cc)
add_library(blasd::client ALIAS blasd_client)
target_link_libraries(blasd_client
  PUBLIC blasd_client_core
  PRIVATE blasd_tls blasd_wire absl::synchronization Threads::Threads)
