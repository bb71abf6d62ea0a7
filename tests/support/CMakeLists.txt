# A program that links this also links a daemon: blasd_daemon, or one built on other kernels. The
# objects go straight into the program, so that the order of libraries does not matter.
add_library(blasd_test_support OBJECT child_process.cc guarded_views.cc test_daemon.cc)
target_sources(blasd_test_support INTERFACE $<TARGET_OBJECTS:blasd_test_support>)
target_link_libraries(blasd_test_support PUBLIC blasd_conformance blasd_local GTest::gtest)

add_library(blasd_lying_daemon OBJECT lying_daemon.cc)
target_link_libraries(blasd_lying_daemon PUBLIC blasd_test_support blasd_wire)
