find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

# The daemon's parts, each alone, with no GPU.
add_executable(service_parts_test
  blas_call_test.cc
  tenants_test.cc
  thread_pool_test.cc
  tls_exit_test.cc
  wire_test.cc)
target_link_libraries(service_parts_test PRIVATE
  blasd_backend blasd_builder blasd_rpc blasd_logs blasd_tls blasd_wire request_fuzzer_code
  OpenSSL::Crypto GTest::gmock_main)
add_test(NAME service_parts COMMAND service_parts_test)

# Whole daemons, through their sockets.
add_executable(service_test
  ../engine/gated_backend.cc
  blas_test.cc
  buffer_test.cc
  callback_test.cc
  chunk_test.cc
  client_fixture.cc
  close_test.cc
  daemon_fixture.cc
  daemon_test.cc
  exactly_once_test.cc
  fairness_test.cc
  flaky_link.cc
  fork_test.cc
  graph_test.cc
  interrupt_test.cc
  job_test.cc
  limits_test.cc
  log_test.cc
  named_buffer_test.cc
  protocol_test.cc
  raw_call_test.cc
  request_id_test.cc
  stream_order_test.cc)
target_link_libraries(service_test PRIVATE
  blasd_client blasd_daemon blasd_engine blasd_local blasd_wire GTest::gmock_main)
# Whether threads spin would otherwise depend on the host.
add_test(NAME service COMMAND service_test)
set_tests_properties(service PROPERTIES ENVIRONMENT BLASD_SPIN=0)
add_test(NAME service_spinning COMMAND service_test)
set_tests_properties(service_spinning PROPERTIES ENVIRONMENT BLASD_SPIN=1)
# The suites whose fixture is a ClientTest, with no daemon.
set(suites Blas Buffer Callback Close Fork Graph Interrupt Job RequestId StreamOrder)
list(JOIN suites "Test.*:" suites)
add_test(NAME service_local COMMAND service_test --gtest_filter=${suites}Test.*)
set_tests_properties(service_local PROPERTIES ENVIRONMENT BLASD_TEST_TRANSPORT=local)
