#include "conformance/large_jobs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "conformance/interpreter.h"
#include "conformance/trial.h"

namespace blasd::conformance {
namespace {

// Over all of a job's operands. The planner starts to give a lane a second tile at 128 MiB.
constexpr int64_t kLargeBytes = 160 << 20;

constexpr int64_t kCount = 7;

Piece Rows(int64_t n) { return {.n = n, .stride = n, .count = kCount}; }

using Build = absl::FunctionRef<void(Graph&, const std::vector<Piece>&)>;

// Each run of `period` elements, `times` over.
HostArray Repeat(const HostArray& small, int64_t period, int64_t times) {
  HostArray large(small.type(), small.length() * times);
  const size_t size = period * SizeOf(small.type());
  for (int64_t run = 0; run < large.length() / period; ++run) {
    std::memcpy(large.bytes(run * period).data(), small.bytes(run / times * period).data(), size);
  }
  return large;
}

absl::Status Compare(const std::string& name, const HostArray& want, const HostArray& got) {
  if (want.bytes().size() != got.bytes().size()) {
    return absl::InternalError(absl::StrCat(name, " has ", got.length(), " numbers"));
  }
  if (std::memcmp(want.bytes().data(), got.bytes().data(), got.bytes().size()) == 0) {
    return absl::OkStatus();
  }
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (int64_t i = 0; i < want.length(); ++i) {
    const Number a = want.Get(i);
    const Number b = got.Get(i);
    if (same(a.real(), b.real()) && same(a.imag(), b.imag())) continue;
    return absl::InternalError(
        absl::StrCat(name, "[", i, "] is ", ToString(b), ", not ", ToString(a)));
  }
  return absl::OkStatus();
}

absl::Status CompareOutcomes(const Outcome& small, int64_t times, const Outcome& large) {
  BLASD_RETURN_IF_ERROR(large.status);
  if (large.outputs.size() != small.outputs.size())
    return absl::InternalError("outputs are missing");
  for (size_t k = 0; k < small.outputs.size(); ++k) {
    const Output& output = small.outputs[k];
    BLASD_RETURN_IF_ERROR(Compare(output.name, Repeat(ToArray(output), output.count, times),
                                  ToArray(large.outputs[k])));
  }
  std::vector<Finding> report = small.report;
  for (Finding& f : report) {
    for (int64_t* count : {&f.nan, &f.inf, &f.zero, &f.subnormal}) *count *= times;
  }
  return large.report == report ? absl::OkStatus() : absl::InternalError("the report is wrong");
}

absl::Status CheckRepeated(const Client& client, DType type, const Piece& layout, int operands,
                           Build build, Random& random) {
  const int64_t length = layout.n * layout.count;
  const int64_t times = kLargeBytes / (operands * length * SizeOf(type));
  const bool columns = layout.inc != 1;
  const int64_t period = columns ? layout.count : length;

  Trial trial(client);

  std::vector<HostArray> contents;
  std::vector<Piece> small(operands, layout);
  for (Piece& piece : small) {
    HostArray array(type, length);
    for (int64_t b = 0; b < layout.count; ++b) {
      const Data data = random.Pick({Data::kTies, Data::kTies, Data::kNonfinite});
      const std::vector<Number> x = Sample(data, type, layout.n, random);
      for (int64_t i = 0; i < layout.n; ++i) array.Set(b * *layout.stride + i * layout.inc, x[i]);
    }
    piece.buffer = trial.Add(contents.emplace_back(std::move(array))).buffer;
  }

  Graph small_graph;
  build(small_graph, small);
  BLASD_RETURN_IF_ERROR(trial.Check(small_graph));

  std::vector<Buffer> buffers;
  std::vector<Piece> large;
  for (const HostArray& array : contents) {
    BLASD_ASSIGN_OR_RETURN(Buffer buffer,
                           client.Upload(type, Repeat(array, period, times).bytes()));
    large.push_back(columns ? buffer.Columns(layout.count * times) : buffer.Rows(layout.n));
    buffers.push_back(std::move(buffer));
  }
  Graph large_graph;
  build(large_graph, large);
  absl::Status verdict =
      CompareOutcomes(trial.outcome(), times, client.Run(large_graph.spec(), {CheckMode::kReport}));
  HostArray written(type, length * times);
  verdict.Update(buffers[0].Read(0, written.bytes()));
  verdict.Update(Compare("x", Repeat(trial.array(small[0].buffer), period, times), written));
  if (verdict.ok()) return verdict;
  return absl::InternalError(absl::StrCat(verdict.message(), "\n    in ", large[0].count,
                                          columns ? " columns" : " rows", " of ", layout.n, " ",
                                          Name(type)));
}

}  // namespace

std::vector<Piece> LayoutsToRepeat(DType type, Effort effort, Random& random) {
  if (effort == Effort::kLight) return {Rows(4001)};
  const auto length = [&](int low, int high) {
    return (int64_t{1} << random.Between(low, high)) + random.Between(-1, 1);
  };
  const std::vector<Piece> layouts = {
      Rows(length(8, 12)),
      Rows(length(14, 17)),
      {.n = length(8, 16), .inc = kCount, .stride = 1, .count = kCount}};
  // Between them, the standard and the full effort give each type two of the three.
  return {layouts[(static_cast<size_t>(type) + static_cast<size_t>(effort)) % layouts.size()]};
}

std::vector<Piece> ShortRowsToRepeat(DType type, Effort effort, Random& /*random*/) {
  // A row of 288 bytes takes four lanes, and one of 64 bytes takes one.
  const Piece for_four_lanes = Rows(288 / SizeOf(type) + 1);
  if (effort != Effort::kFull) return {for_four_lanes};
  return {for_four_lanes, Rows(64 / SizeOf(type) + 1)};
}

absl::Status LargeRead(const Client& client, DType type, const Piece& layout, Random& random) {
  const auto build = [](Graph& graph, const std::vector<Piece>& x) {
    graph.Output("nrm2", graph.Nrm2(x[0]));
    graph.Output("iamax", graph.Iamax(x[0]) + 1);
  };
  return CheckRepeated(client, type, layout, 1, build, random);
}

absl::Status LargeFusion(const Client& client, DType type, const Piece& layout, Random& random) {
  const auto build = [type](Graph& graph, const std::vector<Piece>& x) {
    graph.Scal(x[0], -2.0);
    OutputAllReductions(graph, x[0], type);
  };
  return CheckRepeated(client, type, layout, 1, build, random);
}

absl::Status LargeFeedback(const Client& client, DType type, const Piece& layout, Random& random) {
  const auto build = [](Graph& graph, const std::vector<Piece>& x) {
    const Value norms = graph.Nrm2(x[0]);
    graph.Output("norms", norms, DType::kF64);
    graph.Scal(x[0], 1.0 / norms);
  };
  return CheckRepeated(client, type, layout, 1, build, random);
}

absl::Status LargePair(const Client& client, DType type, const Piece& layout, Random& random) {
  const auto build = [](Graph& graph, const std::vector<Piece>& x) {
    graph.Axpy(2.0, x[1], x[0]);
    graph.Output("dotc", graph.Dotc(x[1], x[0]));
  };
  return CheckRepeated(client, type, layout, 2, build, random);
}

}  // namespace blasd::conformance
