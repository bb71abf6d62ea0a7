#include "bench/reference.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <random>

#include "bench/timing.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

constexpr int64_t kShare = 1 << 16;
constexpr int64_t kHugePageBytes = 2 << 20;

void Append(Sums& sums, const Sums& later) {
  sums.squares += later.squares;
  sums.magnitudes += later.magnitudes;
  sums.dot += later.dot;
  if (later.peak > sums.peak) sums.peak = later.peak, sums.peak_at = later.peak_at;
  if (later.trough < sums.trough) sums.trough = later.trough, sums.trough_at = later.trough_at;
}

// Nearly all the elements that are looked at are f32.
Number Get(const HostArray& x, int64_t index) {
  if (x.type() != DType::kF32) return x.Get(index);
  return reinterpret_cast<const float*>(x.bytes().data())[index];
}

// Up to kShare elements of an item, from `first` on.
template <typename Wide>
Sums MeasureIn(const HostArray& x, const Piece& piece, const HostArray* y, int64_t item,
               int64_t first) {
  const int64_t start = piece.offset + item * piece.stride.value();
  const bool in_f32 = !IsWide(x.type());
  Sums sums;
  Wide squares = 0;
  Wide magnitudes = 0;
  for (int64_t i = first; i < std::min(first + kShare, piece.n); ++i) {
    const Number element = Get(x, start + i * piece.inc);
    const Wide re = element.real();
    const Wide im = element.imag();
    squares += re * re + im * im;
    magnitudes += std::abs(re) + std::abs(im);
    if (y != nullptr) {
      const Number other = Get(*y, i);
      sums.dot += std::complex<long double>(re * other.real() - im * other.imag(),
                                            re * other.imag() + im * other.real());
    }
    const double sum = std::abs(element.real()) + std::abs(element.imag());
    const double magnitude = in_f32 ? static_cast<float>(sum) : sum;
    if (magnitude > sums.peak) sums.peak = magnitude, sums.peak_at = i + 1;
    if (magnitude < sums.trough) sums.trough = magnitude, sums.trough_at = i + 1;
  }
  sums.squares = squares;
  sums.magnitudes = magnitudes;
  return sums;
}

Sums MeasureStretch(const HostArray& x, const Piece& piece, const HostArray* y, int64_t item,
                    int64_t first) {
  return (IsWide(x.type()) ? MeasureIn<long double> : MeasureIn<double>)(x, piece, y, item, first);
}

bool IsClose(DType type, Number got, Number want, Tolerance tolerance) {
  const auto close = [&](double found, double wanted) {
    // An ulp is more than this share of any number, and is slow to work out.
    const double least_ulp =
        std::abs(wanted) / static_cast<double>(int64_t{1} << conformance::FormatOf(type).digits);
    return std::abs(found - wanted) <= tolerance.ulps * least_ulp ||
           found == conformance::Round(type, wanted) ||
           std::abs(found - wanted) <=
               tolerance.ulps * conformance::Ulp(type, wanted) + tolerance.slack;
  };
  return close(got.real(), want.real()) && close(got.imag(), want.imag());
}

// Keeps one of the errors that any threads find.
class Mismatches {
 public:
  void Check(const char* what, const HostArray& got, int64_t i, Number want, Tolerance tolerance) {
    if (IsClose(got.type(), Get(got, i), want, tolerance)) return;
    std::call_once(once_, [&] {
      status_ =
          Expect(absl::StrCat(what, "[", i, "]").c_str(), got.type(), got.Get(i), want, tolerance);
    });
  }
  const absl::Status& status() const { return status_; }

 private:
  std::once_flag once_;
  absl::Status status_;
};

}  // namespace

HostArray RandomArray(DType type, int64_t length, bool half_zeros, uint64_t seed) {
  HostArray array(type, length);
  InShares(length, kShare, [&](int64_t begin, int64_t end) {
    std::mt19937_64 random(begin + length + seed);
    const auto draw = [&] { return static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63; };
    for (int64_t i = begin; i < end; ++i) {
      const Number element = {draw(), IsComplex(type) ? draw() : 0};
      array.Set(i, half_zeros && draw() < 0 ? 0 : element);
    }
  });
  return array;
}

HostMemory::HostMemory(int64_t size)
    : start_(static_cast<std::byte*>(std::aligned_alloc(kHugePageBytes, size)), std::free),
      size_(size) {
  madvise(start_.get(), size_, MADV_HUGEPAGE);
}

absl::StatusOr<HostArray> Download(const Buffer& buffer) {
  HostArray host(buffer.type(), buffer.length());
  BLASD_RETURN_IF_ERROR(buffer.Read(0, host.bytes()));
  return host;
}

void Measure(const HostArray& x, const Piece& piece, const HostArray* y,
             absl::FunctionRef<void(int64_t item, const Sums&)> take) {
  if (piece.n <= kShare) {
    return InShares(piece.count, kShare / piece.n, [&](int64_t item, int64_t end) {
      for (; item < end; ++item) take(item, MeasureStretch(x, piece, y, item, 0));
    });
  }
  // Neighbouring items go to one thread, so that columns share cache lines.
  constexpr int64_t kAbreast = 16;
  const int64_t stretches = (piece.n + kShare - 1) / kShare;
  std::vector<Sums> sums(stretches * piece.count);
  InShares(std::ssize(sums), kAbreast, [&](int64_t at, int64_t end) {
    for (; at < end; ++at) {
      sums[at] = MeasureStretch(x, piece, y, at % piece.count, at / piece.count * kShare);
    }
  });
  for (int64_t item = 0; item < piece.count; ++item) {
    Sums total;
    for (int64_t i = 0; i < stretches; ++i) Append(total, sums[i * piece.count + item]);
    take(item, total);
  }
}

Sums MeasureVector(const HostArray& x, int64_t n, const HostArray* y) {
  Sums result;
  Measure(x, {.n = n, .stride = 0}, y, [&](int64_t, const Sums& sums) { result = sums; });
  return result;
}

Tolerance NormTolerance(DType type) {
  return {.ulps = type == DType::kF32 || type == DType::kC64 ? 1.0 : 4.0};
}

absl::Status Expect(const char* what, DType type, Number got, Number want, Tolerance tolerance) {
  if (IsClose(type, got, want, tolerance)) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(what, " is ", conformance::ToString(got), ", not ",
                                          conformance::ToString(want)));
}

absl::Status Expect(const char* what, const HostArray& got, int64_t count,
                    absl::FunctionRef<Number(int64_t)> want, Tolerance tolerance) {
  if (got.length() < count) return absl::DataLossError(absl::StrCat(what, " is too short"));
  Mismatches mismatches;
  InShares(count, kShare, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) mismatches.Check(what, got, i, want(i), tolerance);
  });
  return mismatches.status();
}

absl::Status ExpectNormsAndPeaks(const HostArray& x, const Piece& piece, const HostArray& norms,
                                 const HostArray* peaks) {
  if (norms.length() != piece.count || (peaks != nullptr && peaks->length() != piece.count)) {
    return absl::DataLossError("there is not one result for each item");
  }
  Mismatches mismatches;
  Measure(x, piece, nullptr, [&](int64_t item, const Sums& sums) {
    mismatches.Check("norms", norms, item, sums.norm(), NormTolerance(x.type()));
    if (peaks != nullptr)
      mismatches.Check("peaks", *peaks, item, static_cast<double>(sums.peak_at), {});
  });
  return mismatches.status();
}

absl::StatusOr<HostArray> OutputOf(const Outcome& outcome, int index) {
  BLASD_RETURN_IF_ERROR(outcome.status);
  if (index >= std::ssize(outcome.outputs)) return absl::DataLossError("an output is missing");
  const Output& output = outcome.outputs[index];
  HostArray array(output.type, std::ssize(output.data) / SizeOf(output.type));
  std::memcpy(array.bytes().data(), output.data.data(), array.bytes().size());
  return array;
}

}  // namespace blasd::bench
