// Reads in C order an array that is stored in Fortran order.
#pragma once

#include "blasd/buffer.h"
#include "cli/formats/input_file.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// For a tensor of two or more elements. Holds about 32 MiB at most. `file` must outlive the source.
ChunkSource ReadFortranOrder(const InputFile& file, const Tensor& tensor);

}  // namespace blasd::formats
