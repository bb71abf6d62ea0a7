// Stores that change each element as it is read.
#pragma once

#include "cli/formats/element_type.h"
#include "cli/formats/store.h"

namespace blasd::formats {

StorePtr FromBigEndian(StorePtr stored, const ElementType& type);

// Elements of a readable type as `type.computed_as`: integers become f64, and the rest stay.
StorePtr AsNumbers(StorePtr elements, const ElementType& type);

}  // namespace blasd::formats
