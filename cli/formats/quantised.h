// GGML's quantised types. Each stores a block of elements as small codes and a few floating scales.
#pragma once

#include <cstdint>
#include <optional>

#include "cli/formats/tensor.h"

namespace blasd::formats {

// Empty unless `ggml_type` is the number of a quantised type whose layout is known.
std::optional<ElementType> QuantisedType(uint32_t ggml_type);

// Makes `tensor.open` turn the big-endian scales in the blocks that it gives into little-endian
// ones.
void ReadScalesAsBigEndian(Tensor& tensor);

// Every floating field of a kQuantised tensor, with the shape [blocks, fields].
Tensor ScalesOf(const Tensor& tensor);

}  // namespace blasd::formats
