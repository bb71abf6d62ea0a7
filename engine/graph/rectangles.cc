#include "engine/graph/rectangles.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace blasd::engine {
namespace {

// A multiset of ranks in a Fenwick tree.
class RankCounter {
 public:
  explicit RankCounter(size_t ranks) : tree_(ranks + 1) {}

  void Add(size_t rank, int copies) {
    for (size_t i = rank + 1; i < tree_.size(); i += i & -i) tree_[i] += copies;
  }

  int CountBelow(size_t rank) const {
    int count = 0;
    for (size_t i = rank; i > 0; i -= i & -i) count += tree_[i];
    return count;
  }

 private:
  std::vector<int> tree_;
};

// The column ranges of the rectangles that the sweep is crossing.
class OpenRanges {
 public:
  explicit OpenRanges(size_t ranks) : lefts_(ranks), rights_(ranks) {}

  void Add(size_t left, size_t right, int copies) {
    lefts_.Add(left, copies);
    rights_.Add(right, copies);
  }

  // Of the ranges that start before `right`, those that end by `left` miss.
  bool Meets(size_t left, size_t right) const {
    return lefts_.CountBelow(right) > rights_.CountBelow(left + 1);
  }

 private:
  RankCounter lefts_;
  RankCounter rights_;
};

struct Edge {
  int64_t row;
  bool opens;  // On one row, rectangles close before others open.
  uint32_t rectangle;

  auto operator<=>(const Edge&) const = default;
};

}  // namespace

bool AnyWrittenMeetsAnother(std::span<const Rectangle> rectangles) {
  std::vector<int64_t> columns;
  std::vector<Edge> edges;
  for (uint32_t i = 0; i < rectangles.size(); ++i) {
    const Rectangle& rectangle = rectangles[i];
    columns.insert(columns.end(), {rectangle.left, rectangle.right});
    edges.insert(edges.end(), {{rectangle.top, true, i}, {rectangle.bottom, false, i}});
  }
  std::ranges::sort(columns);
  std::ranges::sort(edges);

  OpenRanges written(columns.size());
  OpenRanges read(columns.size());
  for (const Edge& edge : edges) {
    const Rectangle& rectangle = rectangles[edge.rectangle];
    const size_t left = std::ranges::lower_bound(columns, rectangle.left) - columns.begin();
    const size_t right = std::ranges::lower_bound(columns, rectangle.right) - columns.begin();
    if (edge.opens &&
        (written.Meets(left, right) || (rectangle.written && read.Meets(left, right)))) {
      return true;
    }
    (rectangle.written ? written : read).Add(left, right, edge.opens ? 1 : -1);
  }
  return false;
}

}  // namespace blasd::engine
