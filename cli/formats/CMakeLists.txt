find_package(nlohmann_json REQUIRED)
# libzip's CMake package insists on its command-line tools, which Debian ships apart.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

# Reads and writes tensor files. It knows nothing of daemons.
add_library(blasd_formats
  conversions.cc
  diagnostic.cc
  disk_file.cc
  draft.cc
  element_type.cc
  format.cc
  fortran_order.cc
  fvecs.cc
  json_text.cc
  npy.cc
  npz.cc
  pending_file.cc
  safetensors.cc
  scratch.cc
  shards.cc
  store.cc
  strided_copy.cc
  tensor_file.cc
  zip.cc)
target_link_libraries(blasd_formats
  PUBLIC blasd_contract nlohmann_json::nlohmann_json
  PRIVATE absl::str_format PkgConfig::libzip)
