// Reproducible graphs give the same bits for the same elements, and MPFR holds their accuracy.
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "blasd/recipes.h"
#include "conformance/known_bits.h"
#include "gmock/gmock.h"
#include "tests/numerics/fixtures.h"
#include "tests/numerics/precise.h"

namespace blasd::conformance {
namespace {

constexpr std::array kSumOps = {Op::kNrm2, Op::kAsum, Op::kSum, Op::kDot, Op::kDotc};

// The result of each of kSumOps, in f64.
using Sums = std::array<Number, kSumOps.size()>;

// Two are equal only if all their bits are.
std::string BitsOf(std::span<const Number> numbers) {
  std::string text;
  for (const Number z : numbers) absl::StrAppendFormat(&text, "(%a %a) ", z.real(), z.imag());
  return text;
}

// Checks one part of a result against the documented bound: an ulp for a sum of magnitudes or its
// root, and for any other sum an ulp, plus 2^-95 of the largest term for each term.
void ExpectAccuratePart(Op op, bool imaginary, double got, const Numbers& x, const Numbers& y) {
  Precise exact(Precise::kExactBits);
  long double largest = 0;
  int64_t terms = 0;
  const auto add = [&](double a, double b) {
    exact.AddProduct(a, b);
    largest = std::max(largest, std::abs(static_cast<long double>(a) * b));
    terms += a != 0 && b != 0 ? 1 : 0;
  };
  for (size_t i = 0; i < x.size(); ++i) {
    const Number a = op == Op::kDotc ? std::conj(x[i]) : x[i];
    Number b = IsPaired(op) ? y[i] : 1;
    if (op == Op::kNrm2) b = std::conj(a);
    if (op == Op::kAsum) b = {std::copysign(1, a.real()), -std::copysign(1, a.imag())};
    add(a.real(), imaginary ? b.imag() : b.real());
    add(a.imag(), imaginary ? b.real() : -b.imag());
  }
  if (op == Op::kNrm2) exact.TakeRoot();
  if (got == Round(DType::kF64, exact.value())) return;
  const bool cancels = op != Op::kNrm2 && op != Op::kAsum;
  EXPECT_LE(std::abs(got - exact.value()),
            Ulp(DType::kF64, exact.value()) + (cancels ? std::ldexp(largest * terms, -95) : 0))
      << Name(op) << " of " << x.size() << " elements is " << got << ", not " << exact.value();
}

void ExpectAccurate(const Sums& sums, const Numbers& x, const Numbers& y) {
  for (size_t k = 0; k < kSumOps.size(); ++k) {
    ExpectAccuratePart(kSumOps[k], false, sums[k].real(), x, y);
    if (InfoOf(kSumOps[k]).yields == Yields::kLikeInput) {
      ExpectAccuratePart(kSumOps[k], true, sums[k].imag(), x, y);
    }
  }
}

Value AddSum(Graph& graph, Op op, const Batch& x, const Batch& y) {
  return graph.Add(NodeSpec{.op = op, .x = x, .y = IsPaired(op) ? y : Batch{}});
}

class Reproducible : public EachType {
 protected:
  DType WideTypeOf(Op op) const {
    return IsComplex(type_) && InfoOf(op).yields == Yields::kLikeInput ? DType::kC128 : DType::kF64;
  }

  // Of one item or, with `merged`, of all as one vector.
  Sums SumsOf(Trial& trial, const Batch& x, const Batch& y, bool merged, int64_t item = 0) {
    Sums sums;
    // Alone, and fused with the others, they run in different kernels.
    const bool fused = random_.OneIn(2);
    for (const bool paired : {false, true}) {
      if (fused && paired) break;
      Graph graph;
      graph.set_reproducible(true);
      const auto is_in_job = [&](Op op) { return fused || IsPaired(op) == paired; };
      for (const Op op : kSumOps) {
        if (!is_in_job(op)) continue;
        const Value value = AddSum(graph, op, x, y);
        graph.Output(Name(op), merged ? graph.Merge(value) : value, WideTypeOf(op));
      }
      EXPECT_OK(trial.Run(graph, random_.OneIn(2) ? CheckMode::kOff : CheckMode::kReport));
      EXPECT_OK(trial.outcome().status);
      for (size_t k = 0; k < kSumOps.size() && trial.outcome().status.ok(); ++k) {
        if (is_in_job(kSumOps[k])) sums[k] = trial.output(Name(kSumOps[k])).Get(item);
      }
    }
    return sums;
  }

  Sums SumsOf(const Numbers& x, const Numbers& y, DType type) {
    Trial trial(TestClient());
    return SumsOf(trial, {trial.Add(type, x)}, {trial.Add(type, y)}, /*merged=*/false);
  }

  // Draws x_ and y_, as their type holds them.
  void Draw(int64_t n) {
    const auto draw = [&] {
      const Data data = random_.Pick({Data::kUniform, Data::kSparse, Data::kConstant, Data::kWide,
                                      Data::kWide, Data::kHuge, Data::kTiny});
      return Elements(HostArray(type_, Sample(data, type_, n, random_)));
    };
    x_ = draw();
    y_ = draw();
    if (!random_.OneIn(3)) return;
    // Most terms then cancel.
    for (int64_t i = 0; i < n * 2 / 5; ++i) {
      x_[n - 1 - i] = -x_[i];
      y_[n - 1 - i] = y_[i];
    }
  }

  void Shuffle() {
    for (int64_t i = std::ssize(x_) - 1; i > 0; --i) {
      const int64_t other = random_.Between(0, i);
      std::swap(x_[i], x_[other]);
      std::swap(y_[i], y_[other]);
    }
  }

  // Puts `elements` from `first` on in the items of `layout`, one after another.
  Piece Lay(Trial& trial, Piece layout, const Numbers& elements, int64_t first = 0) {
    layout = trial.Add(type_, layout, Data::kIntegers, random_);
    HostArray array = trial.array(layout.buffer);
    for (int64_t i = 0; i < layout.n * layout.count; ++i) {
      array.Set(IndexOf(layout, i), elements[first + i]);
    }
    layout.buffer = trial.Add(std::move(array)).buffer;
    return layout;
  }

  static int64_t IndexOf(const Piece& layout, int64_t element) {
    const int64_t stride = layout.stride.value_or(layout.n * layout.inc);
    return layout.offset + element / layout.n * stride + element % layout.n * layout.inc;
  }

  // Cuts x_ and y_ into the same items, in pieces of any layouts.
  std::pair<Batch, Batch> Cut(Trial& trial) {
    std::pair<Batch, Batch> cut;
    for (int64_t first = 0; first < std::ssize(x_);) {
      const int64_t left = std::ssize(x_) - first;
      const int64_t n = random_.Between(1, random_.OneIn(2) ? left : std::min<int64_t>(left, 70));
      const int64_t count = std::min<int64_t>(left / n, 300);
      cut.first.push_back(Lay(trial, AnyLayout(n, count, random_), x_, first));
      cut.second.push_back(Lay(trial, AnyLayout(n, count, random_), y_, first));
      first += n * count;
    }
    return cut;
  }

  int rounds() const { return IsLight() ? 5 : 40; }
  int64_t AnyLength() { return random_.Between(1, random_.Pick<int64_t>({9, 300, 3000, 20000})); }

  Numbers x_;
  Numbers y_;
};

TEST_P(Reproducible, AnItemHasTheBitsOfItsElementsAloneInAnyOrder) {
  for (const Piece& layout : EdgeLayouts(type_, Effort::kLight, random_)) {
    if (IsLight() && !random_.OneIn(3)) continue;
    SCOPED_TRACE(absl::StrCat("n=", layout.n, " inc=", layout.inc, " count=", layout.count));
    Draw(layout.n * layout.count);
    Trial trial(TestClient());
    const int64_t item = random_.Between(0, layout.count - 1);
    const Sums in_batch =
        SumsOf(trial, {Lay(trial, layout, x_)}, {Lay(trial, layout, y_)}, /*merged=*/false, item);
    for (Numbers* all : {&x_, &y_}) {
      *all = Numbers(all->begin() + item * layout.n, all->begin() + (item + 1) * layout.n);
    }
    Shuffle();
    ASSERT_EQ(BitsOf(in_batch), BitsOf(SumsOf(x_, y_, type_)));
  }
}

TEST_P(Reproducible, SumsAreAccurateAndDoNotDependOnTheCutOrTheType) {
  for (int round = 0; round < rounds(); ++round) {
    Draw(AnyLength());
    const Sums whole = SumsOf(x_, y_, type_);
    ExpectAccurate(whole, x_, y_);
    Shuffle();
    Trial trial(TestClient());
    const auto [x, y] = Cut(trial);
    ASSERT_EQ(BitsOf(SumsOf(trial, x, y, /*merged=*/true)), BitsOf(whole)) << "round " << round;
    ASSERT_EQ(BitsOf(SumsOf(x_, y_, WideTypeOf(Op::kSum))), BitsOf(whole)) << "round " << round;
  }
}

// A GPU's lane takes up to four tiles of this, and may take a tile's top bins from the earlier
// ones.
TEST_P(Reproducible, ALaterStretchMayBeFarLargerOrSmallerInEitherPart) {
  const int64_t n = (128 << 10) / SizeOf(type_) - 8;
  const int reach = type_ == DType::kF16 ? 14 : 110;
  for (int round = 0; round < rounds(); ++round) {
    const auto draw = [&] {
      const auto any_scale = [&] {
        return random_.OneIn(6) ? 0 : std::ldexp(1, random_.Between(-reach, reach));
      };
      Numbers numbers;
      for (Number scale; std::ssize(numbers) < n;) {
        if (random_.OneIn(n / 32)) scale = {any_scale(), IsComplex(type_) ? any_scale() : 0};
        numbers.emplace_back(scale.real() * random_.Uniform(), scale.imag() * random_.Uniform());
      }
      return Elements(HostArray(type_, numbers));
    };
    x_ = draw();
    y_ = draw();
    const std::string in_stretches = BitsOf(SumsOf(x_, y_, type_));
    Shuffle();
    ASSERT_EQ(in_stretches, BitsOf(SumsOf(x_, y_, WideTypeOf(Op::kSum)))) << "round " << round;
  }
}

// Both back ends leave out the lowest bin where a tile's smallest number cannot reach it.
TEST_P(Reproducible, TheLastDigitOfASmallTermCountsAtAnyDistanceFromTheLargest) {
  for (int exponent = 0; exponent > -64; exponent -= IsLight() ? 9 : 1) {
    for (const double rest : {0.0, 0.5}) {
      // All of its digits are ones.
      const double small = Round(type_, std::ldexp(2 - Ulp(type_, 1), exponent));
      const auto each_part = [&](double part) { return Number(part, IsComplex(type_) ? part : 0); };
      Numbers x = {each_part(1), each_part(-1), each_part(small), each_part(small)};
      Numbers y = {1, 1, small, small};
      // The rest cancels, and fills the tiles of a GPU's wave.
      for (double sign = 1; std::ssize(x) * SizeOf(type_) < 4096; sign = -sign) {
        x.push_back(each_part(sign * rest));
        y.emplace_back(rest);
      }
      ASSERT_EQ(BitsOf(SumsOf(x, y, type_)), BitsOf(SumsOf(x, y, WideTypeOf(Op::kSum))))
          << "2^" << exponent << " beside " << rest;
    }
  }
}

// A top bin that is too high leaves a row's own result as it is, but drops digits in a later merge.
TEST_P(Reproducible, ARowsPartialDoesNotDependOnTheRowsBesideIt) {
  constexpr int64_t kLength = 200;
  // Each starts a row of zeros. A term of a half is the least that belongs to the bin of 1.
  const std::vector<Numbers> starts = {{1, 3},       {1, -1}, {0.25, 0.125}, {0.25, -0.25}, {0.5},
                                       {-0.5, 0.25}, {0}};
  const Piece rows = {.n = kLength, .count = 32};
  x_.clear();
  for (int64_t row = 0; row < rows.count; ++row) {
    const Numbers& start = starts[row % starts.size()];
    x_.insert(x_.end(), start.begin(), start.end());
    x_.resize((row + 1) * kLength);
  }
  y_.assign(x_.size(), 1);
  for (const Op op : kSumOps) {
    const auto partials = [&](const Piece& layout) {
      Trial trial(TestClient());
      Graph graph;
      graph.set_reproducible(true);
      graph.OutputPartial("parts",
                          AddSum(graph, op, {Lay(trial, layout, x_)}, {Lay(trial, layout, y_)}));
      EXPECT_OK(trial.Run(graph));
      return trial.output("parts");
    };
    const HostArray of_rows = partials(rows);
    const HostArray of_columns =
        partials({.n = kLength, .inc = rows.count, .stride = 1, .count = rows.count});
    for (int64_t row = 0; row < rows.count; ++row) {
      ASSERT_TRUE(std::ranges::equal(of_rows.bytes(row), of_columns.bytes(row)))
          << Name(op) << " of row " << row;
    }
  }
}

TEST_P(Reproducible, StoredPartialsMergeToTheSameBitsInAnyOrder) {
  for (int round = 0; round < rounds(); ++round) {
    Draw(AnyLength());
    const Sums whole = SumsOf(x_, y_, type_);
    Trial trial(TestClient());
    const auto [x, y] = Cut(trial);
    const auto k = static_cast<size_t>(round) % kSumOps.size();
    Graph parts;
    parts.set_reproducible(true);
    parts.OutputPartial("parts", AddSum(parts, kSumOps[k], x, y));
    ASSERT_OK(trial.Run(parts));
    const HostArray given = trial.output("parts");
    ASSERT_EQ(given.type(), DType::kReproduciblePartial);

    // In reverse, and with an empty part.
    HostArray stored(given.type(), given.length() + 1);
    std::ranges::fill(stored.bytes(0), std::byte{0});
    for (int64_t i = 0; i < given.length(); ++i) {
      std::ranges::copy(given.bytes(i), stored.bytes(given.length() - i).begin());
    }
    Graph merge;
    merge.set_reproducible(true);
    merge.Output("total", merge.Merge(trial.Add(std::move(stored)), {kSumOps[k], type_}),
                 WideTypeOf(kSumOps[k]));
    ASSERT_OK(trial.Run(merge));
    ASSERT_EQ(BitsOf(Elements(trial.output("total"))), BitsOf({&whole[k], 1})) << "round " << round;
  }
}

TEST_P(Reproducible, NormalizeWritesTheSameBitsInAnyLayout) {
  for (int round = 0; round < rounds(); ++round) {
    const int64_t n = AnyLength();
    const int64_t count = random_.Between(1, std::min<int64_t>(40000 / n, 40));
    Draw(n * count);
    const auto normalized = [&](const Piece& layout) {
      Trial trial(TestClient());
      const Piece x = Lay(trial, layout, x_);
      Graph graph;
      graph.set_reproducible(true);
      Normalize(graph, {x});
      EXPECT_OK(trial.Run(graph));
      EXPECT_OK(trial.outcome().status);
      HostArray elements(type_, n * count);
      for (int64_t i = 0; i < n * count; ++i) {
        elements.Set(i, trial.array(x.buffer).Get(IndexOf(x, i)));
      }
      return elements;
    };
    const HostArray rows = normalized({.n = n, .count = count});
    const HostArray others = normalized(AnyLayout(n, count, random_));
    ASSERT_TRUE(std::ranges::equal(rows.bytes(), others.bytes())) << "round " << round;
  }
}

TEST_P(Reproducible, NanInfAndZeroFollowTheSameRulesInAnyOrder) {
  struct Case {
    std::vector<double> x;  // Among zeros with a minus sign. y is all ones, but for a first zero.
    std::array<double, 4> nrm2_asum_sum_dot;
  };
  const std::vector<Case> cases = {{{-0.0}, {0, 0, 0, 0}},
                                   {{0, 3, -4, 0}, {5, 7, -1, -1}},
                                   {{0, kInf, 2}, {kInf, kInf, kInf, kInf}},
                                   {{0, -kInf, 2, -kInf}, {kInf, kInf, -kInf, -kInf}},
                                   {{0, kInf, -kInf}, {kInf, kInf, kNan, kNan}},
                                   {{0, kInf, -kNan, 1}, {kNan, kNan, kNan, kNan}},
                                   {{kInf, 1}, {kInf, kInf, kInf, kNan}}};
  for (const Case& each : cases) {
    x_.assign(each.x.begin(), each.x.end());
    x_.resize(each.x.size() + AnyLength(), -0.0);
    y_.assign(x_.size(), 1);
    y_[0] = 0;
    Shuffle();
    Trial trial(TestClient());
    const auto [x, y] = Cut(trial);
    const Sums sums = SumsOf(trial, x, y, /*merged=*/true);
    for (size_t k = 0; k < each.nrm2_asum_sum_dot.size(); ++k) {
      EXPECT_EQ(absl::StrFormat("%a", sums[k].real()),
                absl::StrFormat("%a", each.nrm2_asum_sum_dot[k]))
          << Name(kSumOps[k]) << " of " << ::testing::PrintToString(each.x);
    }
  }
}

TEST_P(Reproducible, EverySimdTargetGivesTheSameBits) {
  const absl::Cleanup restore = [] { hwy::SetSupportedTargetsForTest(0); };
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (int round = 0; round < rounds() / 4; ++round) {
    Draw(AnyLength());
    const Sums whole = SumsOf(x_, y_, type_);
    for (const int64_t target : targets) {
      hwy::SetSupportedTargetsForTest(target);
      Trial trial(TestClient());
      const auto [x, y] = Cut(trial);
      ASSERT_EQ(BitsOf(SumsOf(trial, x, y, /*merged=*/true)), BitsOf(whole))
          << hwy::TargetName(target);
    }
  }
}

BLASD_FOR_EACH_TYPE(Reproducible);

TEST(ReproducibleSums, HoldWhatAPlainSumLosesAtBothEndsOfTheRange) {
  const auto sum = [](Op op, const Numbers& x, const Numbers& y = {}) {
    Trial trial(TestClient());
    Graph graph;
    graph.set_reproducible(true);
    graph.Output("sum", AddSum(graph, op, {trial.Add(DType::kF64, x)},
                               y.empty() ? Batch{} : Batch{trial.Add(DType::kF64, y)}));
    EXPECT_OK(trial.Run(graph));
    return trial.output("sum").Get(0).real();
  };
  EXPECT_EQ(sum(Op::kSum, {1e308, 1e308, -1e308}), 1e308);
  EXPECT_EQ(sum(Op::kSum, {0x1p90, 1, -0x1p90}), 1);
  EXPECT_EQ(sum(Op::kSum, {1e308, 1e308}), kInf);
  EXPECT_EQ(sum(Op::kDot, {0x1p600, 0x1p600, 0x1p600}, {0x1p450, -0x1p450, 0x1p400}), 0x1p1000);
  EXPECT_EQ(sum(Op::kDot, {1 + 0x1p-30, -1}, {1 - 0x1p-30, 1}), -0x1p-60);
  EXPECT_EQ(sum(Op::kDot, Numbers(16, 0x1p-539), Numbers(16, 0x1p-539)), 0x1p-1074);
  EXPECT_EQ(sum(Op::kNrm2, Numbers(16, 0x1p-1074)), 0x1p-1072);
}

// Each element's digit is the largest that a bin takes.
TEST(ReproducibleSums, CarryPastTheLow64BitsOfABin) {
  constexpr int64_t kCount = int64_t{1} << 18;
  for (const double element : {0x1p47 - 1, 1 - 0x1p47}) {
    Trial trial(TestClient());
    Graph graph;
    graph.set_reproducible(true);
    graph.Output("sum", graph.Sum(trial.Add(DType::kF64, Numbers(kCount, element))));
    ASSERT_OK(trial.Run(graph));
    EXPECT_EQ(trial.output("sum").Get(0), element * kCount);
  }
}

TEST(ReproducibleSums, RefuseTheOtherKindOfPartial) {
  for (const bool reproducible : {false, true}) {
    Trial trial(TestClient());
    const Piece x = trial.Add(DType::kF32, {3, 4});
    const Piece others = trial.Add(HostArray(PartialType(!reproducible), 1));
    Graph store;
    store.set_reproducible(reproducible);
    store.StorePartial("part", store.Nrm2(x), {others.buffer});
    Graph merge;
    merge.set_reproducible(reproducible);
    merge.Output("norm", merge.Merge(others, {Op::kNrm2, DType::kF32}));
    for (const Graph* graph : {&store, &merge}) {
      EXPECT_OK(trial.CheckRefusal(*graph, Error::kInvalidValue));
      EXPECT_THAT(std::string(trial.outcome().status.message()),
                  ::testing::HasSubstr(reproducible ? "is reproducible" : "is not reproducible"));
    }
  }
}

TEST(KnownBits, EveryCasePasses) {
  const std::vector<CaseResult> results = RunKnownBits(TestClient());
  EXPECT_EQ(results.size(), 72);
  for (const CaseResult& result : results) EXPECT_OK(result.verdict) << result.id;
}

TEST(KnownBits, AreAccurate) {
  for (const KnownBits& known : KnownBitsTable()) {
    const auto [x_array, y_array] = OperandsOf(known);
    const Numbers x = Elements(x_array);
    const Numbers y = Elements(y_array);
    ExpectAccuratePart(Op::kNrm2, false, known.nrm2, x, y);
    ExpectAccuratePart(Op::kAsum, false, known.asum, x, y);
    for (const auto& [op, sum] : {std::pair(Op::kSum, known.sum), {Op::kDot, known.dot}}) {
      ExpectAccuratePart(op, false, sum.real(), x, y);
      ExpectAccuratePart(op, true, sum.imag(), x, y);
    }
  }
}

}  // namespace
}  // namespace blasd::conformance
