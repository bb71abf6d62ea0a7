# The self-test, and the reference that it shares with the tests and the benchmarks. It sees only
# the client library.
find_package(nlohmann_json REQUIRED)

set(cases_file ${PROJECT_SOURCE_DIR}/tests/cases/level1.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cases_file})
file(READ ${cases_file} cases)
file(CONFIGURE OUTPUT level1.json.inc CONTENT "R\"json(@cases@)json\"\n" @ONLY)

add_library(blasd_conformance
  cases.cc
  host_array.cc
  interpreter.cc
  known_bits.cc
  large_jobs.cc
  layouts.cc
  reducer.cc
  reference.cc
  samples.cc
  selftest.cc
  sweeps.cc
  trial.cc)
target_include_directories(blasd_conformance PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(blasd_conformance
  PUBLIC blasd_client
  PRIVATE absl::str_format nlohmann_json::nlohmann_json)
