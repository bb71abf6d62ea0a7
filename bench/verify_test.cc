// The benchmark's figures count only if its checks would see a wrong result.
#include "bench/verify.h"

#include <vector>

#include "gtest/gtest.h"

namespace blasd::bench {
namespace {

constexpr int64_t kLong = 2 * kShareElements + 5;

TEST(Verify, TakesEachItemsReductionsAndNothingElse) {
  const std::vector<Op> ops = {Op::kNrm2, Op::kArgmaxValue};
  const HostArray x = RandomArray(DType::kF32, 3 * kLong);
  for (const Piece& piece : {Piece{.n = 700, .stride = 700, .count = 200},
                             Piece{.n = kLong, .stride = kLong, .count = 3},
                             Piece{.n = kLong, .inc = 3, .stride = 1, .count = 3}}) {
    std::vector<HostArray> got = {{DType::kF32, piece.count}, {DType::kI64, piece.count}};
    std::vector<Number> item(piece.n);
    for (int64_t b = 0; b < piece.count; ++b) {
      x.Gather(b * *piece.stride, piece.inc, item);
      for (size_t k = 0; k < ops.size(); ++k) {
        got[k].Set(b, conformance::Reduce(ops[k], x.type(), item).Rounded(DType::kF64));
      }
    }
    EXPECT_EQ(ExpectReductions(ops, x, piece, got), absl::OkStatus());

    const int64_t last = piece.count - 1;
    std::vector<HostArray> wrong = got;
    wrong[0].Set(last, got[0].Get(last) * (1 + 0x1p-22));
    EXPECT_TRUE(absl::IsDataLoss(ExpectReductions(ops, x, piece, wrong)));
    wrong = got;
    wrong[1].Set(last, got[1].Get(last) + 1.0);
    EXPECT_TRUE(absl::IsDataLoss(ExpectReductions(ops, x, piece, wrong)));
  }
}

TEST(Verify, SeesOneElementThatWasNotScaled) {
  const HostArray x = RandomArray(DType::kF32, kLong);
  HostArray got = x;
  for (int64_t i = 0; i < kLong - 1; ++i) got.Set(i, 2.0 * x.Get(i));
  EXPECT_EQ(ExpectScaled(x, kLong - 1, 2, got), absl::OkStatus());
  EXPECT_TRUE(absl::IsDataLoss(ExpectScaled(x, kLong, 2, got)));
}

}  // namespace
}  // namespace blasd::bench
