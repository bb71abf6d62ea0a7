#include "bench/verify.h"

#include <algorithm>
#include <mutex>

#include "bench/timing.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

using conformance::Reducer;

// Reduces stretches of the items of one piece, on one thread.
class StretchReducer {
 public:
  StretchReducer(const std::vector<Op>& ops, const HostArray& x, const Piece& piece,
                 const HostArray* y)
      : ops_(ops), x_(x), piece_(piece), y_(y) {}

  // A reducer for each operation, over up to kShareElements of `item` from `first` on.
  const std::vector<Reducer>& Reduce(int64_t item, int64_t first) {
    reducers_.clear();
    for (const Op op : ops_) reducers_.emplace_back(op, x_.type());
    const int64_t start = piece_.offset + item * piece_.stride.value();
    const int64_t end = std::min(first + kShareElements, piece_.n);
    for (int64_t at = first; at < end; at += kCachedElements) {
      xs_.resize(std::min(kCachedElements, end - at));
      x_.Gather(start + at * piece_.inc, piece_.inc, xs_);
      if (y_ != nullptr) {
        ys_.resize(xs_.size());
        y_->Gather(at, 1, ys_);
      }
      for (Reducer& reducer : reducers_) reducer.Add(xs_, ys_);
    }
    return reducers_;
  }

 private:
  // So many at a time stay in the first cache from one operation to the next.
  static constexpr int64_t kCachedElements = 512;

  const std::vector<Op>& ops_;
  const HostArray& x_;
  const Piece& piece_;
  const HostArray* const y_;
  std::vector<Number> xs_;
  std::vector<Number> ys_;
  std::vector<Reducer> reducers_;
};

// Keeps one of the errors that any threads find.
class Mismatches {
 public:
  void Check(const char* what, const HostArray& got, int64_t i, const Estimate& want) {
    if (want.Allows(got.type(), got.Get(i))) return;
    std::call_once(once_, [&] {
      status_ = absl::DataLossError(absl::StrCat(what, "[", i, "] is ",
                                                 conformance::ToString(got.Get(i)), ", not ",
                                                 conformance::ToString(want.Rounded(DType::kF64))));
    });
  }
  const absl::Status& status() const { return status_; }

 private:
  std::once_flag once_;
  absl::Status status_;
};

}  // namespace

void ReduceItems(const std::vector<Op>& ops, const HostArray& x, const Piece& piece,
                 const HostArray* y,
                 absl::FunctionRef<void(int64_t item, std::span<const Estimate>)> take) {
  const auto finish = [&](int64_t item, const std::vector<Reducer>& reducers,
                          std::vector<Estimate>& answers) {
    std::ranges::transform(reducers, answers.begin(), &Reducer::Result);
    take(item, answers);
  };
  if (piece.n <= kShareElements) {
    return InShares(piece.count, kShareElements / piece.n, [&](int64_t item, int64_t end) {
      StretchReducer reducer(ops, x, piece, y);
      std::vector<Estimate> answers(ops.size());
      for (; item < end; ++item) finish(item, reducer.Reduce(item, 0), answers);
    });
  }
  // Neighbouring items go to one thread, so that columns share cache lines.
  constexpr int64_t kItemsPerShare = 16;
  const int64_t stretches = (piece.n + kShareElements - 1) / kShareElements;
  std::vector<std::vector<Reducer>> parts(stretches * piece.count);
  InShares(std::ssize(parts), kItemsPerShare, [&](int64_t at, int64_t end) {
    StretchReducer reducer(ops, x, piece, y);
    for (; at < end; ++at) {
      parts[at] = reducer.Reduce(at % piece.count, at / piece.count * kShareElements);
    }
  });
  std::vector<Estimate> answers(ops.size());
  for (int64_t item = 0; item < piece.count; ++item) {
    for (int64_t at = item + piece.count; at < std::ssize(parts); at += piece.count) {
      for (size_t k = 0; k < ops.size(); ++k) parts[item][k].Append(parts[at][k]);
    }
    finish(item, parts[item], answers);
  }
}

Estimate ReduceVector(Op op, const HostArray& x, int64_t n, const HostArray* y) {
  Estimate result;
  ReduceItems({op}, x, {.n = n, .stride = 0}, y,
              [&](int64_t, std::span<const Estimate> answers) { result = answers[0]; });
  return result;
}

Estimate WithinUlps(double ulps, DType type, long double exact) {
  return {exact, ulps * conformance::Ulp(type, exact)};
}

absl::Status Expect(const char* what, const HostArray& got, int64_t count,
                    absl::FunctionRef<Estimate(int64_t)> want) {
  if (got.length() < count) return absl::DataLossError(absl::StrCat(what, " is too short"));
  Mismatches mismatches;
  InShares(count, kShareElements, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) mismatches.Check(what, got, i, want(i));
  });
  return mismatches.status();
}

absl::Status Expect(const char* what, const HostArray& got, const Estimate& want) {
  return Expect(what, got, 1, [&](int64_t) { return want; });
}

absl::Status ExpectReductions(const std::vector<Op>& ops, const HostArray& x, const Piece& piece,
                              std::span<const HostArray> got) {
  if (got.size() != ops.size() ||
      std::ranges::count(got, piece.count, &HostArray::length) != std::ssize(got)) {
    return absl::DataLossError("there is not one result for each item");
  }
  Mismatches mismatches;
  ReduceItems(ops, x, piece, nullptr, [&](int64_t item, std::span<const Estimate> want) {
    for (size_t k = 0; k < ops.size(); ++k) mismatches.Check(Name(ops[k]), got[k], item, want[k]);
  });
  return mismatches.status();
}

absl::Status ExpectScaled(const HostArray& x, int64_t count, double alpha, const HostArray& got) {
  return Expect("x", got, count, [&](int64_t i) {
    return Estimate{conformance::Scal(x.type(), alpha, x.Get(i)).value};
  });
}

absl::Status ExpectClipped(const HostArray& x, int64_t count, const HostArray& got,
                           const HostArray& norm) {
  const Estimate want = ReduceVector(Op::kNrm2, x, count);
  BLASD_RETURN_IF_ERROR(Expect("the norm", norm, want));
  return Expect("x", got, count, [&](int64_t i) {
    return WithinUlps(2, x.type(), x.Get(i).real() / want.exact.real());
  });
}

}  // namespace blasd::bench
