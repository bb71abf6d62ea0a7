#include "engine/graph/piece.h"

#include <algorithm>
#include <cstring>

#include "absl/numeric/int128.h"
#include "blasd/error.h"
#include "blasd/limits.h"

namespace blasd::engine {
namespace {

// nrm2 refuses what the other operations pass over.
absl::Status CheckNrm2Sizes(const Piece& piece) {
  if (piece.n < 0) {
    return Fail(Error::kInvalidValue, ".n is ", piece.n, ", but nrm2 needs 0 or more");
  }
  if (piece.count < 0) {
    return Fail(Error::kInvalidValue, ".count is ", piece.count, ", but nrm2 needs 0 or more");
  }
  if (piece.inc < 0 || (piece.inc == 0 && piece.n > 0 && piece.count > 0)) {
    return Fail(Error::kInvalidValue, ".inc is ", piece.inc, ", but nrm2 needs 1 or more");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Grid> MakeGrid(const Piece& piece, Op op, uint32_t buffer, BufferShape shape) {
  if (op == Op::kNrm2) BLASD_RETURN_IF_ERROR(CheckNrm2Sizes(piece));
  Grid grid{.buffer = buffer, .type = shape.type, .count = std::max<int64_t>(piece.count, 0)};
  if (grid.count > kMaxItems) {
    return Fail(Error::kInvalidSize, ".count is ", piece.count, ", past the limit of ", kMaxItems);
  }
  if (piece.n <= 0 || piece.count <= 0 || (piece.inc <= 0 && !IsPaired(op))) return grid;

  if (piece.offset < 0 || piece.offset >= shape.length) {
    return Fail(Error::kInvalidSize, ".offset is ", piece.offset, ", outside the buffer's ",
                shape.length, " elements");
  }
  // 128 bits hold the product of any two fields, so nothing below wraps.
  const absl::int128 step = piece.inc < 0 ? -absl::int128(piece.inc) : piece.inc;
  const absl::int128 reach = (piece.n - 1) * step;
  const int64_t room = shape.length - 1 - piece.offset;
  if (reach > room) {
    return Fail(Error::kInvalidSize, ".n is ", piece.n, ", but from offset ", piece.offset,
                " at inc ", piece.inc, " the buffer's ", shape.length, " elements hold only ",
                static_cast<int64_t>(room / step) + 1);
  }
  const absl::int128 stride = piece.stride ? absl::int128(*piece.stride) : reach + step;
  const absl::int128 last = (piece.count - 1) * stride;
  if (last > room - reach || last < -piece.offset) {
    const absl::int128 fit = stride > 0 ? (room - reach) / stride : piece.offset / -stride;
    return Fail(Error::kInvalidSize, ".count is ", piece.count, ", but with n ", piece.n,
                ", offset ", piece.offset, " and stride ", static_cast<int64_t>(stride),
                " the buffer's ", shape.length, " elements hold only ",
                static_cast<int64_t>(fit) + 1);
  }

  grid.n = piece.n;
  grid.start = piece.offset + (piece.inc < 0 ? static_cast<int64_t>(reach) : 0);
  if (grid.n > 1) grid.inc = piece.inc;
  if (grid.count > 1) grid.stride = static_cast<int64_t>(stride);
  return grid;
}

Grid Slice(Grid grid, int64_t first, int64_t count) {
  grid.start += first * grid.stride;
  grid.count = count;
  if (count == 1) grid.stride = 0;
  return grid;
}

absl::Status Within(const std::string& field, const absl::Status& status) {
  const std::optional<Error> error = ErrorOf(status);
  if (!error) return status;
  const absl::string_view cause = status.message().substr(std::strlen(Name(*error)) + 2);
  return Fail(*error, field, cause.substr(0, 1) == "." ? "" : ": ", cause);
}

}  // namespace blasd::engine
