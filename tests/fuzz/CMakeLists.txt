option(BLASD_FUZZ "Link the fuzzers with libFuzzer; see the fuzz preset" OFF)

# Every test build compiles a fuzzer's code, as NAME_code. Only clang can make it a program.
function(blasd_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" LIBRARIES)
  add_library(${name}_code OBJECT ${fuzzer_UNPARSED_ARGUMENTS})
  target_link_libraries(${name}_code PUBLIC ${fuzzer_LIBRARIES})
  if(BLASD_FUZZ)
    add_executable(${name})
    target_link_libraries(${name} PRIVATE ${name}_code)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

blasd_add_fuzzer(request_fuzzer request_fuzzer.cc LIBRARIES blasd_graph blasd_plan blasd_wire)
blasd_add_fuzzer(file_fuzzer file_fuzzer.cc LIBRARIES blasd_formats)
blasd_add_fuzzer(pickle_fuzzer pickle_fuzzer.cc LIBRARIES blasd_formats)
blasd_add_fuzzer(graph_file_fuzzer graph_file_fuzzer.cc LIBRARIES blasd_graph_file)
