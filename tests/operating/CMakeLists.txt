add_executable(breakable_daemon breakable_daemon.cc ../engine/gated_backend.cc)
target_link_libraries(breakable_daemon PRIVATE blasd_daemon absl::synchronization)
if(NOT BLASD_GPU STREQUAL "none")
  blasd_add_gpu_library(blasd_wild_kernel wild_kernel.hip)
  target_link_libraries(breakable_daemon PRIVATE blasd_wild_kernel)
  target_compile_definitions(breakable_daemon PRIVATE BLASD_HAS_GPU)
endif()

add_test(NAME operating
  COMMAND ${BLASD_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(operating PROPERTIES
  ENVIRONMENT "BLASD_PROGRAM=$<TARGET_FILE:blasd>;BLASD_SPIN=1")
