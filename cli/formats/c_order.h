// Reads in C order a tensor that is stored in another: Fortran's, or that of a PyTorch view.
#pragma once

#include "cli/formats/tensor.h"

namespace blasd::formats {

// Both count a type's blocks, which for most types are elements.
struct StridedLayout {
  static StridedLayout Fortran(const Shape& shape);

  Shape shape;
  Shape strides;  // None is negative.
};

// `tensor.open` must give the bytes from the first element to the last, which lie as `layout` says.
// Unless that is C order, it is replaced by one whose first read reorders them all into scratch
// space.
void ReadInCOrder(Tensor& tensor, const StridedLayout& layout);

}  // namespace blasd::formats
