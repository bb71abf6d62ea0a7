// Rounding, ties, zeros, NaN and Inf: the answers that must be right to the bit.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

HostArray EveryBitPattern(DType type) {
  std::vector<uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  HostArray array(type, std::ssize(bits));
  std::memcpy(array.bytes().data(), bits.data(), array.bytes().size());
  return array;
}

TEST(SixteenBits, EveryNumberIsScaledAndClassified) {
  // Halves make ties, and the last two are applied in f64.
  std::vector<double> alphas = {1.5, -0.5, 1.0 / 3, 1 + 0x1p-11, 1 + 0x1p-8, 0x1p-20, 3e-39, 5e38};
  if (IsLight()) alphas.resize(1);
  for (const DType type : {DType::kF16, DType::kBf16}) {
    for (const double alpha : alphas) {
      Trial trial(TestClient());
      Graph graph;
      graph.Scal(trial.Add(EveryBitPattern(type)), alpha);
      EXPECT_OK(trial.Check(graph));
    }
  }
}

TEST(SixteenBits, EveryNumberIsItsOwnNorm) {
  for (const DType type : {DType::kF16, DType::kBf16}) {
    Trial trial(TestClient());
    const Piece all = trial.Add(EveryBitPattern(type));
    const int64_t stride = IsLight() ? 61 : 1;
    Graph graph;
    OutputAllReductions(
        graph, Piece{.buffer = all.buffer, .n = 1, .stride = stride, .count = all.n / stride},
        type);
    EXPECT_OK(trial.Check(graph));
  }
}

class SpecialValues : public EachType {
 protected:
  double Largest() const {
    const Format format = FormatOf(type_);
    return std::ldexp(2 - std::ldexp(2, -format.digits), format.max_exponent);
  }

  // On complex types, every pair of them.
  Numbers Corners() const {
    const auto least = static_cast<double>(Ulp(type_, 0));
    const double normal = std::ldexp(1, FormatOf(type_).min_exponent);
    const std::vector<double> parts = {0.0,  -0.0,      least, least - normal, normal, 1,
                                       -2.5, Largest(), kInf,  -kInf,          kNan};
    Numbers corners;
    for (const double real : parts) {
      for (const double imag : IsComplex(type_) ? parts : std::vector{0.0}) {
        corners.emplace_back(real, imag);
      }
    }
    return corners;
  }
};

TEST_P(SpecialValues, EveryOrderedPairIsReduced) {
  const Numbers corners = Corners();
  Numbers pairs;
  for (const Number first : corners) {
    for (const Number second : corners) {
      if (!IsLight() || random_.OneIn(std::ssize(corners) / 10)) {
        pairs.insert(pairs.end(), {first, second});
      }
    }
  }
  Trial trial(TestClient());
  const Piece all = trial.Add(type_, pairs);
  Graph graph;
  OutputAllReductions(graph, Piece{.buffer = all.buffer, .n = 2, .count = all.n / 2}, type_);
  EXPECT_OK(trial.Check(graph));
}

TEST_P(SpecialValues, RealAlphaMultipliesEachPartOnce) {
  for (const double alpha : {0.0, -0.0, -1.0, 0.5, 2.0, 0.1, 1e-40, 1e40, 5e-324, kInf, kNan}) {
    Trial trial(TestClient());
    Graph graph;
    graph.Scal(trial.Add(type_, Corners()), alpha);
    EXPECT_OK(trial.Check(graph));
  }
}

TEST_P(SpecialValues, AxpyRoundsOnce) {
  const Numbers x = Elements(HostArray(type_, Sample(Data::kUniform, type_, 500, random_)));
  const double alpha = Round(WorkingType(type_), 0.7);
  // What is left is the product's rounding error, which a separate multiplication would lose.
  Numbers y = x;
  for (Number& element : y) element *= -alpha;
  Trial trial(TestClient());
  const Piece target = trial.Add(type_, y);
  Graph graph;
  graph.Axpy(alpha, trial.Add(type_, x), target);
  EXPECT_OK(trial.Check(graph));
  EXPECT_NE(Elements(trial.array(target.buffer)), Numbers(x.size()));
}

TEST_P(SpecialValues, IdentitiesAndCopiesKeepEveryBit) {
  for (const int64_t n : {5, 300, 20000}) {
    Trial trial(TestClient());
    const Piece signalling = trial.Add(HostArray(type_, n));
    const Piece y = trial.Add(type_, Piece{.n = n}, Data::kNonfinite, random_);
    const Piece one = trial.Add(DType::kF32, {1});
    Graph graph;
    graph.Scal(signalling, 1.0);
    graph.Scal(signalling, graph.Load(one));
    graph.Axpy(0.0, signalling, y);
    graph.Axpy(graph.Load(one) - 1.0, y, signalling);
    if (IsComplex(type_)) {
      graph.Scal(y, Number(1, 0));
      graph.Axpy(Number(0, 0), signalling, y);
    }
    EXPECT_OK(trial.Check(graph));

    Graph copy;
    copy.Copy(signalling, y);
    EXPECT_OK(trial.Check(copy));
  }
}

TEST_P(SpecialValues, AlphaOfOneSparesItsItemAmongOthers) {
  for (const int64_t n : {1, 3, 40, 3000}) {
    for (int round = 0; round < 4; ++round) {
      Trial trial(TestClient());
      const Piece x = trial.Add(type_, AnyLayout(n, 6, random_), Data::kSparse, random_);
      Graph fill;
      fill.Copy(Piece{.buffer = trial.Add(HostArray(type_, 6 * n)).buffer, .n = n, .count = 6}, x);
      ASSERT_OK(trial.Check(fill));
      Graph graph;
      graph.Scal(x, graph.Load(trial.Add(DType::kF64, {1, 2, 1, 1, 0, 1})));
      EXPECT_OK(trial.Check(graph));
    }
  }
}

// Item b has its first extreme or NaN at position b, and an equal one at every later position.
TEST_P(SpecialValues, FirstOfEqualsWinsAtEveryPosition) {
  for (const int64_t n : {int64_t{9}, int64_t{70}, int64_t{IsLight() ? 130 : 1100}}) {
    for (const double later : {-3.0, 1.0, kInf, kNan}) {
      Numbers ramp(2 * n - 1, later);
      std::fill_n(ramp.begin(), n - 1, 2);
      Trial trial(TestClient());
      const Piece x = {trial.Add(type_, ramp).buffer, n - 1, n, 1, -1, n};
      Graph graph;
      OutputAllReductions(graph, x, type_);
      ASSERT_OK(trial.Check(graph));
      Numbers positions(n);
      std::iota(positions.begin(), positions.end(), 1.0);
      EXPECT_EQ(Elements(trial.output(later == 1 ? "iamin" : "iamax")), positions);
      if (IsComplex(type_)) continue;
      std::iota(positions.begin(), positions.end(), 0.0);
      EXPECT_EQ(Elements(trial.output(later < 2 ? "argmin_value" : "argmax_value")), positions);
    }
  }
}

// One item spans several blocks, whose states a second launch merges.
TEST_P(SpecialValues, NanBeatsInfAndInfBeatsOverflowAcrossBlocks) {
  const int64_t n = (IsLight() ? 1 << 18 : 1 << 20) / SizeOf(type_) + 3;
  const std::vector<Numbers> triples = {
      {Number(Largest(), Largest() / 2), Number(Largest(), Largest()),
       Number(Largest(), Largest())},
      {Number(Largest(), Largest()), -kInf, kInf},
      {kInf, kNan, kNan},
      {kNan, kInf, Number(kInf, kNan)}};
  for (const Numbers& triple : triples) {
    Numbers x(n, 1);
    x[1] = triple[0];
    x[n / 2] = triple[1];
    x[n - 1] = triple[2];
    Trial trial(TestClient());
    Graph graph;
    OutputAllReductions(graph, trial.Add(type_, x), type_);
    EXPECT_OK(trial.Check(graph));
  }
}

BLASD_FOR_EACH_TYPE(SpecialValues);

// Written out, since the reference and the daemon take each operation's row from the same table.
TEST(Reductions, EachGivesItsOwnKnownAnswer) {
  struct Known {
    Op op;
    double of_numbers;
    double of_nothing;
  };
  static constexpr auto kKnown = std::to_array<Known>({
      {Op::kNrm2, 13, 0},
      {Op::kAsum, 27, 0},
      {Op::kSum, -3, 0},
      {Op::kDot, 169, 0},
      {Op::kDotc, 169, 0},
      {Op::kIamax, 2, 0},
      {Op::kIamin, 6, 0},
      {Op::kAmax, 9, 0},
      {Op::kAmin, 0, 0},
      {Op::kArgmaxMagnitude, 1, -1},
      {Op::kArgminMagnitude, 5, -1},
      {Op::kMaxValue, 6, -kInf},
      {Op::kMinValue, -9, kInf},
      {Op::kArgmaxValue, 2, -1},
      {Op::kArgminValue, 1, -1},
      {Op::kCountNan, 0, 0},
      {Op::kCountInf, 0, 0},
      {Op::kCountZero, 1, 0},
      {Op::kCountSubnormal, 0, 0},
      {Op::kFirstNonfinite, -1, -1},
  });
  static_assert(std::ssize(kKnown) == std::ranges::count(kOps, OpKind::kReduction, &OpInfo::kind));
  Trial trial(TestClient());
  const Piece x = trial.Add(DType::kF32, {1, -9, 6, -1, -5, 0, 5});
  const Batch both = {x, {.buffer = x.buffer, .n = 0}};
  for (const Known& known : kKnown) {
    Graph graph;
    graph.Output("result", known.op == Op::kDot    ? graph.Dot(both, both)
                           : known.op == Op::kDotc ? graph.Dotc(both, both)
                                                   : ApplyReduction(graph, known.op, both));
    EXPECT_OK(trial.Check(graph));
    EXPECT_EQ(Elements(trial.output("result")), (Numbers{known.of_numbers, known.of_nothing}))
        << Name(known.op);
  }
}

TEST(SignedExtremes, TakeBothZerosAsEqualAndGiveThePositiveOne) {
  for (const DType type : kElementTypes) {
    Trial trial(TestClient());
    const BufferId zeros = trial.Add(type, {-0.0, 0.0, 0.0, -0.0, -0.0, -0.0}).buffer;
    const Piece x = {.buffer = zeros, .n = 2, .count = 3};
    for (const Op op : {Op::kMaxValue, Op::kMinValue, Op::kArgmaxValue, Op::kArgminValue}) {
      Graph graph;
      graph.Output("result", ApplyReduction(graph, op, x));
      ASSERT_OK(IsComplex(type) ? trial.CheckRefusal(graph, Error::kInvalidValue)
                                : trial.Check(graph));
      for (const Number result : Elements(trial.output("result"))) {
        EXPECT_TRUE(result == 0.0 && !std::signbit(result.real())) << Name(op) << " " << Name(type);
      }
    }
  }
}

TEST(ComplexAlpha, OutsideTheRangeOfF32IsAppliedInF64) {
  Random random(1);
  for (const double scale : {1e-44, 1e-60, 1e45}) {
    Numbers x = Sample(Data::kUniform, DType::kC64, 300, random);
    for (Number& element : x) element *= scale < 1 ? 1e37 : 1e-20;
    Trial trial(TestClient());
    Graph graph;
    graph.Scal(trial.Add(DType::kC64, x), Number(0.3, -0.7) * scale);
    EXPECT_OK(trial.Check(graph));
  }
}

TEST(ComplexMagnitude, TiesAreJudgedInTheWorkingPrecision) {
  for (const DType type : {DType::kC64, DType::kC128}) {
    Trial trial(TestClient());
    const auto lost = static_cast<double>(Ulp(type, 1) / 4);
    Graph graph;
    graph.Output("iamax", graph.Iamax(trial.Add(type, {1, {1, lost}})));
    graph.Output("iamin", graph.Iamin(trial.Add(type, {{1, lost}, 1})));
    ASSERT_OK(trial.Check(graph));
    EXPECT_EQ(Elements(trial.output("iamax")), Numbers{1});
    EXPECT_EQ(Elements(trial.output("iamin")), Numbers{1});
  }
}

}  // namespace
}  // namespace blasd::conformance
