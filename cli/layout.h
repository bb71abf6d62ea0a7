// How a tensor is cut into vectors: whole, along an axis, or as a BLAS batch.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "blasd/outcome.h"
#include "cli/formats/tensor.h"

namespace blasd::cli {

// With nothing set, the tensor is one vector.
struct Layout {
  std::optional<int64_t> axis;
  // Over the tensor's elements in C order.
  std::optional<int64_t> n;
  std::optional<int64_t> incx;
  std::optional<int64_t> offset;
  std::optional<int64_t> stride;
  std::optional<int64_t> batch_count;

  bool is_blas() const { return n || incx || offset || stride || batch_count; }
};

// The vectors along the middle axis of [A, N, B] are A pieces in NumPy's order, or B in another.
enum class ItemOrder : uint8_t { kNumPy, kFewestPieces };

class Arrangement {
 public:
  // Needs no daemon, so that a mistake shows before the upload. Bounds are the daemon's to check.
  static absl::StatusOr<Arrangement> Of(const formats::Tensor& tensor, const Layout& layout,
                                        ItemOrder order = ItemOrder::kFewestPieces);

  // The vectors of a buffer that holds the tensor.
  Batch In(BufferId buffer) const;

  int64_t vectors() const;
  // Where that batch's `item` comes in NumPy's order.
  int64_t NumPyIndex(int64_t item) const;

  // Reorders an output that has a number for each of those vectors.
  Output InNumPyOrder(Output output) const;

 private:
  Arrangement(Piece first, int64_t pieces, int64_t step, bool transposed);
  static absl::StatusOr<Arrangement> AlongAxis(const formats::Shape& shape, int64_t axis,
                                               ItemOrder order);

  Piece first_;
  int64_t pieces_;
  int64_t step_;  // From one piece's offset to the next's.
  bool transposed_;
};

}  // namespace blasd::cli
