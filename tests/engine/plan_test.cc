// Pins the passes that graphs become, as Explain shows them.
#include "engine/plan/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "blasd/graph.h"
#include "blasd/limits.h"
#include "blasd/recipes.h"
#include "kernels/run_table.h"
#include "kernels/step.h"
#include "tests/engine/fake_buffers.h"

namespace blasd {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

class Planning : public ::testing::Test {
 protected:
  engine::Plan PlanOf(const Graph& graph, CheckMode check = CheckMode::kReport) const {
    return engine::MakePlan(engine::Validate(graph.spec(), check, buffers_).value().graph);
  }

  engine::Plan MakePlan(CheckMode check = CheckMode::kReport) const {
    return PlanOf(graph_, check);
  }

  Explanation Explain(CheckMode check = CheckMode::kReport) const {
    return MakePlan(check).explanation;
  }

  // For each pass over buffers, its reads and writes, in whole multiples of `unit` bytes.
  std::vector<std::pair<int64_t, int64_t>> Traffic(int64_t unit,
                                                   CheckMode check = CheckMode::kReport) const {
    std::vector<std::pair<int64_t, int64_t>> traffic;
    for (const PassSummary& pass : Explain(check).passes) {
      if (pass.reads > 0) traffic.emplace_back(pass.reads / unit, pass.writes / unit);
    }
    return traffic;
  }

  static int64_t BytesOf(const Piece& piece, DType type = DType::kF32) {
    return piece.n * piece.count * SizeOf(type);
  }

  engine::FakeBuffers buffers_;
  Graph graph_;
};

TEST_F(Planning, TheMainJobIsOneLaunch) {
  const Piece x = buffers_.Add(128, 1000);
  graph_.Scal(x, 2);
  graph_.Output("norms", graph_.Nrm2(x));
  graph_.Output("peaks", graph_.Iamax(x));
  const Explanation plan = Explain();
  ASSERT_EQ(plan.passes.size(), 1);
  EXPECT_THAT(plan.passes[0].steps, ElementsAre("check x", "scal #0", "store x", "check x",
                                                "nrm2 #1", "iamax #2", "output #1", "output #2"));
  EXPECT_EQ(plan.passes[0].launches, 1);
  EXPECT_EQ(plan.reads, BytesOf(x));
  EXPECT_EQ(plan.writes, BytesOf(x));
  EXPECT_EQ(plan.scratch, 0);
}

TEST_F(Planning, SwapsAndRotationsShareAPassWithTheirNeighbours) {
  const Piece x = buffers_.Add(128, 1000);
  const Piece y = buffers_.Add(128, 1000);
  graph_.Swap(x, y);
  graph_.Rot(y, x, 1.0 / graph_.Nrm2(x), 0.5);
  graph_.Scal(y, 2);
  graph_.Output("dot", graph_.Dot(x, y));
  EXPECT_THAT(Traffic(BytesOf(x)), ElementsAre(Pair(2, 2)));
  EXPECT_THAT(MakePlan().first_write, ElementsAre(0, 0));
}

TEST_F(Planning, AChainOnOneHugeVectorIsOneTrip) {
  const Piece x = buffers_.Add(int64_t{1} << 32);
  const Piece y = buffers_.Add(x.n);
  graph_.Output("before", graph_.Nrm2(x));
  graph_.Scal(x, 2);
  graph_.Axpy(3, x, y);
  graph_.Scal(x, 5);
  graph_.Output("after", graph_.Dot(x, y));
  EXPECT_THAT(Traffic(BytesOf(x)), ElementsAre(Pair(2, 2)));
}

class NormalizeOnChip : public Planning, public ::testing::WithParamInterface<DType> {};

TEST_P(NormalizeOnChip, IsOneReadAndOneWriteWithTheGlobalNormAndPeaks) {
  const Piece x = buffers_.Add((64 << 10) / SizeOf(GetParam()), 100, GetParam());
  const Normalized normalized = Normalize(graph_, {x});
  graph_.Output("left_alone", normalized.left_alone);
  graph_.Output("global", graph_.Nrm2(normalized.norms));
  graph_.Output("peaks", graph_.Iamax(x));
  graph_.Output("largest", graph_.Amax(x));
  EXPECT_THAT(Traffic(BytesOf(x, GetParam())), ElementsAre(Pair(1, 1)));
  EXPECT_TRUE(Explain().passes[0].on_chip);
}

INSTANTIATE_TEST_SUITE_P(EveryType, NormalizeOnChip, ::testing::ValuesIn(kElementTypes));

TEST_F(Planning, ARowTooLongForTheChipIsReadTwice) {
  const Piece x = buffers_.Add(16385, 100);
  Normalize(graph_, {x});
  EXPECT_THAT(Traffic(BytesOf(x)), ElementsAre(Pair(1, 0), Pair(1, 1)));
}

TEST_F(Planning, ClipIsTwoReadsAndAWriteThatCanStayIdle) {
  const Piece x = buffers_.Add(1000, 10);
  graph_.Output("norm", Clip(graph_, {x}, 1).value().global_norm);
  for (const CheckMode check : {CheckMode::kOff, CheckMode::kReport}) {
    EXPECT_THAT(Traffic(BytesOf(x), check), ElementsAre(Pair(1, 0), Pair(1, 1)));
    EXPECT_TRUE(Explain(check).passes.back().conditional);
  }
}

TEST_F(Planning, RowsWhoseNormsAreOnlyMergedAreReadAsOneVector) {
  const Clipped clipped = Clip(graph_, {buffers_.Add(3, 100'000, DType::kF64)}, 1).value();
  graph_.Output("norm", clipped.global_norm);
  EXPECT_EQ(Explain().passes.front().items, 1);
  EXPECT_EQ(Explain().passes.back().items, 1);
  EXPECT_LT(Explain().scratch, 10'000);
  graph_.Output("norms", clipped.norms);
  EXPECT_EQ(Explain().passes.front().items, 100'000);
}

TEST_F(Planning, AListWhoseNormsAreOnlyMergedIsClippedInTwoLaunches) {
  Batch tensors;
  for (const int64_t n : {1 << 20, 0, 768, 3 << 16, 5}) tensors.push_back(buffers_.Add(n));
  const Clipped clipped = Clip(graph_, tensors, 1).value();
  graph_.Output("norm", clipped.global_norm);
  EXPECT_EQ(MakePlan().program.launches.size(), 2);
  EXPECT_EQ(Explain().passes.front().items, 1);
  EXPECT_THAT(Explain().passes.front().nodes, testing::Contains(1));
  EXPECT_THAT(Explain().passes.front().steps, testing::Contains("merge #1"));
  EXPECT_THAT(Explain().dropped, testing::IsEmpty());
  graph_.Output("norms", clipped.norms);
  EXPECT_EQ(Explain().passes.front().items, 5);
  EXPECT_THAT(Explain().passes.at(1).steps, testing::Contains("merge #1"));
}

TEST_F(Planning, AListIsNotJoinedForASearchOrAcrossTypes) {
  const Batch alike = {buffers_.Add(5000), buffers_.Add(7000)};
  graph_.Output("peak", graph_.Merge(graph_.Iamax(alike)));
  EXPECT_EQ(Explain().passes.front().items, 2);

  Graph mixed;
  mixed.Output("sum", mixed.Merge(mixed.Sum(Batch{alike[0], buffers_.Add(7000, 1, DType::kF16)})));
  EXPECT_EQ(PlanOf(mixed).explanation.passes.front().items, 2);
}

TEST_F(Planning, TenThousandTensorsTakeOneLaunchForEachTypeAndStage) {
  Batch tensors;
  int64_t bytes = 0;
  for (int64_t i = 0; i < 10'000; ++i) {
    const DType type = kElementTypes[i % 3];
    tensors.push_back(buffers_.Add(1 + i * i % 5000, 1, type));
    bytes += BytesOf(tensors.back(), type);
  }
  graph_.Output("norm", Clip(graph_, tensors, 1).value().global_norm);
  EXPECT_THAT(Traffic(bytes), ElementsAre(Pair(1, 0), Pair(1, 1)));
  EXPECT_LE(MakePlan().program.launches.size(), 9);
}

TEST_F(Planning, AListOfTinyTensorsCosts128BytesAPiece) {
  constexpr int64_t kPieces = 10'000;
  Batch tensors;
  for (int64_t i = 0; i < kPieces; ++i) tensors.push_back(buffers_.Add(1 + i % 300));
  graph_.Output("norm", Clip(graph_, tensors, 1).value().global_norm);
  EXPECT_LE(std::ssize(MakePlan().program.image), 128 * kPieces + 4096);
}

TEST_F(Planning, NormalizeCountsWhatItLeavesAloneInItsOwnPass) {
  const Value left_alone = Normalize(graph_, {buffers_.Add(1024, 100)}).left_alone;
  graph_.Output("left_alone", left_alone);
  EXPECT_EQ(MakePlan().program.launches.size(), 1);
  EXPECT_EQ(MakePlan().scratch_bytes, 0);
  graph_.Output("any", left_alone > 0.0);
  EXPECT_EQ(MakePlan().program.launches.size(), 2);
}

TEST_F(Planning, ACopyTakesTwoTilesOnlyIfTheOriginalIsUsedAfterIt) {
  const Piece x = buffers_.Add(1024, 100);
  const Piece y = buffers_.Add(1024, 100);
  const Value norms = graph_.Nrm2(x);
  graph_.Copy(x, y);
  graph_.Scal(y, UnitFactors(norms));
  EXPECT_EQ(MakePlan().program.launches.at(0).kind, kernels::KernelKind::kWrite);
  graph_.Output("dots", graph_.Dot(x, y));
  EXPECT_EQ(MakePlan().program.launches.at(0).kind, kernels::KernelKind::kPaired);
}

TEST_F(Planning, OnlyAPassThatJustReadsShortItemsTakesTheirKernel) {
  using enum kernels::KernelKind;
  const auto kind_for = [&](const Batch& x, bool scales = false) {
    Graph graph;
    if (scales) graph.Scal(x, 2);
    graph.Output("norms", graph.Nrm2(x));
    return PlanOf(graph).program.launches.at(0).kind;
  };
  const auto columns = [&](int64_t n) {
    return Piece{
        .buffer = buffers_.Add(n, 100).buffer, .n = n, .inc = 100, .stride = 1, .count = 100};
  };
  EXPECT_EQ(kind_for({buffers_.Add(3, 100), buffers_.Add(500, 100)}), kShort);
  EXPECT_EQ(kind_for({buffers_.Add(3, 100), buffers_.Add(512, 100)}), kRead);
  EXPECT_EQ(kind_for({buffers_.Add(3, 100)}, /*scales=*/true), kBlockTile);
  EXPECT_EQ(kind_for({columns(32)}), kShort);
  EXPECT_EQ(kind_for({columns(33)}), kRead);
}

TEST_F(Planning, AProgramIsSmallOnlyIfItsWorkAndItsReplyAre) {
  const auto is_small = [&](const Piece& x) {
    Graph graph;
    graph.Output("peaks", graph.Iamax(x));
    return PlanOf(graph).program.small;
  };
  EXPECT_TRUE(is_small(buffers_.Add(1024)));
  EXPECT_TRUE(is_small(buffers_.Add(1024, 4096)));
  EXPECT_FALSE(is_small(buffers_.Add(1 << 26)));
  EXPECT_FALSE(is_small(buffers_.Add(3 << 22))) << "its units are few, but long";
  EXPECT_FALSE(
      is_small({.buffer = buffers_.Add(1024).buffer, .n = 1024, .stride = 0, .count = 1 << 20}));
  EXPECT_FALSE(is_small(buffers_.Add(1, 10'000)));
}

TEST_F(Planning, RunsThatShareALaunchAreSmallTogether) {
  const auto runs_per_launch = [&](const Piece& x, int outputs = 1) {
    Graph graph;
    const Value peaks = graph.Iamax(x);
    for (int i = 0; i < outputs; ++i) graph.Output(std::to_string(i), peaks);
    return PlanOf(graph).program.runs_per_launch;
  };
  EXPECT_EQ(runs_per_launch(buffers_.Add(1024)), kernels::kMaxRunsPerLaunch);
  EXPECT_EQ(runs_per_launch(buffers_.Add(1024), kernels::kMaxSharingNodes), 1);
  EXPECT_EQ(runs_per_launch(buffers_.Add(1, 4000)), 1) << "its reply is too long";
  EXPECT_EQ(runs_per_launch(buffers_.Add(1 << 26)), 1);
  EXPECT_LT(runs_per_launch(buffers_.Add(1024, 512)), kernels::kMaxRunsPerLaunch);
}

TEST_F(Planning, CosinesReadTheRowsOnce) {
  const Piece rows = buffers_.Add(1024, 5000);
  const Piece query = buffers_.Add(1024);
  const Value norms = graph_.Nrm2(rows);
  const Value dots =
      graph_.Dot(rows, Piece{.buffer = query.buffer, .n = 1024, .stride = 0, .count = rows.count});
  graph_.Output("best", graph_.Iamax(dots / (norms * graph_.Nrm2(query)) + 2));
  EXPECT_THAT(Traffic(BytesOf(query)), ElementsAre(Pair(1, 0), Pair(rows.count + 1, 0)));
}

TEST_F(Planning, ARepeatedVectorIsAQueryOnEitherSideOfADot) {
  const Piece rows = buffers_.Add(1024, 5000);
  const Piece query = {.buffer = buffers_.Add(1024).buffer, .n = 1024, .stride = 0, .count = 5000};
  graph_.Output("dots", graph_.Dot(query, rows));
  const engine::Plan plan = MakePlan();
  ASSERT_EQ(plan.program.launches.size(), 1);
  EXPECT_EQ(plan.program.launches[0].kind, kernels::KernelKind::kRead);
}

TEST_F(Planning, ShortRowsAndThoseOf16BitDataAreWrittenThroughSharedMemory) {
  using enum kernels::KernelKind;
  const auto kind = [&](const Piece& x) {
    Graph graph;
    Normalize(graph, {x});
    return PlanOf(graph).program.launches.at(0).kind;
  };
  Piece rows = buffers_.Add(4, 5000);
  EXPECT_EQ(kind(rows), kBlockTile);
  rows.n = 1;
  rows.stride = 2;
  EXPECT_EQ(kind(rows), kWrite);
  EXPECT_EQ(kind(buffers_.Add(4, 10)), kWrite);
  EXPECT_EQ(kind(buffers_.Add(96, 5000)), kWrite);
  EXPECT_EQ(kind(buffers_.Add(100, 5000)), kBlockTile);
  EXPECT_EQ(kind(buffers_.Add(1161, 5000)), kBlockTile);
  EXPECT_EQ(kind(buffers_.Add(768, 5000, DType::kBf16)), kBlockTile);
  EXPECT_EQ(kind(buffers_.Add(768, 1, DType::kBf16)), kWrite);
  EXPECT_EQ(kind(buffers_.Add(30'000, 3, DType::kBf16)), kBlockTile);
  EXPECT_EQ(kind(buffers_.Add(32'768, 3, DType::kBf16)), kWide);
}

TEST_F(Planning, APassSaysWhetherItStartsByNormalizing) {
  const auto normalizes = [&](const Graph& graph) {
    const engine::Plan plan = PlanOf(graph);
    return kernels::RunTable{.image = plan.program.image.data()}.params(0).normalizes;
  };
  for (const DType type : kElementTypes) {
    SCOPED_TRACE(Name(type));
    const Piece x = buffers_.Add(3, 5000, type);
    Graph usual;
    usual.Output("left_alone", Normalize(usual, {x}).left_alone);
    EXPECT_TRUE(normalizes(usual));

    Graph by_another_norm;
    by_another_norm.Scal(x, UnitFactors(by_another_norm.Asum(x)));
    EXPECT_FALSE(normalizes(by_another_norm));

    Graph of_another_batch;
    of_another_batch.Scal(buffers_.Add(3, 5000, type), UnitFactors(of_another_batch.Nrm2(x)));
    EXPECT_FALSE(normalizes(of_another_batch));

    Graph by_the_norm_itself;
    const Value norms = by_the_norm_itself.Nrm2(x);
    by_the_norm_itself.Scal(x, by_the_norm_itself.DivideOr(norms, 2.0, 1.0));
    EXPECT_FALSE(normalizes(by_the_norm_itself));
  }
}

TEST_F(Planning, NoLaunchAsksForMoreSharedMemoryThanEveryGpuHas) {
  for (const DType type : kElementTypes) {
    for (int64_t n = 1; n < 100'000; n += n / 7 + 1) {
      const Piece x = buffers_.Add(n, 40'000, type);
      const Piece columns = {
          .buffer = x.buffer, .n = n, .inc = 40'000, .stride = 1, .count = 40'000};
      for (const Piece& piece : {x, columns}) {
        Graph graph;
        Value value = Normalize(graph, {piece}).norms;
        for (int i = 0; i < kernels::kMaxSteps; ++i) value = value + 1.0;
        graph.Output("value", value);
        for (const kernels::Launch& launch : PlanOf(graph).program.launches) {
          EXPECT_LE(launch.shared_bytes, kernels::kMaxSharedBytes - (1 << 10))
              << Name(type) << " n=" << n;
        }
      }
    }
  }
}

TEST_F(Planning, AnAlphaFromABufferDoesNotSplitAPass) {
  const Piece x = buffers_.Add(1 << 20, 3);
  graph_.Output("before", graph_.Nrm2(x));
  graph_.Scal(x, graph_.Load(buffers_.Add(3)));
  EXPECT_THAT(Traffic(BytesOf(x)), ElementsAre(Pair(1, 1)));
}

TEST_F(Planning, AnotherViewOfWrittenDataWaitsForTheWrite) {
  const Piece rows = buffers_.Add(8, 8);
  graph_.Scal(rows, 2);
  graph_.Output("columns", graph_.Nrm2(Piece{
                               .buffer = rows.buffer, .n = 8, .inc = 8, .stride = 1, .count = 8}));
  const Explanation plan = Explain();
  ASSERT_EQ(plan.passes.size(), 2);
  EXPECT_THAT(plan.passes[1].nodes, ElementsAre(1));
  EXPECT_THAT(plan.passes[1].after, ElementsAre(0));
}

Piece WholeOf(const Piece& rows) { return {.buffer = rows.buffer, .n = rows.n * rows.count}; }

TEST_F(Planning, AWriteWithOneAlphaTakesTheCutOfTheReductions) {
  const Piece rows = buffers_.Add(1000, 128);
  graph_.Scal(WholeOf(rows), 2);
  graph_.Output("norms", graph_.Nrm2(rows));
  EXPECT_THAT(Traffic(BytesOf(rows)), ElementsAre(Pair(1, 1)));
  EXPECT_EQ(Explain().passes[0].items, rows.count);

  Graph reverse;
  reverse.Scal(rows, 2);
  reverse.Output("norm", reverse.Nrm2(WholeOf(rows)));
  const Explanation plan = PlanOf(reverse).explanation;
  ASSERT_EQ(plan.passes.size(), 1);
  EXPECT_EQ(plan.passes[0].items, 1);
}

TEST_F(Planning, TheWholesReductionsAreMergedFromTheRowsUnderTheirOwnNumbers) {
  const Piece rows = buffers_.Add(1000, 1024);
  graph_.Output("peak", graph_.Iamax(WholeOf(rows)));
  graph_.Output("norms", graph_.Nrm2(rows));
  graph_.Output("norm", graph_.Nrm2(WholeOf(rows)));
  graph_.Asum(WholeOf(rows));
  const Explanation plan = Explain();
  EXPECT_EQ(plan.reads, BytesOf(rows));
  ASSERT_EQ(plan.passes.size(), 3);
  EXPECT_THAT(plan.passes[0].nodes, ElementsAre(0, 1));
  EXPECT_THAT(plan.passes[1].steps, ElementsAre("merge #0", "output #0"));
  EXPECT_THAT(plan.passes[2].steps, ElementsAre("nrm2 #2", "output #2"));
  EXPECT_THAT(plan.dropped, ElementsAre(3));
}

TEST_F(Planning, ACutIsKeptIfAnotherWouldBeSlowerOrNeedTooMuchScratch) {
  const Piece tiny = buffers_.Add(3, 1 << 20);
  graph_.Scal(WholeOf(tiny), 2);
  graph_.Output("norms", graph_.Nrm2(tiny));
  EXPECT_THAT(Traffic(BytesOf(tiny)), ElementsAre(Pair(1, 1), Pair(1, 0)));

  const Piece rows = buffers_.Add(100, 1 << 10);
  Graph peaks;
  peaks.Output("rows", peaks.Iamax(rows));
  peaks.Output("whole", peaks.Iamax(WholeOf(rows)));
  EXPECT_EQ(PlanOf(peaks).explanation.reads, 2 * BytesOf(rows));
}

TEST_F(Planning, CopyDoesNotReadItsDestination) {
  const Piece x = buffers_.Add(100);
  const Piece y = buffers_.Add(100);
  graph_.Copy(x, y);
  graph_.Output("norm", graph_.Nrm2(y));
  EXPECT_THAT(Traffic(BytesOf(x)), ElementsAre(Pair(1, 1)));
}

TEST_F(Planning, WhatNothingUsesIsDropped) {
  const Piece x = buffers_.Add(100);
  graph_.Sqrt(graph_.Asum(buffers_.Add(1000)));
  graph_.Output("norm", graph_.Nrm2(x));
  EXPECT_THAT(Explain().dropped, ElementsAre(0, 1));
  EXPECT_EQ(Explain().reads, BytesOf(x));
}

TEST_F(Planning, AReductionIsRepeatedOnlyAfterAWrite) {
  const Piece x = buffers_.Add(100);
  graph_.Output("first", graph_.Nrm2(x));
  graph_.Output("again", graph_.Nrm2(x));
  graph_.Scal(x, 2);
  graph_.Output("scaled", graph_.Nrm2(x));
  EXPECT_THAT(Explain().dropped, ElementsAre(1));
  EXPECT_THAT(Traffic(BytesOf(x)), ElementsAre(Pair(1, 1)));
}

TEST_F(Planning, FailModeChecksFirstAndWritesOneNodeAPass) {
  const Piece x = buffers_.Add(100);
  graph_.Scal(x, 2);
  graph_.Scal(x, 3);
  EXPECT_THAT(Traffic(BytesOf(x)), ElementsAre(Pair(1, 1)));
  EXPECT_THAT(Traffic(BytesOf(x), CheckMode::kFail),
              ElementsAre(Pair(1, 0), Pair(1, 1), Pair(1, 1)));
}

TEST_F(Planning, TheLongestChainIsCutIntoPassesThatFitABlock) {
  const Piece x = buffers_.Add(100, 1, DType::kF64);
  for (int i = 0; i < kMaxNodes / 2; ++i) {
    graph_.Scal(x, 2);
    graph_.Output(std::to_string(i), graph_.Nrm2(x));
  }
  const engine::Plan plan = MakePlan();
  const kernels::RunTable table{.image = plan.program.image.data()};
  for (int i = 0; i < std::ssize(plan.program.launches); ++i) {
    EXPECT_LE(table.params(i).steps, kernels::kMaxSteps);
    EXPECT_LE(plan.program.launches[i].shared_bytes, kernels::kMaxWordBytes);
  }
  EXPECT_LE(plan.explanation.passes.size(), kMaxNodes / 10);
}

TEST(Scratch, StaysWithinFourPercentOfTheOperands) {
  for (const int64_t n : {1 << 10, 1 << 14, 1 << 18, 1 << 22, 1 << 26}) {
    for (const int64_t count : {1, 3, 100, 1 << 12}) {
      for (const bool columns : {false, true}) {
        engine::FakeBuffers buffers;
        Piece x = buffers.Add(n, count, DType::kF64);
        if (columns) x = {.buffer = x.buffer, .n = n, .inc = count, .stride = 1, .count = count};
        Graph graph;
        const Census census = graph.Check(x);
        for (const Value value : {graph.Nrm2(x), graph.Asum(x), graph.Iamax(x), graph.Iamin(x),
                                  census.nan, census.inf, census.zero, census.first_nonfinite}) {
          graph.Output(std::to_string(value.node()), value);
        }
        const Explanation plan =
            engine::MakePlan(engine::Validate(graph.spec(), CheckMode::kReport, buffers)->graph)
                .explanation;
        EXPECT_LE(plan.scratch, n * count * 8 / 25) << n << " x " << count;
      }
    }
  }
}

}  // namespace
}  // namespace blasd
