// The data of a streamed graph. It stands where a job has buffers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "cli/formats/store.h"
#include "cli/formats/tensor.h"
#include "engine/graph/validate.h"

namespace blasd::stream {

struct Array {
  // The numbers of a tensor whose type is readable.
  static std::shared_ptr<Array> Of(const formats::Tensor& tensor);

  DType type;
  int64_t length;
  formats::StorePtr now;  // Where the elements are.
  // Where they go when they are first written, so that a source never changes. Null once they have
  // gone there, and `now` is the target. If an array that is written has none, it gets scratch.
  formats::StorePtr target;
};

// An array as the pieces of a graph see it. A piece cannot describe the vectors along the middle
// axis of [outer, n, inner], so a view with an `inner` shows them as the columns of a matrix of
// [n, outer * inner].
struct View {
  std::shared_ptr<Array> array;
  int64_t n = 0;
  int64_t inner = 0;
};

class Operands {
 public:
  // `piece`, pointed at `array`, or with an `inner` at those columns.
  Piece Add(const std::shared_ptr<Array>& array, Piece piece, int64_t inner = 0);

  const View& view(BufferId id) const { return views_[id]; }

  // By the daemon's rules and in its words, but with no daemon and at any size.
  absl::StatusOr<engine::ValidJob> Validate(const GraphSpec& graph, CheckMode check) const;

 private:
  bool WritesAcrossViews(const engine::ValidJob& job, const engine::Node& node) const;

  std::vector<View> views_;
  std::map<std::tuple<const Array*, int64_t, int64_t>, BufferId> ids_;
};

}  // namespace blasd::stream
