// Vectors that are cut into parts, reduced to partials, and merged.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "blasd/limits.h"
#include "conformance/interpreter.h"
#include "conformance/reference.h"
#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

std::vector<Op> ReductionsFor(DType type) {
  std::vector<Op> ops = OpsOfKind(OpKind::kReduction);
  std::erase_if(ops, [&](Op op) { return InfoOf(op).reals_only && IsComplex(type); });
  return ops;
}

// The type that a reduction's result has by default.
DType ResultTypeOf(Op op, DType type) {
  if (YieldsInteger(op)) return DType::kI64;
  return InfoOf(op).yields == Yields::kLikeInput && IsComplex(type) ? type : WorkingType(type);
}

// Adds a node that Graph has no method for by its Op, and gives its index.
uint32_t AddReduction(GraphSpec& spec, Op op, const Batch& x, const Batch& y) {
  spec.nodes.push_back({.op = op, .x = x, .y = IsPaired(op) ? y : Batch{}});
  return static_cast<uint32_t>(spec.nodes.size() - 1);
}

Buffer UploadArray(const HostArray& array) {
  return TestClient().Upload(array.type(), array.bytes()).value();
}

class CutVectors : public EachType {
 protected:
  void Draw(Data data, int64_t n) {
    const HostArray x(type_, Sample(data, type_, n, random_));
    // The bound on dot holds where no product underflows, as none does with a small integer.
    const Data factors = data == Data::kUniform ? data : Data::kIntegers;
    const HostArray y(type_, Sample(factors, type_, n, random_));
    x_ = Elements(x);
    y_ = Elements(y);
    buffers_.clear();
    buffers_.push_back(UploadArray(x));
    buffers_.push_back(UploadArray(y));
    cuts_ = {0, n};
    for (int64_t more = random_.Between(0, 5); more > 0; --more) {
      cuts_.push_back(random_.Between(0, n));
    }
    std::ranges::sort(cuts_);
  }

  int64_t parts() const { return std::ssize(cuts_) - 1; }

  Piece Part(int operand, int64_t index) const {
    return {.buffer = buffers_[operand].id(),
            .offset = cuts_[index],
            .n = cuts_[index + 1] - cuts_[index]};
  }

  // Whether sum and dot are outside their bound, since some order of their terms passes f64's
  // range.
  bool MayOverflowOnTheWay() const {
    const long double most = 4 * Reduce(Op::kAsum, type_, x_).exact.real();
    return std::isfinite(most) && most > std::numeric_limits<double>::max();
  }

  // The outputs are in the order of `ops_`.
  void ExpectWholeAnswers(const Outcome& outcome, Data data) const {
    ASSERT_OK(outcome.status);
    for (size_t i = 0; i < ops_.size(); ++i) {
      const Op op = ops_[i];
      if (InfoOf(op).yields == Yields::kLikeInput && MayOverflowOnTheWay()) continue;
      const Output& output = outcome.outputs[i];
      ASSERT_EQ(output.type, ResultTypeOf(op, type_)) << Name(op);
      const Number got = ToArray(output).Get(0);
      const Estimate wanted = Reduce(op, type_, x_, y_);
      EXPECT_TRUE(wanted.Allows(output.type, got))
          << Name(op) << " of " << x_.size() << " elements of sample " << static_cast<int>(data)
          << " cut at " << ::testing::PrintToString(cuts_) << " is " << ToString(got) << ", not "
          << ToString(wanted.Rounded(output.type));
    }
  }

  template <typename Test>
  void ForEachDraw(Test test) {
    for (const Data data : {Data::kUniform, Data::kSparse, Data::kWide, Data::kHuge, Data::kTiny,
                            Data::kTies, Data::kNonfinite}) {
      for (int round = 0; round < (IsLight() ? 1 : 6); ++round) {
        Draw(data, random_.Between(1, random_.Pick<int64_t>({4, 300, IsLight() ? 2000 : 40000})));
        test(data);
      }
    }
  }

  const std::vector<Op> ops_ = ReductionsFor(type_);
  Numbers x_;
  Numbers y_;
  std::vector<Buffer> buffers_;
  std::vector<int64_t> cuts_;
};
BLASD_FOR_EACH_TYPE(CutVectors);

TEST_P(CutVectors, MergeWithinOneJob) {
  ForEachDraw([&](Data data) {
    Batch x;
    Batch y;
    for (int64_t part = 0; part < parts(); ++part) {
      x.push_back(Part(0, part));
      y.push_back(Part(1, part));
    }
    GraphSpec spec;
    for (const Op op : ops_) {
      const uint32_t node = AddReduction(spec, op, x, y);
      spec.nodes.push_back({.op = Op::kMerge, .operands = {NodeRef{node}}});
      spec.outputs.push_back({.name = Name(op), .node = node + 1});
    }
    ExpectWholeAnswers(TestClient().Run(spec), data);
  });
}

TEST_P(CutVectors, MergeAcrossJobsInAnyOrder) {
  ForEachDraw([&](Data data) {
    // Each reduction has a column, with one row more than there are parts. That one stays zero.
    const int64_t columns = std::ssize(ops_);
    const Buffer partials = TestClient().Zeros(DType::kPartial, (parts() + 1) * columns).value();
    const int64_t turn = random_.Between(0, parts());
    for (int64_t part = 0; part < parts(); ++part) {
      const int64_t row = (parts() - part + turn) % (parts() + 1);
      GraphSpec spec;
      for (int64_t i = 0; i < columns; ++i) {
        spec.outputs.push_back(
            {.name = Name(ops_[i]),
             .node = AddReduction(spec, ops_[i], {Part(0, part)}, {Part(1, part)}),
             .destination = Destination{partials.id(), row * columns + i},
             .first_position = cuts_[part]});
      }
      ASSERT_OK(TestClient().Run(spec).status);
    }
    Graph graph;
    for (int64_t i = 0; i < columns; ++i) {
      const Piece column = {.buffer = partials.id(), .offset = i, .n = parts() + 1, .inc = columns};
      graph.Output(Name(ops_[i]), graph.Merge(column, {ops_[i], type_}));
    }
    ExpectWholeAnswers(TestClient().Run(graph.spec()), data);
  });
}

TEST(Merge, RoundsNoNormOnTheWay) {
  const int64_t rows = IsLight() ? 3000 : 100000;
  const Buffer x = TestClient().Upload(std::vector<double>(rows * 4, 5e-324)).value();
  Graph graph;
  const Piece two_columns = {.buffer = x.id(), .n = 2, .stride = 4, .count = rows};
  graph.Output("norm", graph.Merge(graph.Nrm2(two_columns)));
  EXPECT_EQ(TestClient().Run(graph.spec()).Reals("norm").value(),
            std::vector{std::sqrt(2.0 * static_cast<double>(rows)) * 5e-324});
}

TEST(Merge, GivesANumberForEachItemWhateverTheirShape) {
  for (const auto& [items, parts] : {std::pair<int64_t, int64_t>{1, 5000}, {700, 3}, {3, 1500}}) {
    std::vector<float> elements(items * parts);
    for (size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<float>(i % 7) - 2;
    const Buffer x = TestClient().Upload(elements).value();
    const Buffer partials = TestClient().Zeros(DType::kPartial, items * parts).value();
    Graph store;
    store.StorePartial("sums", store.Sum(x.Rows(1)), {partials.id()});
    ASSERT_OK(TestClient().Run(store.spec()).status);

    Graph graph;
    graph.Output("rows", graph.Merge(partials.Rows(parts), {Op::kSum, DType::kF32}));
    graph.Output("columns", graph.Merge(partials.Columns(items), {Op::kSum, DType::kF32}));
    std::vector<double> rows(items);
    std::vector<double> columns(items);
    for (int64_t i = 0; i < items * parts; ++i) {
      rows[i / parts] += elements[i];
      columns[i % items] += elements[i];
    }
    const Outcome outcome = TestClient().Run(graph.spec());
    EXPECT_EQ(outcome.Reals("rows").value(), rows);
    EXPECT_EQ(outcome.Reals("columns").value(), columns);
  }
}

TEST(Merge, TakesPartialsOfSeveralTypesAndItsOwn) {
  const Buffer narrow = TestClient().Upload(std::vector<float>{1, -5, 2}).value();
  const Buffer wide = TestClient().Upload(std::vector<double>{4, 5.000000001}).value();
  constexpr int64_t kFar = int64_t{1} << 45;
  Graph first;
  first.OutputPartial("both", first.Merge(first.Iamax(Batch{narrow.All(), wide.All()})), kFar);
  first.OutputPartial("narrow", first.Iamax(narrow.All()));
  const Outcome outcome = TestClient().Run(first.spec());
  const Buffer partials = TestClient()
                              .Upload(std::vector{outcome.Partials("both").value().front(),
                                                  outcome.Partials("narrow").value().front()})
                              .value();
  Graph graph;
  graph.Output("position", graph.Merge(partials.All(), {Op::kIamax, DType::kF64}));
  EXPECT_EQ(TestClient().Run(graph.spec()).Integers("position").value(), std::vector{kFar + 5});
}

TEST(Merge, RefusesOtherBytesBeforeAnythingIsWritten) {
  const Buffer x = TestClient().Upload(std::vector<std::complex<double>>{{3, 4}}).value();
  Graph first;
  first.OutputPartial("sum", first.Sum(x.All()));
  first.OutputPartial("iamax", first.Iamax(x.All()));
  const Outcome made = TestClient().Run(first.spec());
  const Partial complex_sum = made.Partials("sum").value().front();
  Partial too_far = made.Partials("iamax").value().front();
  too_far.words[1] = ~uint64_t{0};
  const std::vector<std::pair<Partial, PartialsOf>> cases = {
      {complex_sum, {Op::kAsum, DType::kC128}},
      {complex_sum, {Op::kSum, DType::kF64}},
      {too_far, {Op::kIamax, DType::kC128}},
      {Partial{{0, 0, 1}}, {Op::kSum, DType::kF64}}};
  for (const auto& [partial, of] : cases) {
    for (const CheckMode check : kCheckModes) {
      const Buffer partials = TestClient().Upload(std::vector{Partial{}, partial}).value();
      Graph graph;
      graph.Scal(x.All(), 2.0);
      graph.Output("merged", graph.Merge(partials.All(), of));
      const absl::Status status = TestClient().Run(graph.spec(), {.check = check}).status;
      EXPECT_EQ(ErrorOf(status), Error::kInvalidValue) << status;
      EXPECT_EQ(FieldOf(status), "nodes[1].x");
      EXPECT_NE(status.message().find("position 1"), std::string::npos) << status;
      EXPECT_EQ(x.Download<std::complex<double>>().value().front(), Number(3, 4));
    }
  }
}

TEST(Merge, NamesTheFieldOfEachMisuse) {
  const Buffer x = TestClient().Zeros(DType::kF32, 4).value();
  const Buffer partials = TestClient().Zeros(DType::kPartial, 4).value();
  const auto field_at_fault = [](const auto& build) {
    Graph graph;
    build(graph);
    return FieldOf(TestClient().Run(graph.spec()).status);
  };
  const Piece backwards = {.buffer = partials.id(), .n = 2, .inc = -1};
  EXPECT_EQ(field_at_fault([&](Graph& g) { g.Merge(x.All(), {}); }), "nodes[0].x.buffer");
  EXPECT_EQ(field_at_fault([&](Graph& g) { g.Nrm2(partials.All()); }), "nodes[0].x.buffer");
  EXPECT_EQ(field_at_fault([&](Graph& g) { g.Merge(backwards, {}); }), "nodes[0].x.inc");
  EXPECT_EQ(field_at_fault([&](Graph& g) { g.Merge(partials.All(), {Op::kAdd}); }),
            "nodes[0].partials_of.reduction");
  EXPECT_EQ(field_at_fault([&](Graph& g) {
              g.Merge(partials.All(), {Op::kMaxValue, DType::kC64});
            }),
            "nodes[0].partials_of.type");
  EXPECT_EQ(field_at_fault([&](Graph& g) { g.Merge(g.Load(x.All())); }), "nodes[1].operands[0]");
  EXPECT_EQ(field_at_fault([&](Graph& g) { g.OutputPartial("p", g.Load(x.All())); }), "outputs[0]");
  for (const int64_t position : {int64_t{-1}, kMaxFirstPosition + 1}) {
    EXPECT_EQ(field_at_fault([&](Graph& g) { g.OutputPartial("p", g.Sum(x.All()), position); }),
              "outputs[0].first_position");
  }
}

}  // namespace
}  // namespace blasd::conformance
