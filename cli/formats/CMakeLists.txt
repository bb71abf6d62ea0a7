find_package(nlohmann_json REQUIRED)

# Reads and writes tensor files. It knows nothing of daemons.
add_library(blasd_formats
  diagnostic.cc
  element_type.cc
  format.cc
  fortran_order.cc
  fvecs.cc
  input_file.cc
  json_text.cc
  npy.cc
  pending_file.cc
  safetensors.cc
  tensor_file.cc
  tensor_writer.cc)
# For ChunkSource and ChunkSink alone.
target_include_directories(blasd_formats PUBLIC ${PROJECT_SOURCE_DIR}/client_cpp/include)
target_link_libraries(blasd_formats PUBLIC blasd_contract nlohmann_json::nlohmann_json)
