#include "bench/reference.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>
#include <thread>

#include "blasd/error.h"

namespace blasd::bench {
namespace {

constexpr int64_t kShare = 1 << 16;

// Calls `body(begin, end)` for each stretch of `share` in [0, count).
void InShares(int64_t count, int64_t share, absl::FunctionRef<void(int64_t, int64_t)> body) {
  std::atomic<int64_t> next = 0;
  std::vector<std::jthread> threads(std::thread::hardware_concurrency());
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t at = next.fetch_add(share); at < count; at = next.fetch_add(share)) {
        body(at, std::min(at + share, count));
      }
    });
  }
}

// Of a stretch of one item. Long doubles keep 11 bits more than any answer needs.
struct Sums {
  long double squares = 0;
  long double dot = 0;
  double peak = -1;
  int64_t peak_at = 0;

  void Append(const Sums& later) {
    squares += later.squares;
    dot += later.dot;
    if (later.peak <= peak) return;
    peak = later.peak;
    peak_at = later.peak_at;
  }
};

void MeasurePiece(const HostArray& x, const Piece& piece, const HostArray* query, Figures& out) {
  const int64_t stretches = (piece.n + kShare - 1) / kShare;
  std::vector<Sums> sums(piece.count * stretches);
  InShares(std::ssize(sums), std::max<int64_t>(kShare / piece.n, 1), [&](int64_t at, int64_t end) {
    for (; at < end; ++at) {
      const int64_t start = piece.offset + at / stretches * piece.stride.value();
      const int64_t first = at % stretches * kShare;
      Sums sum;
      for (int64_t i = first; i < std::min(first + kShare, piece.n); ++i) {
        const std::complex<double> element = x.Get(start + i * piece.inc);
        const long double re = element.real();
        const long double im = element.imag();
        sum.Append({re * re + im * im, query != nullptr ? re * query->Get(i).real() : 0,
                    std::abs(element.real()) + std::abs(element.imag()), i});
      }
      sums[at] = sum;
    }
  });
  for (int64_t item = 0; item < piece.count; ++item) {
    Sums total;
    for (int64_t i = 0; i < stretches; ++i) total.Append(sums[item * stretches + i]);
    out.norms.push_back(static_cast<double>(std::sqrt(total.squares)));
    out.peaks.push_back(static_cast<double>(total.peak_at + 1));
    out.dots.push_back(static_cast<double>(total.dot));
  }
}

}  // namespace

HostArray RandomArray(DType type, int64_t length, bool half_zeros) {
  HostArray array(type, length);
  InShares(length, kShare, [&](int64_t begin, int64_t end) {
    std::mt19937_64 random(begin + length);
    const auto draw = [&] { return static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63; };
    for (int64_t i = begin; i < end; ++i) {
      const std::complex<double> element = {draw(), IsComplex(type) ? draw() : 0};
      array.Set(i, half_zeros && draw() < 0 ? 0 : element);
    }
  });
  return array;
}

Figures Measure(const HostArray& x, const Batch& batch, const HostArray* query) {
  Figures figures;
  for (const Piece& piece : batch) MeasurePiece(x, piece, query, figures);
  return figures;
}

absl::Status Compare(const char* what, const HostArray& got, int64_t count,
                     absl::FunctionRef<double(int64_t)> want, double ulps, double slack) {
  std::atomic<int64_t> wrong = -1;
  InShares(count, kShare, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double wanted = want(i);
      const double found = got.Get(i).real();
      if (found == conformance::Round(got.type(), wanted)) continue;
      if (!(std::abs(found - wanted) <= ulps * conformance::Ulp(got.type(), wanted) + slack))
        wrong = i;
    }
  });
  if (wrong < 0) return absl::OkStatus();
  return Fail(Error::kInternalError, what, "[", wrong.load(), "] is ",
              conformance::ToString(got.Get(wrong)), ", not ", conformance::ToString(want(wrong)));
}

}  // namespace blasd::bench
