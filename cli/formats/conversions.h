// Stores that change each element as it is read.
#pragma once

#include <cstdint>

#include "cli/formats/element_type.h"
#include "cli/formats/store.h"

namespace blasd::formats {

StorePtr FromBigEndian(StorePtr stored, const ElementType& type);

// What becomes of an integer that f64 cannot hold exactly.
enum class LargeIntegers : uint8_t { kRound, kRefuse };

// Elements of a readable type as `type.computed_as`: integers become f64, and the rest stay.
StorePtr AsNumbers(StorePtr elements, const ElementType& type,
                   LargeIntegers large = LargeIntegers::kRound);

}  // namespace blasd::formats
