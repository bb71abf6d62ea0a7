#include "engine/plan/join_merged.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "engine/graph/batch_rules.h"
#include "engine/plan/cuts.h"
#include "engine/plan/geometry.h"
#include "kernels/state.h"

namespace blasd::engine {
namespace {

bool IsValueOf(const Argument& argument, uint32_t node) {
  return argument.is_node && argument.index == node;
}

bool IsOnlyMerged(const Graph& graph, uint32_t index) {
  const Node& reduction = graph.nodes[index];
  const auto merges_or_ignores = [&](const Node& user) {
    return std::ranges::none_of(user.arguments,
                                [&](const Argument& each) { return IsValueOf(each, index); }) ||
           (user.op == reduction.op &&
            user.merges == MergeNeedsPartials(reduction, graph.reproducible));
  };
  return std::ranges::count(graph.outputs, index, &GraphOutput::node) == 0 &&
         std::ranges::all_of(graph.nodes, merges_or_ignores);
}

// Whether the node has x, or the y that pairs up with it. `y` may be kNoBatch.
bool Uses(const Node& node, int x, int y) {
  return node.x != kNoBatch &&
         (node.x == x || node.x == y || (node.y != kNoBatch && (node.y == x || node.y == y)));
}

// Whether the batches are reduced, and nothing depends on how they are cut.
bool AreOnlyUsedWhole(const Graph& graph, int x, int y) {
  const auto is_other = [&](int batch) { return batch != kNoBatch && batch != x && batch != y; };
  const auto is_single = [](const Argument& factor) { return factor.shape.count == 1; };
  bool reduced = false;
  for (uint32_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!Uses(node, x, y)) continue;
    if (is_other(node.x) || is_other(node.y) || node.merges) return false;
    if (IsReduction(node.op) && IsOnlyMerged(graph, index)) {
      reduced = true;
    } else if (!IsWrite(node.op) || !std::ranges::all_of(node.arguments, is_single)) {
      return false;
    }
  }
  return reduced;
}

// RecutGraph may have more to gain from a buffer that is also cut in another way.
bool ShareBuffersWithOthers(const Graph& graph, int x, int y) {
  std::vector<bool> of_others(graph.buffers.size());
  for (int batch = 0; batch < std::ssize(graph.batches); ++batch) {
    if (batch == x || batch == y) continue;
    for (const ValidPiece& piece : graph.batches[batch]) of_others[piece.buffer] = true;
  }
  const auto is_shared = [&](const ValidPiece& piece) { return of_others[piece.buffer]; };
  return std::ranges::any_of(graph.batches[x], is_shared) ||
         (y != kNoBatch && std::ranges::any_of(graph.batches[y], is_shared));
}

// The pieces have to share a launch, and one that can keep the states of spans. A search would
// count its positions from the start of each piece.
bool CanJoinList(const Graph& graph, int x, int y) {
  const ValidBatch& pieces = graph.batches[x];
  const auto fits = [&](const ValidPiece& piece) {
    return piece.count == 1 && piece.type == pieces.front().type;
  };
  const auto searches = [&](const Node& node) {
    return Uses(node, x, y) && IsReduction(node.op) &&
           kernels::IsIn(node.op, kernels::kReductionsKeeping<kernels::StateKind::kExtreme>);
  };
  return pieces.size() > 1 && !IsJoinedList(pieces) && std::ranges::all_of(pieces, fits) &&
         !AreShort(pieces) && std::ranges::none_of(graph.nodes, searches) &&
         AreOnlyUsedWhole(graph, x, y) && !ShareBuffersWithOthers(graph, x, y);
}

// Gives the batch's nodes and their users the count of items that it now has.
void CountAgain(int batch, Graph& graph) {
  const int64_t items = CountItems(graph.batches[batch]);
  for (Node& node : graph.nodes) {
    if (node.x == batch) node.shape.count = items;
    for (Argument& argument : node.arguments) {
      if (argument.is_node && graph.nodes[argument.index].x == batch) argument.shape.count = items;
    }
  }
}

std::optional<Graph> JoinRows(const Graph& graph) {
  const auto has_rows_to_join = [](const ValidPiece& piece) {
    return JoinOwnItems(piece).count < piece.count;
  };
  std::optional<Graph> joined;
  for (int batch = 0; batch < std::ssize(graph.batches); ++batch) {
    if (std::ranges::none_of(graph.batches[batch], has_rows_to_join)) continue;
    if (!AreOnlyUsedWhole(graph, batch, kNoBatch)) continue;
    ValidBatch pieces = graph.batches[batch];
    std::ranges::transform(pieces, pieces.begin(), JoinOwnItems);
    // If the graph has that cut too, RecutGraph makes the two share a pass.
    if (std::ranges::count(joined ? joined->batches : graph.batches, pieces) > 0) continue;
    if (!joined) joined = graph;
    joined->batches[batch] = std::move(pieces);
    CountAgain(batch, *joined);
  }
  return joined;
}

}  // namespace

std::optional<Graph> JoinMergedItems(const Graph& graph) {
  std::optional<Graph> joined = JoinRows(graph);
  absl::flat_hash_set<std::pair<int, int>> tried;
  for (const Node& node : graph.nodes) {
    if (node.x == kNoBatch || !tried.emplace(node.x, node.y).second) continue;
    if (!CanJoinList(joined ? *joined : graph, node.x, node.y)) continue;
    if (!joined) joined = graph;
    for (const int batch : {node.x, node.y}) {
      if (batch == kNoBatch) continue;
      for (ValidPiece& piece : std::span(joined->batches[batch]).subspan(1)) piece.continues = true;
      CountAgain(batch, *joined);
    }
  }
  return joined;
}

}  // namespace blasd::engine
