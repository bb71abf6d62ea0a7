#include "cli/formats/element_type.h"

#include <algorithm>
#include <vector>

namespace blasd::formats {

std::span<const ElementType> ReadableTypes() {
  using enum ElementType::Kind;
  static const std::vector<ElementType> kReadable = {
      {"f16", kFloating, 2, DType::kF16, "f2", "F16"},
      {"bf16", kFloating, 2, DType::kBf16, "", "BF16"},
      {"f32", kFloating, 4, DType::kF32, "f4", "F32"},
      {"f64", kFloating, 8, DType::kF64, "f8", "F64"},
      {"c64", kFloating, 8, DType::kC64, "c8", "C64"},
      {"c128", kFloating, 16, DType::kC128, "c16", ""},
      {"f8_e4m3", kSmallFloat, 1, DType::kBf16, "", "F8_E4M3"},
      {"f8_e4m3fnuz", kSmallFloat, 1, DType::kBf16, "", "F8_E4M3FNUZ"},
      {"f8_e5m2", kSmallFloat, 1, DType::kBf16, "", "F8_E5M2"},
      {"f8_e5m2fnuz", kSmallFloat, 1, DType::kBf16, "", "F8_E5M2FNUZ"},
      {"f8_e8m0", kSmallFloat, 1, DType::kBf16, "", "F8_E8M0"},
      {"f4", kSmallFloat, 1, DType::kBf16, "", "F4", 2},
      {"i8", kSigned, 1, DType::kF64, "i1", "I8"},
      {"i16", kSigned, 2, DType::kF64, "i2", "I16"},
      {"i32", kSigned, 4, DType::kF64, "i4", "I32"},
      {"i64", kSigned, 8, DType::kF64, "i8", "I64"},
      {"u8", kUnsigned, 1, DType::kF64, "u1", "U8"},
      {"u16", kUnsigned, 2, DType::kF64, "u2", "U16"},
      {"u32", kUnsigned, 4, DType::kF64, "u4", "U32"},
      {"u64", kUnsigned, 8, DType::kF64, "u8", "U64"},
      {"bool", kUnsigned, 1, DType::kF64, "b1", "BOOL"},
  };
  return kReadable;
}

const ElementType& ElementTypeNamed(std::string_view name) {
  return *std::ranges::find(ReadableTypes(), name, &ElementType::name);
}

}  // namespace blasd::formats
