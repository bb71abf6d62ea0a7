#include "cli/bench/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <vector>

#include "absl/strings/str_format.h"

namespace blasd::cli {
namespace {

using Complex = std::complex<double>;

// Multiples of 1/128 below 2 in size: every type holds them, and their sums are exact in f64.
Complex Initial(DType type, Role role, int64_t index) {
  uint64_t hash = (2 * static_cast<uint64_t>(index) + static_cast<int>(role) + 1);
  hash *= 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
  const auto part = [](uint64_t bits) { return (static_cast<double>(bits % 511) - 255) / 128; };
  return {part(hash >> 48), IsComplex(type) ? part((hash >> 32) & 0xffff) : 0};
}

int PartSize(DType type) { return IsComplex(type) ? SizeOf(type) / 2 : SizeOf(type); }

// For a part that Initial gave, which is zero or normal and needs no rounding.
void StorePart(double part, DType type, std::byte* stored) {
  uint64_t bits = IsWide(type) ? std::bit_cast<uint64_t>(part)
                               : std::bit_cast<uint32_t>(static_cast<float>(part));
  if (type == DType::kBf16) bits >>= 16;
  if (type == DType::kF16 && part != 0) {
    bits = (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - ((127 - 15) << 10));
  }
  std::memcpy(stored, &bits, PartSize(type));
}

double LoadPart(const std::byte* stored, DType type) {
  uint64_t bits = 0;
  std::memcpy(&bits, stored, PartSize(type));
  if (IsWide(type)) return std::bit_cast<double>(bits);
  if (type == DType::kBf16) bits <<= 16;
  if (type != DType::kF16) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return bits >> 15 != 0 ? -size : size;
}

struct Range {
  double epsilon;
  double smallest;
  double largest;
};

template <typename T, typename Limits = std::numeric_limits<T>>
constexpr Range kRangeOf = {Limits::epsilon(), Limits::denorm_min(), Limits::max()};

Range RangeOf(DType type) {
  if (type == DType::kF16) return {0x1p-10, 0x1p-24, 65504};
  if (type == DType::kBf16) return {0x1p-7, 0x1p-133, 0x1.fep127};
  return IsWide(type) ? kRangeOf<double> : kRangeOf<float>;
}

// A number, and the size of the terms that made it. A scale of zero asks for equality.
struct Expected {
  Complex value;
  double scale = 0;
};

bool IsClose(double got, double want, double scale, const Range& range) {
  if (got == want || (std::isnan(got) && std::isnan(want))) return true;
  if (std::isinf(got)) return got * want > 0 && std::abs(want) > range.largest;
  return scale != 0 && std::abs(got - want) <= 4 * range.epsilon * scale + range.smallest;
}

absl::Status Compare(const char* what, int64_t index, Complex got, const Expected& want,
                     DType type) {
  const Range range = RangeOf(type);
  if (IsClose(got.real(), want.value.real(), want.scale, range) &&
      (!IsComplex(type) || IsClose(got.imag(), want.value.imag(), want.scale, range))) {
    return absl::OkStatus();
  }
  return Fail(
      Error::kInternalError,
      absl::StrFormat("verification failed: %s %d is (%.17g, %.17g), not (%.17g, %.17g)", what,
                      index, got.real(), got.imag(), want.value.real(), want.value.imag()));
}

double Magnitude(Complex number) { return std::abs(number.real()) + std::abs(number.imag()); }

Expected Reduce(const BenchCall& call, int64_t item) {
  const bool seeks_least = call.op == Op::kIamin || call.op == Op::kAmin;
  Expected sum;
  double peak = 0;
  int64_t position = 0;
  for (int64_t i = 0; i < call.ActiveLength(); ++i) {
    const Complex x = Initial(call.type, Role::kX, call.x.IndexOf(item, i));
    const double size = Magnitude(x);
    if (i == 0 || (seeks_least ? size < peak : size > peak)) {
      peak = size;
      position = i + 1;
    }
    Complex term = call.op == Op::kNrm2 ? std::norm(x) : size;
    if (IsPaired(call.op)) {
      const Complex y = Initial(call.type, Role::kY, call.y.IndexOf(item, i));
      term = (call.op == Op::kDotc ? std::conj(x) : x) * y;
    }
    sum.value += term;
    sum.scale += Magnitude(term);
  }
  if (call.op == Op::kIamax || call.op == Op::kIamin) return {static_cast<double>(position)};
  if (call.op == Op::kAmax || call.op == Op::kAmin) return {peak};
  if (call.op == Op::kNrm2) return {std::sqrt(sum.scale), std::sqrt(sum.scale)};
  return sum;
}

absl::StatusOr<std::vector<Complex>> Results(const Outcome& outcome, DType type) {
  if (IsComplex(type)) return outcome.Complexes("result");
  if (IsInteger(type)) {
    BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> positions, outcome.Integers("result"));
    return std::vector<Complex>(positions.begin(), positions.end());
  }
  BLASD_ASSIGN_OR_RETURN(const std::vector<double> reals, outcome.Reals("result"));
  return std::vector<Complex>(reals.begin(), reals.end());
}

absl::Status VerifyResults(const BenchCall& call, const Outcome& outcome) {
  const DType type = outcome.outputs.front().type;
  BLASD_ASSIGN_OR_RETURN(const std::vector<Complex> results, Results(outcome, type));
  if (std::ssize(results) != std::max<int64_t>(call.x.piece.count, 0)) {
    return Fail(Error::kInternalError, "verification failed: got ", results.size(), " results");
  }
  for (int64_t item = 0; item < std::ssize(results); ++item) {
    BLASD_RETURN_IF_ERROR(Compare("result", item, results[item], Reduce(call, item), type));
  }
  return absl::OkStatus();
}

Expected Written(const BenchCall& call, int64_t item, int64_t position) {
  const Complex x = Initial(call.type, Role::kX, call.x.IndexOf(item, position));
  if (call.op == Op::kCopy) return {x};
  const Complex product = call.complex_alpha ? call.alpha * x : call.alpha.real() * x;
  const Complex y =
      call.op == Op::kAxpy ? Initial(call.type, Role::kY, call.y.IndexOf(item, position)) : 0;
  return {product + y, Magnitude(call.alpha) * Magnitude(x) + Magnitude(y)};
}

absl::Status VerifyWrites(const BenchCall& call, Role role, const Buffer& buffer) {
  const DType type = call.type;
  std::vector<std::byte> bytes(buffer.length() * SizeOf(type));
  BLASD_RETURN_IF_ERROR(buffer.Read(0, bytes));
  const auto compare = [&](int64_t index, const Expected& want) {
    const std::byte* stored = &bytes[index * SizeOf(type)];
    const double imaginary = IsComplex(type) ? LoadPart(stored + PartSize(type), type) : 0;
    return Compare("element", index, {LoadPart(stored, type), imaginary}, want, type);
  };

  std::vector<bool> is_gap(buffer.length(), true);
  for (int64_t item = 0; call.ActiveLength() > 0 && item < call.x.piece.count; ++item) {
    for (int64_t i = 0; i < call.ActiveLength(); ++i) {
      const int64_t index = (role == Role::kX ? call.x : call.y).IndexOf(item, i);
      is_gap[index] = false;
      BLASD_RETURN_IF_ERROR(compare(index, Written(call, item, i)));
    }
  }
  for (int64_t index = 0; index < buffer.length(); ++index) {
    if (is_gap[index]) BLASD_RETURN_IF_ERROR(compare(index, {Initial(type, role, index)}));
  }
  return absl::OkStatus();
}

}  // namespace

ChunkSource BenchData(DType type, Role role) {
  return [type, role, index = int64_t{0}](std::span<std::byte> chunk) mutable {
    for (size_t at = 0; at < chunk.size(); at += SizeOf(type)) {
      const Complex element = Initial(type, role, index++);
      StorePart(element.real(), type, &chunk[at]);
      if (IsComplex(type)) StorePart(element.imag(), type, &chunk[at + PartSize(type)]);
    }
    return absl::OkStatus();
  };
}

absl::Status Verify(const BenchCall& call, const Outcome& outcome, const Buffer& x,
                    const Buffer& y) {
  BLASD_RETURN_IF_ERROR(outcome.status);
  if (!IsWrite(call.op)) return VerifyResults(call, outcome);
  return call.op == Op::kScal ? VerifyWrites(call, Role::kX, x) : VerifyWrites(call, Role::kY, y);
}

}  // namespace blasd::cli
