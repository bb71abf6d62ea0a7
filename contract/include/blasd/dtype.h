// The types that a buffer can hold.
#pragma once

#include <array>
#include <complex>
#include <cstdint>

namespace blasd {

// The two integer types only receive positions and counts; nothing computes on them.
enum class DType : uint8_t { kF16, kBf16, kF32, kF64, kC64, kC128, kI32, kI64 };

inline constexpr std::array kElementTypes = {DType::kF16, DType::kBf16, DType::kF32,
                                             DType::kF64, DType::kC64,  DType::kC128};

// The 16-bit types, as their bits.
struct F16 {
  uint16_t bits;
};
struct Bf16 {
  uint16_t bits;
};

constexpr int SizeOf(DType type) {
  switch (type) {
    case DType::kF16:
    case DType::kBf16:
      return 2;
    case DType::kF32:
    case DType::kI32:
      return 4;
    case DType::kC128:
      return 16;
    default:
      return 8;
  }
}

constexpr bool IsComplex(DType type) { return type == DType::kC64 || type == DType::kC128; }
constexpr bool IsInteger(DType type) { return type == DType::kI32 || type == DType::kI64; }

// Whether the working precision is f64 rather than f32.
constexpr bool IsWide(DType type) { return SizeOf(type) == (IsComplex(type) ? 16 : 8); }

constexpr const char* Name(DType type) {
  constexpr std::array kNames = {"f16", "bf16", "f32", "f64", "c64", "c128", "i32", "i64"};
  return kNames[static_cast<int>(type)];
}

// The DType of a C++ type. Other types do not compile.
template <typename T>
inline constexpr auto kDTypeOf = nullptr;
template <>
inline constexpr DType kDTypeOf<F16> = DType::kF16;
template <>
inline constexpr DType kDTypeOf<Bf16> = DType::kBf16;
template <>
inline constexpr DType kDTypeOf<float> = DType::kF32;
template <>
inline constexpr DType kDTypeOf<double> = DType::kF64;
template <>
inline constexpr DType kDTypeOf<std::complex<float>> = DType::kC64;
template <>
inline constexpr DType kDTypeOf<std::complex<double>> = DType::kC128;
template <>
inline constexpr DType kDTypeOf<int32_t> = DType::kI32;
template <>
inline constexpr DType kDTypeOf<int64_t> = DType::kI64;

}  // namespace blasd
