// The three check modes. Reports are spelt out here, so that they also pin the interpreter.
#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

using Report = std::vector<Finding>;

class Checks : public EachType {
 protected:
  double Large() const { return std::ldexp(1, FormatOf(type_).max_exponent); }
  Numbers Now(const Piece& piece) const { return Elements(trial_.array(piece.buffer)); }
  bool Failed() const { return ErrorOf(trial_.outcome().status) == Error::kCheckNumericsFail; }

  Trial trial_{TestClient()};
};

TEST_P(Checks, ReportCoversOperandsOnBothSidesAndOutputs) {
  const auto least = static_cast<double>(Ulp(type_, 0));
  const Piece all = trial_.Add(type_, {1, Large(), 0, kNan, least, -0.0, kNan, kNan});
  const Piece x = {.buffer = all.buffer, .n = 3, .stride = 4, .count = 2};
  Graph graph;
  graph.Scal(x, 2.0);
  graph.Output("norms", graph.Nrm2(x));
  graph.Output("positions", graph.Iamax(x));
  ASSERT_OK(trial_.Check(graph));
  EXPECT_EQ(trial_.outcome().report, (Report{{0, "x", Side::kBefore, 1, 0, 2, 1, {{1, 2}}},
                                             {0, "x", Side::kAfter, 1, 1, 2, 1, {{0, 1}}},
                                             {1, "norms", Side::kOutput, 1, 1, 0, 0, {{0, 0}}}}));

  ASSERT_OK(trial_.Check(graph, CheckMode::kOff));
  EXPECT_TRUE(trial_.outcome().report.empty());
}

TEST_P(Checks, BadInputIsFoundBeforeAnythingIsWritten) {
  for (const double bad : {kNan, -kInf}) {
    for (const int64_t n : {1, 100, 70000}) {
      Numbers late(n, 1);
      late.back() = IsComplex(type_) ? Number(1, bad) : bad;
      const Piece good = trial_.Add(type_, {1, 2});
      const Piece norm = trial_.Add(DType::kF64, {-1});
      Graph graph;
      graph.Scal(good, 2.0);
      graph.Store("norm", graph.Nrm2(trial_.Add(type_, late)), {norm.buffer});
      ASSERT_OK(trial_.Check(graph, CheckMode::kFail));
      EXPECT_TRUE(Failed());
      EXPECT_EQ(Now(good), (Numbers{1, 2}));
      EXPECT_EQ(Now(norm), Numbers{-1});
      EXPECT_TRUE(trial_.outcome().changed.empty());
    }
  }
}

TEST_P(Checks, BadInputBesideACopysTargetIsAlsoFoundFirst) {
  const Piece all = trial_.Add(type_, {1, kNan});
  Graph graph;
  graph.Copy(trial_.Add(type_, {5}), Piece{.buffer = all.buffer, .n = 1});
  graph.Output("position", graph.Iamax(all));
  ASSERT_OK(trial_.Check(graph, CheckMode::kFail));
  EXPECT_TRUE(Failed());
  EXPECT_EQ(Now(all).front(), 1.0);
}

TEST_P(Checks, OnlyACopysOwnLayoutIsExcusedWhatItOverwrites) {
  const Piece y = trial_.Add(type_, {1, kNan});
  const Piece x = trial_.Add(type_, {5, 6});
  for (const int64_t n : {1, 2}) {
    Graph graph;
    graph.Copy(x, y);
    graph.Output("position", graph.Iamax(Piece{.buffer = y.buffer, .offset = 2 - n, .n = n}));
    ASSERT_OK(trial_.Check(graph, CheckMode::kFail));
    EXPECT_EQ(Failed(), n == 1);
  }
}

TEST_P(Checks, BadWriteStaysAndLaterNodesWriteNothing) {
  const Piece first = trial_.Add(type_, {1});
  const Piece second = trial_.Add(type_, {1, Large()});
  const Piece third = trial_.Add(type_, {1});
  Graph graph;
  graph.Scal(first, 2.0);
  graph.Scal(second, 2.0);
  graph.Scal(second, 2.0);
  graph.Scal(third, 2.0);
  ASSERT_OK(trial_.Check(graph, CheckMode::kFail));
  EXPECT_TRUE(Failed());
  EXPECT_EQ(Now(first), Numbers{2});
  EXPECT_EQ(Now(second), (Numbers{2, kInf}));
  EXPECT_EQ(Now(third), Numbers{1});
  EXPECT_EQ(trial_.outcome().changed, (std::vector{first.buffer, second.buffer}));
}

TEST_P(Checks, OutputFailsTheJobOnlyIfItsOwnTypeOverflows) {
  const Piece x = trial_.Add(type_, {3, 4});
  for (const DType type : {DType::kF32, DType::kF64}) {
    Graph graph;
    graph.Output("large", graph.Nrm2(x) * 1e38, type);
    ASSERT_OK(trial_.Check(graph, CheckMode::kFail));
    EXPECT_EQ(Failed(), type == DType::kF32);
  }
}

TEST_P(Checks, NothingElseFailsAJob) {
  const auto least = static_cast<double>(Ulp(type_, 0));
  const Piece zeros_and_gaps = {trial_.Add(type_, {0, kNan, -0.0, kInf}).buffer, 0, 2, 2};
  const Piece overwritten = trial_.Add(type_, {kNan, kInf});
  Graph graph;
  const Value norm = graph.Nrm2(zeros_and_gaps);
  graph.Scal(zeros_and_gaps, graph.Where(norm > 0.0, 1.0 / norm, 2.0));
  graph.Copy(trial_.Add(type_, {least, 0}), overwritten);
  graph.Output("asum", graph.Asum(overwritten));
  graph.Nrm2(trial_.Add(type_, {kNan}));  // Nothing uses it.
  ASSERT_OK(trial_.Check(graph, CheckMode::kFail));
  EXPECT_OK(trial_.outcome().status);
}

TEST_P(Checks, EachBatchOverABufferIsCheckedAsItsNodeFindsIt) {
  const Piece all = trial_.Add(type_, {1, 2, Large(), 0});
  const Piece columns = {all.buffer, 0, 2, 2, 1, 2};
  Graph graph;
  graph.Scal(all, 2.0);
  graph.Output("positions", graph.Iamax(columns));
  ASSERT_OK(trial_.Check(graph));
  EXPECT_EQ(trial_.outcome().report, (Report{{0, "x", Side::kBefore, 0, 0, 1, 0},
                                             {0, "x", Side::kAfter, 0, 1, 1, 0, {{0, 2}}},
                                             {1, "x", Side::kBefore, 0, 1, 1, 0, {{0, 1}}}}));
}

TEST_P(Checks, BackwardOperandCountsPositionsFromItsOwnStart) {
  Piece x = trial_.Add(type_, {kNan, 1, kInf, 1});
  x.inc = -1;
  Graph graph;
  graph.Copy(x, trial_.Add(HostArray(type_, 4)));
  ASSERT_OK(trial_.Check(graph));
  EXPECT_EQ(trial_.outcome().report, (Report{{0, "x", Side::kBefore, 1, 1, 0, 0, {{0, 1}}},
                                             {0, "y", Side::kAfter, 1, 1, 0, 0, {{0, 1}}}}));
}

BLASD_FOR_EACH_TYPE(Checks);

}  // namespace
}  // namespace blasd::conformance
