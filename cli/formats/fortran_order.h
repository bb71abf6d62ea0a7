// Reads in C order an array that is stored in Fortran order.
#pragma once

#include "cli/formats/store.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// The first read transposes all of `stored` into scratch space, unless the two orders are the same.
StorePtr FromFortranOrder(StorePtr stored, const Shape& shape, int element_size);

}  // namespace blasd::formats
