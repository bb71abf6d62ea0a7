// Where elements are: every small layout, the degenerate sizes, and the layouts that are refused.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <set>

#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

std::vector<int64_t> AddressesOf(const Piece& p) {
  std::vector<int64_t> addresses;
  for (int64_t b = 0; b < p.count; ++b) {
    for (int64_t i = 0; i < p.n; ++i) addresses.push_back(p.offset + b * *p.stride + i * p.inc);
  }
  return addresses;
}

using Layouts = EachType;

TEST_P(Layouts, EverySmallOneIsExactOrRefused) {
  constexpr int64_t kLength = 24;
  for (int64_t code = 0; code < int64_t{3} * 3 * 4 * 15; ++code) {
    if (IsLight() && !random_.OneIn(12)) continue;
    Trial trial(TestClient());
    const Piece x = {
        .buffer = trial.Add(type_, Sample(Data::kUniform, type_, kLength, random_)).buffer,
        .offset = random_.Between(0, 15),
        .n = 1 + code % 3,
        .inc = 1 + code / 3 % 4,
        .stride = code / 36 - 7,
        .count = 1 + code / 12 % 3};
    const std::vector<int64_t> addresses = AddressesOf(x);
    const bool inside = std::ranges::min(addresses) >= 0 && std::ranges::max(addresses) < kLength;
    const bool distinct = std::set(addresses.begin(), addresses.end()).size() == addresses.size();

    Graph read;
    OutputAllReductions(read, x, type_);
    ASSERT_OK(inside ? trial.Check(read) : trial.CheckRefusal(read, Error::kInvalidSize));
    if (!inside) continue;
    Graph write;
    write.Scal(x, -1.5);
    ASSERT_OK(distinct ? trial.Check(write) : trial.CheckRefusal(write, Error::kInvalidValue));
  }
}

// The CPU treats lines of under 16, 128 and 256 bytes each in its own way, and takes whole vectors
// of items. An alpha that changes nothing must keep even a NaN's bits among alphas that do.
TEST_P(Layouts, AnAlphaForEachItemOfNarrowRowsAndColumns) {
  for (int code = 0; code < 4 * 3 * 3 * 4; ++code) {
    if (IsLight() && !random_.OneIn(12)) continue;
    const int64_t edge = std::array{16, 64, 128, 256}[code % 4] / SizeOf(type_);
    const int64_t width = std::max<int64_t>(edge + code / 4 % 3 - 1, 1);
    const int64_t lines = std::array{1, 33, 530}[code / 12 % 3];
    const int64_t pitch = width + code / 36 % 2;
    const Piece layout = code / 72 == 0
                             ? Piece{.n = width, .stride = pitch, .count = lines}
                             : Piece{.n = lines, .inc = pitch, .stride = 1, .count = width};
    Trial trial(TestClient());
    const Data data = random_.Pick({Data::kSparse, Data::kNonfinite});
    const Piece x = trial.Add(type_, layout, data, random_);
    const Piece y = trial.Add(type_, layout, data, random_);
    Numbers alphas(layout.count);
    for (Number& alpha : alphas) alpha = random_.Pick({0.0, 1.0, random_.Uniform()});
    Graph graph;
    const Value alpha = graph.Load(trial.Add(DType::kF64, alphas));
    graph.Copy(x, y);
    graph.Scal(y, alpha);
    graph.Axpy(alpha, y, x);
    OutputSomeReductions(graph, x, type_, random_);
    ASSERT_OK(trial.Check(graph));
  }
}

// The CPU moves all the elements that one SIMD vector spans at once, and then a line's rest.
TEST_P(Layouts, EverySmallIncrementWithEveryRest) {
  for (int64_t inc = 2; inc <= 6; ++inc) {
    for (int64_t n = 1; n <= 17; ++n) {
      if (IsLight() && !random_.OneIn(12)) continue;
      Trial trial(TestClient());
      const Piece layout = {
          .n = n, .inc = inc, .stride = n * inc + random_.Between(0, 1), .count = 5};
      const Piece x = trial.Add(type_, layout, Data::kNonfinite, random_);
      const Piece y = trial.Add(type_, layout, Data::kUniform, random_);
      Graph graph;
      OutputAllReductions(graph, y, type_);
      graph.Copy(x, y);
      ASSERT_OK(trial.Check(graph)) << "n=" << n << " inc=" << inc;
    }
  }
}

// A lane loads aligned 16-byte packets and masks what lies outside the item. The masks of two
// operands need not be alike.
TEST_P(Layouts, EveryPairOfMisalignments) {
  const int64_t per_packet = 16 / SizeOf(type_);
  for (int64_t code = 0; code < per_packet * per_packet; ++code) {
    for (const int64_t n : {per_packet / 2 + 1, 8 * per_packet, 77 * per_packet + 1}) {
      if (IsLight() && !random_.OneIn(per_packet)) continue;
      Trial trial(TestClient());
      const Piece x =
          trial.Add(type_, {.offset = code % per_packet, .n = n}, Data::kSparse, random_);
      const Piece y =
          trial.Add(type_, {.offset = code / per_packet, .n = n}, Data::kSparse, random_);
      Graph graph;
      graph.Output("dot", graph.Dot(x, y));
      graph.Axpy(0.3, x, y);
      graph.Copy(y, x);
      graph.Scal(x, 1.7);
      OutputAllReductions(graph, x, type_);
      ASSERT_OK(trial.Check(graph));
    }
  }
}

// The middle axis of a 3-D tensor is one piece of columns for each outer index.
TEST_P(Layouts, InnerAxis) {
  for (const int64_t inner : {2, 33, 128}) {
    for (const int64_t n : {3, 65}) {
      constexpr int64_t kOuter = 3;
      Trial trial(TestClient());
      const Piece all = trial.Add(type_, {.n = kOuter * n * inner}, Data::kSparse, random_);
      Batch x;
      for (int64_t k = 0; k < kOuter; ++k)
        x.push_back({all.buffer, k * n * inner, n, inner, 1, inner});
      Graph graph;
      graph.Output("norms", Normalize(graph, x).norms, DType::kF64);
      OutputAllReductions(graph, x, type_);
      EXPECT_OK(trial.Check(graph));
    }
  }
}

TEST_P(Layouts, ChosenRowsOrColumnsOfOneMatrixInAnyOrder) {
  constexpr int64_t kSide = 37;
  for (const bool columns : {false, true}) {
    Trial trial(TestClient());
    const Piece all = trial.Add(type_, {.n = kSide * kSide}, Data::kSparse, random_);
    Batch x;
    for (int64_t k = 0; k < 20; ++k) {
      const int64_t line = k * 11 % kSide;
      x.push_back({all.buffer, columns ? line : line * kSide, kSide, columns ? kSide : 1});
    }
    Graph graph;
    graph.Scal(x, 0.3);
    OutputAllReductions(graph, x, type_);
    EXPECT_OK(trial.Check(graph));

    x.push_back(x[7]);
    Graph twice;
    twice.Scal(x, 0.3);
    EXPECT_OK(trial.CheckRefusal(twice, Error::kInvalidValue));
  }
}

TEST_P(Layouts, PairedOperationsWalkBackwardsAndRepeat) {
  Trial trial(TestClient());
  Piece x = trial.Add(type_, {1, 2, 3});
  x.inc = -1;
  Piece one = trial.Add(type_, {1});
  one.n = 3;
  one.inc = 0;
  const Piece y = trial.Add(type_, {10, 11, 12});
  Graph graph;
  graph.Output("dot", graph.Dot(x, trial.Add(type_, {10, 20, 40})));
  graph.Axpy(1.0, one, y);
  ASSERT_OK(trial.Check(graph));
  EXPECT_EQ(Elements(trial.output("dot")), Numbers{110});
  EXPECT_EQ(Elements(trial.array(y.buffer)), (Numbers{11, 12, 13}));

  Graph into_one;
  into_one.Copy(y, one);
  EXPECT_OK(trial.CheckRefusal(into_one, Error::kInvalidValue));
  Graph shifted;
  shifted.Axpy(2.0, Piece{y.buffer, 0, 2}, Piece{y.buffer, 1, 2});
  EXPECT_OK(trial.CheckRefusal(shifted, Error::kInvalidValue));
}

TEST_P(Layouts, ExtentsThatWrapAreRefused) {
  Trial trial(TestClient());
  const BufferId id = trial.Add(type_, {1, 2, 3, 4}).buffer;
  constexpr int64_t kQuarter = int64_t{1} << 62;
  for (const Piece& x : {Piece{id, 0, 5, kQuarter}, Piece{id, 0, 1, 1, kQuarter, 5},
                         Piece{id, 0, 1, 1, -kQuarter, 5}, Piece{id, kHuge, 2}, Piece{id, -1, 2},
                         Piece{id, 2, kHuge}, Piece{id, 0, 2, 1, std::nullopt, kHuge},
                         Piece{id, 0, 2, kHuge / SizeOf(type_) + 1}}) {
    Graph read;
    read.Output("nrm2", read.Nrm2(x));
    EXPECT_OK(trial.CheckRefusal(read, Error::kInvalidSize));
    Graph write;
    write.Scal(x, 2.0);
    EXPECT_OK(trial.CheckRefusal(write, Error::kInvalidSize));
  }
}

BLASD_FOR_EACH_TYPE(Layouts);

class Degenerate : public EachType {
 protected:
  // The offset is far outside the buffer, since a quick return's bounds are not looked at.
  Piece Far(int64_t n, int64_t inc, int64_t count) const {
    return {x_.buffer, 1000, n, inc, 7, count};
  }

  Trial trial_{TestClient()};
  const Piece x_ = trial_.Add(type_, {3, 4, 5, 12});
  const Piece y_ = trial_.Add(type_, {1, 2, 3, 4});
};

TEST_P(Degenerate, OneOperandReturnsQuickly) {
  for (const Piece& x : {Far(0, 1, 3), Far(2, 1, 0), Far(-1, 1, 3), Far(2, 1, -1), Far(2, 0, 3),
                         Far(2, -1, 3), Far(-kHuge - 1, -kHuge - 1, 1)}) {
    Graph graph;
    graph.Scal(x, kNan);
    for (const Op op : UnaryReductions(type_)) {
      if (op != Op::kNrm2) graph.Output(Name(op), ApplyReduction(graph, op, x));
    }
    // The largest of no elements is -Inf, which would end a job in fail mode.
    ASSERT_OK(trial_.Check(graph, random_.Pick({CheckMode::kOff, CheckMode::kReport})));
    EXPECT_EQ(trial_.outcome().quick_returns.size(), graph.spec().nodes.size());
    EXPECT_EQ(Elements(trial_.output("iamax")), Numbers(std::max<int64_t>(x.count, 0)));

    Graph strict;
    strict.Scal(x, kNan);
    strict.Output("asum", strict.Asum(x));
    ASSERT_OK(trial_.Check(strict, CheckMode::kFail));
    EXPECT_OK(trial_.outcome().status);

    Graph nrm2;
    nrm2.Output("nrm2", nrm2.Nrm2(x));
    const bool refused = x.n < 0 || x.count < 0 || x.inc <= 0;
    EXPECT_OK(refused ? trial_.CheckRefusal(nrm2, Error::kInvalidValue) : trial_.Check(nrm2));
  }
}

TEST_P(Degenerate, TwoOperandsReturnQuickly) {
  for (const Piece& x : {Far(0, 1, 3), Far(2, 1, 0), Far(-1, -1, 3), Far(2, 0, -1)}) {
    Piece y = x;
    y.buffer = y_.buffer;
    Graph graph;
    graph.Axpy(kNan, x, y);
    graph.Copy(x, y);
    graph.Output("dot", graph.Dot(x, y));
    ASSERT_OK(trial_.Check(graph, random_.Pick(kCheckModes)));
    EXPECT_EQ(trial_.outcome().quick_returns.size(), 3);
  }
}

TEST_P(Degenerate, EmptyPiecesKeepTheirPlaceInAList) {
  const Batch x = {Far(0, 1, 2), {x_.buffer, 0, 2}, Far(2, 1, 0), {x_.buffer, 2, 2}, Far(0, 1, 1)};
  Graph graph;
  graph.Scal(x, graph.Load(trial_.Add(DType::kF32, {9, 9, 2, 3, 9})));
  OutputAllReductions(graph, x, type_);
  ASSERT_OK(trial_.Check(graph));
  EXPECT_EQ(Elements(trial_.output("nrm2")), (Numbers{0, 0, 10, 39, 0}));
}

TEST_P(Degenerate, QuickReturnOverwritesItsDestinationWithZeros) {
  const Piece positions = trial_.Add(HostArray(DType::kI64, 3));
  Graph graph;
  graph.Store("iamax", graph.Iamax(Far(0, 1, 3)), {positions.buffer});
  ASSERT_OK(trial_.Check(graph));
  EXPECT_EQ(Elements(trial_.array(positions.buffer)), Numbers(3));
}

TEST_P(Degenerate, UnknownBufferIsStillRefused) {
  Graph graph;
  graph.Scal(x_, 2.0);
  graph.Scal(Piece{.buffer = 0, .n = 0}, 2.0);
  EXPECT_OK(trial_.CheckRefusal(graph, Error::kInvalidPointer));
}

BLASD_FOR_EACH_TYPE(Degenerate);

TEST(Lists, TenThousandTensorsOfMixedTypes) {
  Random random(1);
  const int64_t tensors = IsLight() ? 300 : 10000;
  constexpr int64_t kSpacing = 50;
  Trial trial(TestClient());
  std::vector<BufferId> arenas;
  arenas.reserve(kElementTypes.size());
  for (const DType type : kElementTypes) {
    arenas.push_back(trial.Add(type, {.n = tensors * kSpacing}, Data::kSparse, random).buffer);
  }
  Batch x;
  for (int64_t k = 0; k < tensors; ++k) {
    x.push_back({random.Pick(arenas), k * kSpacing, random.Between(0, kSpacing)});
  }
  Graph graph;
  const absl::StatusOr<Clipped> clipped = Clip(graph, x, 1);
  ASSERT_OK(clipped.status());
  graph.Output("norms", clipped->norms);
  graph.Output("global_norm", clipped->global_norm);
  OutputAllReductions(graph, x, DType::kC128);
  EXPECT_OK(trial.Check(graph));
}

}  // namespace
}  // namespace blasd::conformance
