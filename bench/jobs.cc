#include "bench/jobs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "bench/verify.h"
#include "conformance/samples.h"

namespace blasd::bench {
namespace {

int64_t BytesOf(const Buffer& buffer) { return buffer.length() * SizeOf(buffer.type()); }

int64_t BytesOf(const Harness& harness, const Piece& piece) {
  return piece.n * piece.count * SizeOf(harness.operand().type());
}

// A scal, if there is an alpha, and then reductions whose results stay on the device.
absl::StatusOr<Measurement> RunChain(Harness& harness, const Piece& x, const std::vector<Op>& ops,
                                     std::optional<float> alpha = std::nullopt) {
  const DType type = harness.operand().type();
  Measurement result{.reads = BytesOf(harness, x), .writes = alpha ? BytesOf(harness, x) : 0};
  Graph graph;
  if (alpha) graph.Scal(x, *alpha);
  std::vector<Buffer> outputs;
  for (const Op op : ops) {
    const DType stored = YieldsInteger(op) ? DType::kI64 : conformance::WorkingType(type);
    BLASD_ASSIGN_OR_RETURN(Buffer output, harness.client().Zeros(stored, x.count));
    graph.Store(Name(op), conformance::ApplyReduction(graph, op, x), {output.id()});
    result.writes += BytesOf(output);
    outputs.push_back(std::move(output));
  }
  BLASD_ASSIGN_OR_RETURN(result.seconds, harness.Time(graph));

  std::optional<HostArray> scaled;
  if (alpha) {
    BLASD_ASSIGN_OR_RETURN(scaled, Download(harness.operand()));
    BLASD_RETURN_IF_ERROR(ExpectScaled(harness.original(), x.n * x.count, *alpha, *scaled));
  }
  std::vector<HostArray> got;
  for (const Buffer& output : outputs) {
    BLASD_ASSIGN_OR_RETURN(HostArray numbers, Download(output));
    got.push_back(std::move(numbers));
  }
  BLASD_RETURN_IF_ERROR(ExpectReductions(ops, scaled ? *scaled : harness.original(), x, got));
  if (ops.front() == Op::kNrm2 && x.inc == 1 && harness.settings().Wants("vendor")) {
    result.vendor = harness.bare_device().TimeVendor(
        {type, x.n, x.count, alpha, ops.back() == Op::kIamax, got.front().Get(x.count - 1).real()});
  }
  return result;
}

// The element counts of GPT-2's 148 parameters.
std::vector<int64_t> Gpt2Tensors() {
  constexpr int64_t kWidth = 768;
  std::vector<int64_t> sizes = {50257 * kWidth, 1024 * kWidth};
  const auto add_norm = [&] { sizes.insert(sizes.end(), {kWidth, kWidth}); };
  const auto add_linear = [&](int64_t in, int64_t out) {
    sizes.insert(sizes.end(), {in * out, out});
  };
  for (int layer = 0; layer < 12; ++layer) {
    add_norm();
    add_linear(kWidth, 3 * kWidth);
    add_linear(kWidth, kWidth);
    add_norm();
    add_linear(kWidth, 4 * kWidth);
    add_linear(4 * kWidth, kWidth);
  }
  add_norm();
  return sizes;
}

}  // namespace

absl::StatusOr<Measurement> ReduceRows(Op op, Harness& harness, int64_t n) {
  return RunChain(harness, harness.Rows(n), {op});
}

absl::StatusOr<Measurement> NormAndIamax(Harness& harness, int64_t n) {
  return RunChain(harness, harness.Rows(n), {Op::kNrm2, Op::kIamax});
}

absl::StatusOr<Measurement> NormAndIamaxOfColumns(Harness& harness, int64_t n) {
  const Piece rows = harness.Rows(n);
  const Piece columns = {.buffer = rows.buffer, .n = rows.count, .inc = n, .stride = 1, .count = n};
  return RunChain(harness, columns, {Op::kNrm2, Op::kIamax});
}

absl::StatusOr<Measurement> ScaleNormAndIamax(Harness& harness, int64_t n) {
  return RunChain(harness, harness.Rows(n), {Op::kNrm2, Op::kIamax}, kAlpha);
}

absl::StatusOr<Measurement> NormalizeRows(Harness& harness, int64_t n) {
  const Piece x = harness.Rows(n);
  Graph graph;
  Normalize(graph, {x});
  // One vector of this size does not fit on chip, so it has to be read twice.
  Measurement result{.reads = (n == 0 ? 2 : 1) * BytesOf(harness, x),
                     .writes = BytesOf(harness, x)};
  BLASD_ASSIGN_OR_RETURN(result.seconds, harness.Time(graph));

  std::vector<double> norms(x.count);
  ReduceItems({Op::kNrm2}, harness.original(), x, nullptr,
              [&](int64_t row, std::span<const Estimate> norm) {
                norms[row] = static_cast<double>(norm[0].exact.real());
              });
  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(harness.operand()));
  BLASD_RETURN_IF_ERROR(Expect("x", got, x.n * x.count, [&](int64_t i) {
    return WithinUlps(2, got.type(), harness.original().Get(i).real() / norms[i / x.n]);
  }));
  return result;
}

absl::StatusOr<Measurement> NearestRow(Harness& harness, int64_t n) {
  const Piece x = harness.Rows(n);
  const HostArray host_query = RandomArray(DType::kF32, x.n);
  BLASD_ASSIGN_OR_RETURN(const Buffer query,
                         harness.client().Upload(DType::kF32, host_query.bytes()));
  BLASD_ASSIGN_OR_RETURN(const Buffer cosines, harness.client().Zeros(DType::kF32, x.count));
  BLASD_ASSIGN_OR_RETURN(const Buffer best, harness.client().Zeros(DType::kI64, 1));
  Graph graph;
  const Value dots =
      graph.Dot(x, Piece{.buffer = query.id(), .n = x.n, .stride = 0, .count = x.count});
  const Value norms = graph.Nrm2(x);
  const Value cosine = dots / (norms * graph.Nrm2(query.All()));
  graph.Store("cosines", cosine, {cosines.id()});
  // iamax ranks magnitudes, so the cosines are first made positive.
  graph.Store("best", graph.Iamax(cosine + 2), {best.id()});
  Measurement result{.reads = BytesOf(harness, x) + BytesOf(query), .writes = BytesOf(cosines)};
  BLASD_ASSIGN_OR_RETURN(result.seconds, harness.Time(graph));

  const long double query_norm = ReduceVector(Op::kNrm2, host_query, x.n).exact.real();
  std::vector<long double> want(x.count);
  ReduceItems({Op::kDot, Op::kNrm2}, harness.original(), x, &host_query,
              [&](int64_t row, std::span<const Estimate> sums) {
                want[row] = sums[0].exact.real() / (sums[1].exact.real() * query_norm);
              });
  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(cosines));
  BLASD_RETURN_IF_ERROR(Expect("cosines", got, x.count, [&](int64_t i) {
    // Near zero the terms have cancelled, and one ulp of the result is too little.
    return Estimate{want[i], conformance::Ulp(got.type(), want[i]) + 1e-12};
  }));
  BLASD_ASSIGN_OR_RETURN(const HostArray got_best, Download(best));
  const auto position = static_cast<double>(std::ranges::max_element(want) - want.begin() + 1);
  BLASD_RETURN_IF_ERROR(Expect("best", got_best, Estimate{position}));
  return result;
}

absl::StatusOr<Measurement> ClipModel(Harness& harness, int64_t /*n*/) {
  Batch tensors;
  int64_t elements = 0;
  for (const int64_t size : Gpt2Tensors()) {
    const int64_t n = std::max<int64_t>(size / (kGiB / harness.settings().operand_bytes()), 1);
    tensors.push_back({.buffer = harness.operand().id(), .offset = elements, .n = n, .stride = 0});
    elements += n;
  }
  BLASD_ASSIGN_OR_RETURN(const Buffer norm, harness.client().Zeros(DType::kF32, 1));
  Graph graph;
  BLASD_ASSIGN_OR_RETURN(const Clipped clipped, Clip(graph, tensors, 1));
  graph.Store("norm", clipped.global_norm, {norm.id()});
  const int64_t bytes = BytesOf(harness, {.n = elements});
  Measurement result{.reads = 2 * bytes, .writes = bytes};
  BLASD_ASSIGN_OR_RETURN(result.seconds, harness.Time(graph));

  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(harness.operand()));
  BLASD_ASSIGN_OR_RETURN(const HostArray got_norm, Download(norm));
  BLASD_RETURN_IF_ERROR(ExpectClipped(harness.original(), elements, got, got_norm));
  return result;
}

}  // namespace blasd::bench
