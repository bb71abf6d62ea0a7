// Nodes that cut the same elements in different ways share passes, and still give the answers and
// the report of each node alone.
#include <array>

#include "absl/strings/str_cat.h"
#include "blasd/recipes.h"
#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

class Cuts : public EachType {
 protected:
  // Long enough that a partial for each row fits in a job's scratch, in any type.
  static constexpr int64_t kWidth = 701;
  static constexpr int64_t kHeight = 6;

  static Piece RowsOf(Piece whole, int64_t count = kHeight) {
    return {whole.buffer, whole.offset, whole.n / count, whole.inc, std::nullopt, count};
  }

  Piece AddWhole(Trial& trial, Data data, int64_t inc = 1) {
    return trial.Add(type_, {.offset = 1, .n = kWidth * kHeight, .inc = inc}, data, random_);
  }
};

TEST_P(Cuts, AWriteOfTheWholeSharesAPassWithReductionsOfItsRows) {
  for (const Data data : {Data::kSparse, Data::kNonfinite, Data::kHuge}) {
    for (const CheckMode check : kCheckModes) {
      Trial trial(TestClient());
      const Piece x = AddWhole(trial, data, random_.Between(1, 2));
      Graph graph;
      graph.Scal(x, 3);
      graph.Output("norms", graph.Nrm2(RowsOf(x)));
      graph.Output("peaks", graph.Iamax(RowsOf(x)));
      ASSERT_OK(trial.Check(graph, check));
      EXPECT_LE(trial.outcome().stats.passes, check == CheckMode::kFail ? 2 : 1);
    }
  }
}

TEST_P(Cuts, EachReductionOfTheWholeComesFromThoseOfItsRows) {
  for (const Data data :
       {Data::kConstant, Data::kWide, Data::kHuge, Data::kTiny, Data::kTies, Data::kNonfinite}) {
    Trial trial(TestClient());
    const Piece x = AddWhole(trial, data);
    for (const Op op : UnaryReductions(type_)) {
      if (IsLight() && !random_.OneIn(4)) continue;
      // A signed sum of 64-bit data is promised only within the range of f64.
      if (op == Op::kSum && IsWide(type_) && data == Data::kHuge) continue;
      Graph graph;
      graph.Output("whole", ApplyReduction(graph, op, x));
      graph.Output("rows", graph.Nrm2(RowsOf(x)));
      ASSERT_OK(trial.Check(graph));
      EXPECT_EQ(trial.outcome().stats.passes, 1) << Name(op);
    }
  }
}

TEST_P(Cuts, TheOtherOperandIsCutToMatchEvenBackwards) {
  Trial trial(TestClient());
  Piece x = AddWhole(trial, Data::kUniform);
  const Piece y = AddWhole(trial, Data::kUniform);
  x.inc = -1;
  Graph graph;
  graph.Axpy(0.5, x, y);
  graph.Output("norms", graph.Nrm2(RowsOf(y)));
  graph.Output("dot", graph.Dotc(x, y));
  ASSERT_OK(trial.Check(graph));
  EXPECT_EQ(trial.outcome().stats.passes, 1);
}

TEST_P(Cuts, ANormBeyondTheRangeOfItsTypeStillNormalizesTheWhole) {
  for (const Data data : {Data::kHuge, Data::kTiny}) {
    Trial trial(TestClient());
    const Piece x = AddWhole(trial, data);
    Graph graph;
    graph.Output("before", graph.Iamax(RowsOf(x)));
    Normalize(graph, {x});
    graph.Output("after", graph.Nrm2(x), DType::kF64);
    ASSERT_OK(trial.Run(graph));
    EXPECT_NEAR(trial.output("after").Get(0).real(), 1, 0.01);
  }
}

// Over the cuts of two vectors, and a half that only overlaps them.
TEST_P(Cuts, RandomChainsAreExactOnIntegers) {
  for (int round = 0; round < (IsLight() ? 8 : 100); ++round) {
    Trial trial(TestClient());
    const Piece a = AddWhole(trial, random_.OneIn(2) ? Data::kNonfinite : Data::kIntegers);
    const Piece b = AddWhole(trial, Data::kIntegers);
    const auto cuts_of = [](Piece whole) {
      Piece head = whole;
      head.n /= 2;
      Piece tail = head;
      tail.offset += head.n;
      return std::array<Batch, 5>{
          {{whole}, {RowsOf(whole)}, {RowsOf(whole, 2)}, {head, RowsOf(tail, 3)}, {head}}};
    };
    const std::array cuts = {cuts_of(a), cuts_of(b)};
    Graph graph;
    for (int64_t node = random_.Between(2, 5); node > 0; --node) {
      const int cut = random_.Pick({0, 0, 0, 0, 1, 1, 1, 2, 3, 4});
      const int side = random_.OneIn(4) ? 1 : 0;
      const Batch& x = cuts[side][cut];
      const int64_t kind = random_.Between(0, 7);
      if (kind < 2) {
        graph.Scal(x, random_.Pick({-1.0, 2.0, 1.0, 0.0}));
      } else if (kind == 2) {
        graph.Axpy(2.0, cuts[1 - side][cut], x);
      } else if (kind == 3) {
        graph.Copy(cuts[1 - side][cut], x);
      } else {
        const Op op = random_.Pick(UnaryReductions(type_));
        graph.Output(absl::StrCat("node", node), ApplyReduction(graph, op, x));
      }
    }
    ASSERT_OK(trial.Check(graph, random_.Pick(kCheckModes))) << "round " << round;
  }
}

BLASD_FOR_EACH_TYPE(Cuts);

}  // namespace
}  // namespace blasd::conformance
