# Validation and planning are pure, so these tests need no device.
add_executable(planning_test collision_test.cc plan_test.cc validate_test.cc)
target_link_libraries(planning_test PRIVATE blasd_client blasd_plan GTest::gmock GTest::gtest_main)
add_test(NAME planning COMMAND planning_test)
