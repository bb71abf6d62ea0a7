if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=(address|thread)$")
  return()
endif()
set(expected_address "heap-use-after-free")
set(expected_thread "data race [^\n]*planted_fault.cc")

# Passes only if the sanitizer, with the suite's own settings, reports the fault.
add_executable(planted_fault planted_fault.cc)
target_link_libraries(planted_fault PRIVATE blasd_proto)
add_test(NAME planted_fault COMMAND planted_fault ${CMAKE_MATCH_1})
set_tests_properties(planted_fault PROPERTIES
  PASS_REGULAR_EXPRESSION "${expected_${CMAKE_MATCH_1}}"
  ENVIRONMENT_MODIFICATION
    "ASAN_OPTIONS=string_append::log_path=stderr;TSAN_OPTIONS=string_append::log_path=stderr")
