#include "cli/layout.h"

#include <cstdlib>

#include "blasd/error.h"
#include "blasd/limits.h"
#include "engine/graph/collision.h"
#include "engine/graph/piece.h"

namespace blasd::cli {
namespace {

// Each empty vector has a result, and a header can claim any number of them with no data.
constexpr int64_t kMaxEmptyVectors = int64_t{1} << 20;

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
    return Fail(Error::kInvalidSize, "the offset is outside the tensor's ", length, " elements");
  }
  // As many as there are from the offset on.
  const int64_t rest = length - piece.offset;
  piece.n = rest == 0 || piece.inc == 0 ? rest : std::abs((rest - 1) / piece.inc) + 1;
  return piece;
}

// Applies the engine's rules, and rewords its refusals for people who gave flags and not pieces.
absl::Status CheckBatch(const Piece& piece, const formats::Tensor& tensor, Use use) {
  const absl::StatusOr<engine::ValidPiece> valid =
      engine::ValidatePiece(piece, use.op, 0, {tensor.type.computed_as, tensor.length()});
  if (ErrorOf(valid.status()) == Error::kInvalidValue) {
    return Fail(Error::kInvalidValue,
                "a norm needs an incx of 1 or more, and an n and a batch count of 0 or more");
  }
  if (!valid.ok()) {
    return Fail(Error::kInvalidSize, "the vectors do not fit in the tensor's ", tensor.length(),
                " elements");
  }
  if (use.writes && valid->n > 0 &&
      engine::FindCollision({&*valid, 1}) == engine::Collision::kFound) {
    return Fail(Error::kInvalidValue,
                "an element would be written twice; vectors must not overlap");
  }
  if (valid->n > 0 && valid->n > kMaxElements / valid->count) {
    return Fail(Error::kInvalidSize, "the vectors are past the limit of ", kMaxElements,
                " elements");
  }
  return absl::OkStatus();
}

absl::StatusOr<Arrangement> AlongAxis(formats::Shape shape, int64_t axis) {
  if (shape.empty()) shape = {1};
  const int64_t rank = std::ssize(shape);
  if (axis < -rank || axis >= rank) {
    return Fail(Error::kInvalidValue, "the shape ", formats::ToText(shape), " has axes ", -rank,
                " to ", rank - 1);
  }
  if (axis < 0) axis += rank;
  const int64_t n = shape[axis];
  shape.erase(shape.begin() + axis);
  int64_t outer = 1;
  int64_t inner = 1;
  for (int64_t i = 0; i < rank - 1; ++i) (i < axis ? outer : inner) *= shape[i];

  const int64_t count = outer * inner;
  if (inner == 1 || n <= 1 || count == 0) return Arrangement{{.n = n, .count = count}, 0, shape};
  return Arrangement{
      {.n = n, .inc = count, .stride = 1, .count = count}, outer == 1 ? 0 : inner, shape};
}

absl::StatusOr<Arrangement> Arrange(const formats::Tensor& tensor, const Layout& layout) {
  if (layout.axis && layout.is_blas()) {
    return Fail(Error::kInvalidValue,
                "give either an axis, or n, incx, offset, stride and batch count");
  }
  if (layout.axis) return AlongAxis(tensor.shape, *layout.axis);
  BLASD_ASSIGN_OR_RETURN(const Piece piece, BlasPiece(tensor.length(), layout));
  return Arrangement{.piece = piece};
}

}  // namespace

absl::StatusOr<Arrangement> Arrangement::Of(const formats::Tensor& tensor, const Layout& layout,
                                            Use use) {
  BLASD_ASSIGN_OR_RETURN(Arrangement arrangement, Arrange(tensor, layout));
  const bool empty = tensor.length() == 0;
  if (const int64_t limit = empty ? kMaxEmptyVectors : kMaxItems; arrangement.vectors() > limit) {
    return Fail(Error::kInvalidSize, arrangement.vectors(), empty ? " empty" : "",
                " vectors are past the limit of ", limit);
  }
  if (layout.is_blas()) BLASD_RETURN_IF_ERROR(CheckBatch(arrangement.piece, tensor, use));
  if (arrangement.result_shape.empty()) arrangement.result_shape = {arrangement.vectors()};
  return arrangement;
}

}  // namespace blasd::cli
