// How a tensor is cut into vectors: whole, along an axis, or as a BLAS batch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
#include "cli/formats/conversions.h"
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

// What is to be done with the vectors, since BLAS's rules for sizes differ by operation.
struct Use {
  // Rounding keeps sums and extremes within their accuracy. It can move the position of an extreme,
  // and a load must be exact.
  formats::LargeIntegers large_integers() const {
    const bool ranks = YieldsPosition(op) && op != Op::kFirstNonfinite;
    return ranks || op == Op::kLoad ? formats::LargeIntegers::kRefuse
                                    : formats::LargeIntegers::kRound;
  }

  Op op = Op::kNrm2;
  bool writes = false;
};

// How many of a value's numbers come from one tensor.
struct TensorCount {
  std::string name;
  int64_t count = 0;
};

// A tensor's vectors, in NumPy's order.
struct Arrangement {
  // Finds what is wrong with the layout, in words that suit both flags and graph files.
  static absl::StatusOr<Arrangement> Of(const formats::Tensor& tensor, const Layout& layout,
                                        Use use);

  int64_t vectors() const { return std::max<int64_t>(piece.count, 0); }

  // As stream::Operands::Add takes them.
  Piece piece;
  int64_t inner = 0;

  formats::Shape result_shape;  // Of one number for each vector.
};

}  // namespace blasd::cli
