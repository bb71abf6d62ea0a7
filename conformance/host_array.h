// Numbers of every element type on the host. It shares no conversion with the daemon.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "blasd/dtype.h"

namespace blasd::conformance {

// Holds any element exactly, and any position or count that a graph can produce.
using Number = std::complex<double>;

// A binary floating-point format. Normal numbers lie in [2^min_exponent, 2^(max_exponent + 1)).
struct Format {
  int digits;
  int min_exponent;
  int max_exponent;
};

// Of one part of a floating type.
constexpr Format FormatOf(DType type) {
  if (type == DType::kF16) return {11, -14, 15};
  if (type == DType::kBf16) return {8, -126, 127};
  return IsWide(type) ? Format{53, -1022, 1023} : Format{24, -126, 127};
}

// The real type in which BLAS computes on `type`, and returns its norm.
constexpr DType WorkingType(DType type) { return IsWide(type) ? DType::kF64 : DType::kF32; }

// The nearest number that one part of `type` can hold; ties go to even.
double Round(DType type, long double value);

// The spacing of `type` at `value`, as if its exponent had no upper limit.
long double Ulp(DType type, long double value);

// With enough digits to read back.
std::string ToString(Number number);

class HostArray {
 public:
  // Every part is a signalling NaN, which spoils any sum that reads it and does not survive any
  // arithmetic that writes it. In an integer array it is a large number.
  HostArray(DType type, int64_t length);
  HostArray(DType type, std::span<const Number> elements);

  DType type() const { return type_; }
  int64_t length() const { return std::ssize(bytes_) / size_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes(int64_t index) const {
    return bytes().subspan(index * size_, size_);
  }
  std::span<std::byte> bytes(int64_t index) { return bytes().subspan(index * size_, size_); }

  Number Get(int64_t index) const;
  // Rounds `value`. A real array ignores its imaginary part.
  void Set(int64_t index, Number value);

 private:
  DType type_;
  int64_t size_;  // Of an element.
  std::vector<std::byte> bytes_;
};

}  // namespace blasd::conformance
