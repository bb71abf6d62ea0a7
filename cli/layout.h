// How a tensor is cut into vectors: whole, along an axis, or as a BLAS batch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "blasd/graph_spec.h"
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
  Op op = Op::kNrm2;
  bool writes = false;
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
