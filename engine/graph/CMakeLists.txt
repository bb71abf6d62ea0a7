add_library(blasd_graph
  batch_rules.cc collision.cc graph_builder.cc node_rules.cc output_rules.cc piece.cc rebind.cc rectangles.cc validate.cc value_rules.cc)
target_link_libraries(blasd_graph
  PUBLIC blasd_contract absl::function_ref
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::int128)
