find_path(BLASD_NETLIB_FOLDER xblat1s PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas REQUIRED
  DOC "The folder of Netlib's BLAS test programs (Debian's libblas-test)")

add_library(netlib_shim MODULE shim.cc)
target_link_libraries(netlib_shim PRIVATE blasd_client)
set_target_properties(netlib_shim PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(netlib_test netlib_test.cc)
target_compile_definitions(netlib_test PRIVATE BLASD_NETLIB_FOLDER="${BLASD_NETLIB_FOLDER}")
target_link_libraries(netlib_test PRIVATE blasd_lying_daemon blasd_daemon GTest::gtest_main)
add_dependencies(netlib_test netlib_shim)
add_test(NAME netlib_test COMMAND netlib_test)
