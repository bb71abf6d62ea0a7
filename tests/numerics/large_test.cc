// Sizes past 32 bits. Each test holds one buffer of a little over 4 GiB, filled on the device.
#include <cmath>

#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

constexpr int64_t kTwoTo31 = int64_t{1} << 31;

class Large : public ::testing::Test {
 protected:
  void Allocate(DType type, int64_t length) {
    buffer_ = TestClient().Zeros(type, length);
    ASSERT_OK(buffer_.status());
  }

  // Copies one short row over the whole buffer, whose length is a multiple of the row's.
  void Fill(double value) {
    constexpr int64_t kRow = 4096;
    const HostArray row(buffer_->type(), Numbers(kRow, value));
    const absl::StatusOr<Buffer> source = TestClient().Upload(row.type(), row.bytes());
    ASSERT_OK(source.status());
    Graph graph;
    graph.Copy(Piece{source->id(), 0, kRow, 1, 0, buffer_->length() / kRow}, buffer_->Rows(kRow));
    ASSERT_OK(TestClient().Run(graph.spec(), {CheckMode::kOff}).status);
  }

  void Set(int64_t index, double value) {
    ASSERT_OK(buffer_->Write(index, HostArray(buffer_->type(), Numbers{value}).bytes()));
  }

  double Get(int64_t index) const {
    HostArray element(buffer_->type(), 1);
    EXPECT_OK(buffer_->Read(index, element.bytes()));
    return element.Get(0).real();
  }

  void Run(const Graph& graph) {
    outcome_ = TestClient().Run(graph.spec(), {CheckMode::kReport});
    ASSERT_OK(outcome_.status);
  }

  std::vector<double> Reals(const char* name) const { return outcome_.Reals(name).value(); }
  std::vector<int64_t> Integers(const char* name) const { return outcome_.Integers(name).value(); }

  absl::StatusOr<Buffer> buffer_;
  Outcome outcome_;
};

TEST_F(Large, LargestAtTheLastOfMoreThanTwoToThe31Elements) {
  constexpr int64_t kLength = kTwoTo31 + 8;
  ASSERT_NO_FATAL_FAILURE(Allocate(DType::kBf16, kLength));
  Set(7, -2);
  Set(kLength - 1, 3);
  const Piece x = buffer_->All();
  Graph graph;
  graph.Scal(x, 2.0);
  graph.Output("iamax", graph.Iamax(x));
  graph.Output("argmax", graph.Argmax(x, By::kValue));
  ASSERT_NO_FATAL_FAILURE(Run(graph));
  EXPECT_EQ(Integers("iamax"), std::vector<int64_t>{2147483656});
  EXPECT_EQ(Integers("argmax"), std::vector{kLength - 1});
  EXPECT_EQ(outcome_.report.back().zero, kLength - 2);
  EXPECT_EQ(Get(7), -4);
  EXPECT_EQ(Get(kLength - 1), 6);

  Set(kLength - 2, kNan);
  Graph census;
  census.Output("first", census.Check(x).first_nonfinite);
  ASSERT_NO_FATAL_FAILURE(Run(census));
  EXPECT_EQ(Integers("first"), std::vector{kLength - 2});
  EXPECT_EQ(outcome_.report.front().first_nonfinite, (ElementIndex{0, kLength - 2}));

  Graph narrow;
  narrow.Output("iamax", narrow.Iamax(x), DType::kI32);
  EXPECT_EQ(ErrorOf(TestClient().Run(narrow.spec()).status), Error::kInvalidValue);
}

TEST_F(Large, ElementsAndItemsMoreThanTwoToThe31Apart) {
  constexpr int64_t kGap = kTwoTo31 + 1;
  ASSERT_NO_FATAL_FAILURE(Allocate(DType::kF16, kGap + 1));
  Set(0, 3);
  Set(kGap, 4);
  const BufferId id = buffer_->id();
  Graph graph;
  graph.Output("by_inc", graph.Nrm2(Piece{id, 0, 2, kGap}));
  graph.Output("by_stride", graph.Nrm2(Piece{id, kGap, 1, 1, -kGap, 2}));
  graph.Output("backwards", graph.Dot(Piece{id, 0, 2, kGap}, Piece{id, 0, 2, -kGap}));
  graph.Scal(Piece{id, 0, 2, kGap}, 2.0);
  ASSERT_NO_FATAL_FAILURE(Run(graph));
  EXPECT_EQ(Reals("by_inc"), std::vector{5.0});
  EXPECT_EQ(Reals("by_stride"), (std::vector{4.0, 3.0}));
  EXPECT_EQ(Reals("backwards"), std::vector{24.0});
  EXPECT_EQ(Get(kGap), 8);
}

TEST_F(Large, NormOfTwoToThe30Ones) {
  ASSERT_NO_FATAL_FAILURE(Allocate(DType::kF32, int64_t{1} << 30));
  ASSERT_NO_FATAL_FAILURE(Fill(1));
  Graph graph;
  graph.Output("nrm2", graph.Nrm2(buffer_->All()));
  graph.Output("asum", graph.Asum(buffer_->All()));
  graph.Output("of_rows", graph.Nrm2(graph.Nrm2(buffer_->Rows(1024))));
  ASSERT_NO_FATAL_FAILURE(Run(graph));
  EXPECT_EQ(Reals("nrm2"), std::vector{32768.0});
  EXPECT_EQ(Reals("asum"), std::vector{0x1p30});
  EXPECT_EQ(Reals("of_rows"), std::vector{32768.0});
}

// Every rounding error of a running sum has the same sign here.
TEST_F(Large, ConstantF64KeepsItsAccuracy) {
  constexpr int64_t kLength = int64_t{1} << 29;
  ASSERT_NO_FATAL_FAILURE(Allocate(DType::kF64, kLength));
  ASSERT_NO_FATAL_FAILURE(Fill(0.1));
  Graph graph;
  graph.Output("nrm2", graph.Nrm2(buffer_->All()));
  graph.Output("asum", graph.Asum(buffer_->All()));
  graph.Output("sum", graph.Sum(buffer_->All()));
  graph.Output("dot", graph.Dot(buffer_->All(), buffer_->All()));
  ASSERT_NO_FATAL_FAILURE(Run(graph));
  const long double tenth = 0.1;
  const long double norm = tenth * std::sqrt(1.0L * kLength);
  const long double sum = tenth * kLength;
  const long double dot = tenth * sum;
  EXPECT_LE(std::abs(Reals("nrm2")[0] - norm), 4 * Ulp(DType::kF64, norm));
  EXPECT_LE(std::abs(Reals("asum")[0] - sum), 4 * Ulp(DType::kF64, sum));
  EXPECT_LE(std::abs(Reals("sum")[0] - sum), 4 * 0x1p-52 * sum);
  EXPECT_LE(std::abs(Reals("dot")[0] - dot), 4 * 0x1p-52 * dot);
}

}  // namespace
}  // namespace blasd::conformance
