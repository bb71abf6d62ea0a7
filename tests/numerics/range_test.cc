// Numbers at the ends of f64's range, and integers at the end of what it holds exactly.
#include <cmath>
#include <cstdint>
#include <vector>

#include "blasd/limits.h"
#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

// The norm, the factor and the product each round once.
void ExpectCloseElements(const Buffer& buffer, const std::vector<double>& wanted) {
  std::vector<double> got(wanted.size());
  ASSERT_OK(buffer.Read(0, std::as_writable_bytes(std::span(got))));
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_LE(std::fabs(got[i] - wanted[i]), 3 * Ulp(DType::kF64, wanted[i]))
        << "element " << i << " is " << got[i] << ", not " << wanted[i];
  }
}

TEST(ExtendedRange, ClipsByAFactorThatUnderflows) {
  for (const auto& [unit, limit] : {std::pair{1e300, 1e-30}, {1e307, 1e-15}, {1e307, 1e-300}}) {
    const Buffer x = TestClient().Upload(std::vector{3 * unit, 4 * unit}).value();
    Graph graph;
    graph.Output("norm", Clip(graph, {x.All()}, limit).value().global_norm);
    ASSERT_OK(TestClient().Run(graph.spec()).status);
    ExpectCloseElements(x, {0.6 * limit, 0.8 * limit});
  }
}

// Each vector is 3 and 4 times a unit, and then zeros.
TEST(ExtendedRange, NormalizesVectorsWhoseNormOverflowsOrIsSubnormal) {
  const std::vector<double> units = {0x1.cp1021, 5e-324, 1, 0x1p-1030, 0x1p1021, 0};
  for (const DType type : {DType::kF64, DType::kC128}) {
    const int64_t parts = IsComplex(type) ? 2 : 1;
    for (const auto& [n, count] :
         {std::pair<int64_t, int64_t>{2, 6}, {3, 48}, {5000, 6}, {40000, 2}}) {
      for (const bool columns : {false, true}) {
        std::vector<double> elements(n * count * parts);
        std::vector<double> wanted(elements.size());
        const int64_t inc = columns ? count : 1;
        for (int64_t item = 0; item < count; ++item) {
          const double unit = units[item % units.size()];
          const int64_t first = (columns ? item : item * n) * parts;
          const int64_t last = first + (n - 1) * inc * parts + parts - 1;
          elements[first] = 3 * unit;
          elements[last] = -4 * unit;
          wanted[first] = unit == 0 ? 0 : 0.6;
          wanted[last] = unit == 0 ? 0 : -0.8;
        }
        const Buffer x = TestClient().Upload(type, std::as_bytes(std::span(elements))).value();
        Graph graph;
        graph.Output("left", Normalize(graph, {columns ? x.Columns(count) : x.Rows(n)}).left_alone);
        EXPECT_EQ(TestClient().Run(graph.spec()).Integers("left").value(), std::vector{count / 6});
        ExpectCloseElements(x, wanted);
      }
    }
  }
}

TEST(ExtendedRange, LeavesOtherUsersOfANormItsNearestF64) {
  const Buffer x = TestClient().Upload(std::vector{3e-320, 4e-320, 1.5e308, 1.5e308}).value();
  const Buffer narrow = TestClient().Upload(std::vector<float>{0, 8}).value();
  Graph graph;
  const Value norms = Normalize(graph, {x.Rows(2), narrow.All()}).norms;
  graph.Output("norms", norms);
  graph.Output("least", graph.Amin(norms));
  graph.Output("doubled", norms * 2.0);
  const Outcome outcome = TestClient().Run(graph.spec());
  EXPECT_EQ(outcome.Reals("norms").value(), (std::vector{5e-320, kInf, 8.0}));
  EXPECT_EQ(outcome.Reals("least").value(), std::vector{5e-320});
  EXPECT_EQ(outcome.Reals("doubled").value(), (std::vector{1e-319, kInf, 16.0}));
  ExpectCloseElements(x, {0.6, 0.8, std::sqrt(0.5), std::sqrt(0.5)});
  EXPECT_EQ(narrow.Download<float>().value(), (std::vector<float>{0, 1}));
}

TEST(ExtendedRange, KeepsTheZerosOfNarrowerElementsInTheSameBatch) {
  const Buffer wide = TestClient().Upload(std::vector{5e-324}).value();
  const Buffer narrow = TestClient().Upload(std::vector<float>{0, 0}).value();
  const Batch both = {wide.All(), narrow.All()};
  Graph graph;
  graph.Scal(both, graph.DivideOr(1.0, graph.Merge(graph.Nrm2(both)), 1.0));
  ASSERT_OK(TestClient().Run(graph.spec()).status);
  ExpectCloseElements(wide, {1});
  EXPECT_EQ(narrow.Download<float>().value(), (std::vector<float>{0, 0}));
}

TEST(LoadedIntegers, AreExact) {
  const Buffer narrow = TestClient().Upload(std::vector<int32_t>{16777217}).value();
  const Buffer wide = TestClient().Upload(std::vector{-kMaxExactInteger, kMaxExactInteger}).value();
  Graph graph;
  graph.Output("narrow", graph.Load(narrow.All()));
  graph.Output("wide", graph.Load(wide.All()));
  const Outcome outcome = TestClient().Run(graph.spec());
  EXPECT_EQ(outcome.Reals("narrow").value(), std::vector{16777217.0});
  EXPECT_EQ(outcome.Reals("wide").value(), (std::vector{-0x1p53, 0x1p53}));
}

TEST(LoadedIntegers, AreRefusedPastTwoToThe53BeforeAnythingIsWritten) {
  const Buffer x = TestClient().Upload(std::vector<float>{1, 2}).value();
  for (const int64_t integer : {kMaxExactInteger + 1, -kMaxExactInteger - 1, INT64_MIN}) {
    for (const CheckMode check : kCheckModes) {
      const Buffer integers = TestClient().Upload(std::vector{kMaxExactInteger, integer}).value();
      Graph graph;
      graph.Scal(x.All(), 2.0);
      graph.Output("position", graph.Iamax(graph.Load(integers.All())));
      const absl::Status status = TestClient().Run(graph.spec(), {.check = check}).status;
      EXPECT_EQ(ErrorOf(status), Error::kInvalidValue) << status;
      EXPECT_EQ(FieldOf(status), "nodes[1].x");
      EXPECT_EQ(x.Download<float>().value(), (std::vector<float>{1, 2}));
    }
  }
}

TEST(LoadedIntegers, DoNotMakeANanStopLaterWrites) {
  const Buffer x = TestClient().Upload(std::vector{kNan, 2.0}).value();
  const Buffer three = TestClient().Upload(std::vector<int64_t>{3}).value();
  Graph graph;
  graph.Output("nans", graph.Check(x.All()).nan);
  graph.Scal(Piece{.buffer = x.id(), .offset = 1, .n = 1}, graph.Load(three.All()));
  graph.Scal(x.All(), 2.0);
  ASSERT_OK(TestClient().Run(graph.spec(), {.check = CheckMode::kReport}).status);
  EXPECT_EQ(x.Download<double>().value().back(), 12);
}

TEST(StoredOutputs, AreRefusedWhereALaterNodeWouldSeeTheOldContent) {
  const Buffer x = TestClient().Upload(std::vector<double>{3, 4, 7}).value();
  const auto store_then_load = [&](int64_t offset) {
    Graph graph;
    graph.Store("norm", graph.Nrm2(Piece{.buffer = x.id(), .n = 2}), {x.id(), /*offset=*/1});
    graph.Output("loaded",
                 graph.Load({.buffer = x.id(), .offset = offset, .n = 2, .inc = 2 - offset}));
    return TestClient().Run(graph.spec());
  };
  EXPECT_EQ(FieldOf(store_then_load(1).status), "outputs[0].destination");
  // The elements on both sides of the destination are not in its way.
  EXPECT_EQ(store_then_load(0).Reals("loaded").value(), (std::vector<double>{3, 7}));
  EXPECT_EQ(x.Download<double>().value(), (std::vector<double>{3, 5, 7}));
}

}  // namespace
}  // namespace blasd::conformance
