add_library(blasd_plan
  choose_kernel.cc cuts.cc footprint.cc fuse.cc geometry.cc image.cc plan.cc read_outcome.cc recut.cc
  steps.cc task.cc tiny_geometry.cc words.cc)
target_link_libraries(blasd_plan PUBLIC blasd_graph PRIVATE absl::flat_hash_map)
