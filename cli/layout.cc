#include "cli/layout.h"

#include <algorithm>
#include <string>
#include <utility>

#include "blasd/error.h"
#include "blasd/limits.h"

namespace blasd::cli {
namespace {

absl::StatusOr<Piece> BlasPiece(int64_t length, const Layout& layout) {
  Piece piece{.offset = layout.offset.value_or(0),
              .inc = layout.incx.value_or(1),
              .stride = layout.stride,
              .count = layout.batch_count.value_or(1)};
  if (layout.n) {
    piece.n = *layout.n;
    return piece;
  }
  if (layout.stride || layout.batch_count) {
    return Fail(Error::kInvalidValue, "a stride or a batch count needs n, each vector's length");
  }
  if (piece.offset < 0 || piece.offset > length) {
    return Fail(Error::kInvalidSize, "offset is ", piece.offset, ", outside the tensor's ", length,
                " elements");
  }
  // As many as there are from the offset on.
  const int64_t rest = length - piece.offset;
  piece.n = rest == 0 || piece.inc == 0 ? rest : std::abs((rest - 1) / piece.inc) + 1;
  return piece;
}

}  // namespace

absl::StatusOr<Arrangement> Arrangement::Of(const formats::Tensor& tensor, const Layout& layout,
                                            ItemOrder order) {
  if (!layout.axis) {
    BLASD_ASSIGN_OR_RETURN(const Piece piece, BlasPiece(tensor.length(), layout));
    return Arrangement(piece, 1, 0, false);
  }
  if (layout.is_blas()) {
    return Fail(Error::kInvalidValue,
                "give either an axis, or n, incx, offset, stride and batch count");
  }
  return AlongAxis(tensor.shape.empty() ? formats::Shape{1} : tensor.shape, *layout.axis, order);
}

absl::StatusOr<Arrangement> Arrangement::AlongAxis(const formats::Shape& shape, int64_t axis,
                                                   ItemOrder order) {
  const int64_t rank = std::ssize(shape);
  if (axis < -rank || axis >= rank) {
    return Fail(Error::kInvalidValue, "axis is ", axis, "; the shape ", formats::ToText(shape),
                " allows ", -rank, " to ", rank - 1);
  }
  if (axis < 0) axis += rank;
  const int64_t n = shape[axis];
  int64_t outer = 1;
  int64_t inner = 1;
  for (int64_t i = 0; i < rank; ++i) {
    if (i != axis) (i < axis ? outer : inner) *= shape[i];
  }

  if (inner == 1 || outer * n * inner == 0) {
    return Arrangement({.n = n, .count = outer * inner}, 1, 0, false);
  }
  const bool transposed = order == ItemOrder::kFewestPieces && inner < outer;
  const int64_t pieces = transposed ? inner : outer;
  if (pieces > kMaxPieces) {
    return Fail(Error::kInvalidSize, "axis ", axis, " of ", formats::ToText(shape), " takes ",
                pieces, " pieces; the limit is ", kMaxPieces);
  }
  if (transposed) {
    return Arrangement({.n = n, .inc = inner, .stride = n * inner, .count = outer}, pieces, 1,
                       true);
  }
  return Arrangement({.n = n, .inc = inner, .stride = 1, .count = inner}, pieces, n * inner, false);
}

Arrangement::Arrangement(Piece first, int64_t pieces, int64_t step, bool transposed)
    : first_(first), pieces_(pieces), step_(step), transposed_(transposed) {}

Batch Arrangement::In(BufferId buffer) const {
  Batch batch(pieces_, first_);
  for (int64_t i = 0; i < pieces_; ++i) {
    batch[i].buffer = buffer;
    batch[i].offset += i * step_;
  }
  return batch;
}

int64_t Arrangement::vectors() const { return pieces_ * std::max<int64_t>(first_.count, 0); }

int64_t Arrangement::NumPyIndex(int64_t item) const {
  return transposed_ ? item % first_.count * pieces_ + item / first_.count : item;
}

Output Arrangement::InNumPyOrder(Output output) const {
  if (!transposed_) return output;
  const int64_t size = SizeOf(output.type);
  std::string ordered;
  ordered.reserve(output.data.size());
  for (int64_t item = 0; item < first_.count; ++item) {
    for (int64_t piece = 0; piece < pieces_; ++piece) {
      ordered.append(output.data, (piece * first_.count + item) * size, size);
    }
  }
  output.data = std::move(ordered);
  return output;
}

}  // namespace blasd::cli
