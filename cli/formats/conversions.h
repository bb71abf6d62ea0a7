// Stores that change each element as it is read.
#pragma once

#include <cstdint>

#include "cli/formats/element_type.h"
#include "cli/formats/store.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// Makes `tensor.open` turn the big-endian elements that it gives into little-endian ones.
void ReadAsBigEndian(Tensor& tensor);

// What becomes of an integer that f64 cannot hold exactly.
enum class LargeIntegers : uint8_t { kRound, kRefuse };

// Elements of a readable type as `type.computed_as`: integers become f64, FP8 and FP4 become bf16,
// and the rest stay.
StorePtr AsNumbers(StorePtr elements, const ElementType& type,
                   LargeIntegers large = LargeIntegers::kRound);

// Calls `visit` with a zero of the C++ type that an integer `type` stands for.
template <typename Visitor>
auto WithIntegerType(const ElementType& type, const Visitor& visit) {
  const bool is_signed = type.kind == ElementType::Kind::kSigned;
  if (type.size == 1) return is_signed ? visit(int8_t{}) : visit(uint8_t{});
  if (type.size == 2) return is_signed ? visit(int16_t{}) : visit(uint16_t{});
  if (type.size == 4) return is_signed ? visit(int32_t{}) : visit(uint32_t{});
  return is_signed ? visit(int64_t{}) : visit(uint64_t{});
}

}  // namespace blasd::formats
