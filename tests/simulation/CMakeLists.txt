add_executable(simulation model.cc simulated_device.cc simulation_test.cc)
target_link_libraries(simulation PRIVATE blasd_backend blasd_tenants GTest::gmock_main)
add_test(NAME simulation COMMAND simulation)
