// FP8 and FP4. bf16 holds each of their numbers exactly. Each function takes a kSmallFloat type.
#pragma once

#include <cstdint>
#include <span>

#include "cli/formats/element_type.h"
#include "cli/formats/store.h"

namespace blasd::formats {

StorePtr AsBf16(StorePtr elements, const ElementType& type);

// How many of the numbers that AsBf16 gave were subnormal in `type`.
int64_t CountSubnormal(std::span<const uint16_t> widened, const ElementType& type);

// In bf16, 1 for each element that is subnormal in `type`, and 0 for the rest.
StorePtr MarkSubnormal(StorePtr elements, const ElementType& type);

}  // namespace blasd::formats
