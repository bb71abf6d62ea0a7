find_package(CLI11 REQUIRED)

add_subdirectory(formats)

add_executable(blasd
  bench/bench.cc
  bench/call.cc
  bench/flags.cc
  bench/reference.cc
  check.cc
  console.cc
  daemon_commands.cc
  daemon_flags.cc
  file_flags.cc
  flags.cc
  graph_file.cc
  graph_inputs.cc
  input.cc
  interrupt.cc
  layout.cc
  main.cc
  reduce.cc
  results.cc
  rewrite.cc
  run.cc
  selection.cc
  session.cc
  session_flags.cc)
target_compile_definitions(blasd PRIVATE BLASD_VERSION="${PROJECT_VERSION}")
target_link_libraries(blasd PRIVATE
  blasd_client blasd_conformance blasd_daemon blasd_formats absl::str_format CLI11::CLI11)

# Here rather than beside the other examples, since it reads files as the program does.
add_executable(blasd_demo ${PROJECT_SOURCE_DIR}/examples/demo.cc)
target_link_libraries(blasd_demo PRIVATE blasd_client blasd_formats absl::str_format)
