# The vocabulary that clients and the daemon share: plain data, with no protobuf and no device.
add_library(blasd_contract address.cc error.cc explanation.cc outcome.cc text.cc)
target_include_directories(blasd_contract PUBLIC include)
target_link_libraries(blasd_contract
  PUBLIC absl::status absl::statusor absl::strings absl::time
  PRIVATE absl::cleanup absl::str_format)
