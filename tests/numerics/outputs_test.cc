// How results come back, and that they come back the same each time.
#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

using Outputs = EachType;

TEST_P(Outputs, ReplyAndBufferGetTheSameBits) {
  const DType complex = IsWide(type_) ? DType::kC128 : DType::kC64;
  for (const int64_t n : {1, 33, 2000, 70000}) {
    const int64_t count = n < 100 ? 70 : 2;
    Trial trial(TestClient());
    const Piece x = trial.Add(type_, AnyLayout(n, count, random_), Data::kUniform, random_);
    Graph graph;
    const std::vector<std::pair<Value, DType>> results = {
        {graph.Nrm2(x), DType::kF32},  {graph.Nrm2(x), DType::kF64},
        {graph.Amax(x), DType::kF32},  {graph.Iamax(x), DType::kI32},
        {graph.Iamin(x), DType::kI64}, {graph.Dot(x, x), IsComplex(type_) ? complex : DType::kF64}};
    std::vector<Destination> places;
    for (const auto& [value, type] : results) {
      const std::string name = absl::StrCat(places.size());
      const BufferId buffer = trial.Add(HostArray(type, 3 * count + 3)).buffer;
      places.push_back({buffer, random_.Between(0, 3), random_.Between(1, 3)});
      graph.Output(name, value, type);
      graph.Store("stored" + name, value, places.back());
    }
    ASSERT_OK(trial.Check(graph));
    for (size_t k = 0; k < places.size(); ++k) {
      const HostArray reply = trial.output(absl::StrCat(k));
      const HostArray& stored = trial.array(places[k].buffer);
      for (int64_t b = 0; b < count; ++b) {
        const int64_t at = places[k].offset + b * places[k].stride;
        ASSERT_TRUE(std::ranges::equal(reply.bytes(b), stored.bytes(at))) << n << " " << k;
      }
    }
  }
}

TEST_P(Outputs, AreRoundedOnceFromF64) {
  Trial trial(TestClient());
  const Piece x = trial.Add(type_, {.n = 7, .count = 500}, Data::kUniform, random_);
  Graph graph;
  const Value norms = graph.Nrm2(x);
  graph.Output("wide", norms, DType::kF64);
  graph.Output("narrow", norms, DType::kF32);
  ASSERT_OK(trial.Check(graph));
  EXPECT_EQ(Elements(trial.output("narrow")),
            Elements(HostArray(DType::kF32, Elements(trial.output("wide")))));
}

TEST_P(Outputs, ResultOfOneJobIsTheAlphaOfTheNext) {
  Trial trial(TestClient());
  const Piece x = {.buffer = trial.Add(type_, {3, 4, 5, 12}).buffer, .n = 2, .count = 2};
  const Piece norms = trial.Add(HostArray(WorkingType(type_), 2));
  Graph measure;
  measure.Store("norms", measure.Nrm2(x), {norms.buffer});
  ASSERT_OK(trial.Check(measure));
  Graph scale;
  scale.Scal(x, scale.Load(norms));
  ASSERT_OK(trial.Check(scale));
  EXPECT_EQ(Elements(trial.array(x.buffer)), (Numbers{15, 20, 65, 156}));
}

// A kernel that read alpha as it went would see its own writes.
TEST_P(Outputs, AlphaMayLieInsideWhatItScales) {
  for (const int64_t n : {4, 5000, 100000}) {
    Trial trial(TestClient());
    const Piece x = trial.Add(type_, Numbers(n, 3));
    Graph graph;
    graph.Scal(x, graph.Load({x.buffer, 1, 1}));
    ASSERT_OK(trial.Check(graph));
    EXPECT_EQ(trial.array(x.buffer).Get(n - 1), 9.0);
  }
}

TEST_P(Outputs, RepeatsBesideOtherJobsGiveTheSameBits) {
  const int64_t long_n = IsLight() ? 20000 : 150001;
  Trial trial(TestClient());
  const Batch x = {trial.Add(type_, {.offset = 1, .n = long_n}, Data::kUniform, random_),
                   trial.Add(type_, {.n = 301, .count = 20}, Data::kWide, random_),
                   trial.Add(type_, {0, 0, 700, 9, 1, 9}, Data::kUniform, random_)};
  const auto build = [&x](Graph& graph) {
    const Value norms = graph.Nrm2(x);
    graph.Output("norms", norms, DType::kF64);
    graph.Output("global", graph.Nrm2(norms), DType::kF64);
    graph.Output("merged", graph.Merge(norms), DType::kF64);
    graph.Output("asum", graph.Asum(x), DType::kF64);
    graph.Output("sum", graph.Sum(x.front()));
    graph.Output("dot", graph.Dot(x.front(), x.front()));
  };
  Graph graph;
  build(graph);
  ASSERT_OK(trial.Check(graph));

  const absl::StatusOr<Buffer> other = TestClient().Zeros(DType::kF32, 2 * long_n);
  ASSERT_OK(other.status());
  const std::jthread neighbour([&other, long_n](const std::stop_token& stop) {
    for (Random random(1); !stop.stop_requested();) {
      Graph noise;
      Normalize(noise, {Piece{.buffer = other->id(), .n = random.Between(1, long_n), .count = 2}});
      EXPECT_OK(TestClient().Run(noise.spec()).status);
    }
  });
  JobStream stream = TestClient().OpenStream();
  std::vector<std::future<Outcome>> repeats(IsLight() ? 3 : 100);
  for (auto& repeat : repeats) repeat = stream.Submit(graph.spec(), {CheckMode::kReport});
  for (auto& repeat : repeats) {
    const Outcome outcome = repeat.get();
    ASSERT_OK(outcome.status);
    ASSERT_TRUE(std::ranges::equal(outcome.outputs, trial.outcome().outputs, {}, &Output::data,
                                   &Output::data));
    ASSERT_EQ(outcome.report, trial.outcome().report);
  }
}

BLASD_FOR_EACH_TYPE(Outputs);

TEST(Destinations, AreWrittenAfterTheLastNode) {
  for (const int64_t n : {2, 3000, 100000}) {
    Trial trial(TestClient());
    const Piece all = trial.Add(DType::kF32, Numbers(3 * n, 1));
    const Piece rows = {.buffer = all.buffer, .n = n, .count = 3};
    Graph graph;
    const Value sums = graph.Asum(rows);
    graph.Scal(rows, 2.0);
    graph.Output("total", graph.Asum(all));
    // Each sum lands on the last element of its row, which the two nodes after it have used.
    graph.Store("sums", sums, {all.buffer, n - 1, n});
    ASSERT_OK(trial.Check(graph));
    EXPECT_EQ(trial.array(all.buffer).Get(n - 1), static_cast<double>(n));
    EXPECT_EQ(Elements(trial.output("total")), Numbers{6.0 * static_cast<double>(n)});
  }
}

TEST(Destinations, MayNotOverlapEachOtherOrLeaveTheirBuffer) {
  Trial trial(TestClient());
  const Piece x = {.buffer = trial.Add(DType::kF32, {1, 2, 3, 4}).buffer, .n = 2, .count = 2};
  const BufferId results = trial.Add(HostArray(DType::kF32, 4)).buffer;
  const auto check = [&](Destination second, std::optional<Error> error) {
    Graph graph;
    graph.Store("first", graph.Asum(x), {results, 0, 2});
    graph.Store("second", graph.Amax(x), second);
    return error ? trial.CheckRefusal(graph, *error) : trial.Check(graph);
  };
  EXPECT_OK(check({results, 1, 1}, Error::kInvalidValue));
  EXPECT_OK(check({results, 1, 0}, Error::kInvalidValue));
  EXPECT_OK(check({results, 3, 1}, Error::kInvalidSize));
  EXPECT_OK(check({results, 1, 2}, std::nullopt));
}

}  // namespace
}  // namespace blasd::conformance
