#include "bench/jobs.h"

#include <algorithm>
#include <vector>

namespace blasd::bench {
namespace {

int64_t BytesOf(const Buffer& buffer) { return buffer.length() * SizeOf(buffer.type()); }

int64_t BytesOf(const Rig& rig, const Piece& piece) {
  return piece.n * piece.count * SizeOf(rig.operand().type());
}

struct Chain {
  std::optional<float> alpha;
  bool peaks = true;
};

absl::StatusOr<Measurement> RunChain(Rig& rig, const Piece& x, Chain chain) {
  const DType type = rig.operand().type();
  BLASD_ASSIGN_OR_RETURN(const Buffer norms,
                         rig.client().Zeros(conformance::WorkingType(type), x.count));
  BLASD_ASSIGN_OR_RETURN(const Buffer peaks, rig.client().Zeros(DType::kI64, x.count));
  Graph graph;
  if (chain.alpha) graph.Scal(x, *chain.alpha);
  graph.Store("norms", graph.Nrm2(x), {norms.id()});
  if (chain.peaks) graph.Store("peaks", graph.Iamax(x), {peaks.id()});
  Measurement result{.reads = BytesOf(rig, x),
                     .writes = BytesOf(norms) + (chain.peaks ? BytesOf(peaks) : 0)};
  BLASD_ASSIGN_OR_RETURN(result.seconds, rig.Time(graph));

  std::optional<HostArray> scaled;
  if (chain.alpha) {
    result.writes += result.reads;
    BLASD_ASSIGN_OR_RETURN(scaled, Download(rig.operand()));
    const auto want = [&](int64_t i) { return rig.original().Get(i).real() * *chain.alpha; };
    BLASD_RETURN_IF_ERROR(Expect("x", *scaled, x.n * x.count, want));
  }
  BLASD_ASSIGN_OR_RETURN(const HostArray got_norms, Download(norms));
  BLASD_ASSIGN_OR_RETURN(const HostArray got_peaks, Download(peaks));
  BLASD_RETURN_IF_ERROR(ExpectNormsAndPeaks(scaled ? *scaled : rig.original(), x, got_norms,
                                            chain.peaks ? &got_peaks : nullptr));
  if (x.inc == 1 && rig.settings().Wants("vendor")) {
    result.vendor = rig.yardstick().TimeVendor(
        {type, x.n, x.count, chain.alpha, chain.peaks, got_norms.Get(x.count - 1).real()});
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

absl::StatusOr<Measurement> Norm(Rig& rig, int64_t n) {
  return RunChain(rig, rig.Rows(n), {.peaks = false});
}

absl::StatusOr<Measurement> NormAndPeak(Rig& rig, int64_t n) {
  return RunChain(rig, rig.Rows(n), {});
}

absl::StatusOr<Measurement> NormAndPeakOfColumns(Rig& rig, int64_t n) {
  const Piece rows = rig.Rows(n);
  return RunChain(rig, {.buffer = rows.buffer, .n = rows.count, .inc = n, .stride = 1, .count = n},
                  {});
}

absl::StatusOr<Measurement> ScaleNormAndPeak(Rig& rig, int64_t n) {
  return RunChain(rig, rig.Rows(n), {.alpha = kAlpha});
}

absl::StatusOr<Measurement> NormalizeRows(Rig& rig, int64_t n) {
  const Piece x = rig.Rows(n);
  Graph graph;
  Normalize(graph, {x});
  // No chip holds one vector of this size, so it has to be read twice.
  Measurement result{.reads = (n == 0 ? 2 : 1) * BytesOf(rig, x), .writes = BytesOf(rig, x)};
  BLASD_ASSIGN_OR_RETURN(result.seconds, rig.Time(graph));

  std::vector<double> norms(x.count);
  Measure(rig.original(), x, nullptr,
          [&](int64_t row, const Sums& sums) { norms[row] = sums.norm(); });
  const auto want = [&](int64_t i) { return rig.original().Get(i).real() / norms[i / x.n]; };
  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(rig.operand()));
  BLASD_RETURN_IF_ERROR(Expect("x", got, x.n * x.count, want, {.ulps = 2}));
  return result;
}

absl::StatusOr<Measurement> NearestRow(Rig& rig, int64_t n) {
  const Piece x = rig.Rows(n);
  const HostArray host_query = RandomArray(DType::kF32, x.n);
  BLASD_ASSIGN_OR_RETURN(const Buffer query, rig.client().Upload(DType::kF32, host_query.bytes()));
  BLASD_ASSIGN_OR_RETURN(const Buffer cosines, rig.client().Zeros(DType::kF32, x.count));
  BLASD_ASSIGN_OR_RETURN(const Buffer best, rig.client().Zeros(DType::kI64, 1));
  Graph graph;
  const Value dots =
      graph.Dot(x, Piece{.buffer = query.id(), .n = x.n, .stride = 0, .count = x.count});
  const Value norms = graph.Nrm2(x);
  const Value cosine = dots / (norms * graph.Nrm2(query.All()));
  graph.Store("cosines", cosine, {cosines.id()});
  // iamax ranks magnitudes, so the cosines are first made positive.
  graph.Store("best", graph.Iamax(cosine + 2), {best.id()});
  Measurement result{.reads = BytesOf(rig, x) + BytesOf(query), .writes = BytesOf(cosines)};
  BLASD_ASSIGN_OR_RETURN(result.seconds, rig.Time(graph));

  const double query_norm = MeasureVector(host_query, x.n).norm();
  std::vector<double> want(x.count);
  Measure(rig.original(), x, &host_query, [&](int64_t row, const Sums& sums) {
    want[row] = static_cast<double>(sums.dot.real()) / (sums.norm() * query_norm);
  });
  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(cosines));
  BLASD_RETURN_IF_ERROR(Expect("cosines", got, x.count, [&](int64_t i) { return want[i]; },
                               {.ulps = 1, .slack = 1e-12}));
  BLASD_ASSIGN_OR_RETURN(const HostArray got_best, Download(best));
  const auto position = static_cast<double>(std::ranges::max_element(want) - want.begin() + 1);
  BLASD_RETURN_IF_ERROR(Expect("best", DType::kI64, got_best.Get(0), position));
  return result;
}

absl::StatusOr<Measurement> ClipModel(Rig& rig, int64_t /*n*/) {
  Batch tensors;
  int64_t elements = 0;
  for (const int64_t size : Gpt2Tensors()) {
    const int64_t n = std::max<int64_t>(size / (kGiB / rig.settings().operand_bytes()), 1);
    tensors.push_back({.buffer = rig.operand().id(), .offset = elements, .n = n, .stride = 0});
    elements += n;
  }
  BLASD_ASSIGN_OR_RETURN(const Buffer norm, rig.client().Zeros(DType::kF32, 1));
  Graph graph;
  BLASD_ASSIGN_OR_RETURN(const Clipped clipped, Clip(graph, tensors, 1));
  graph.Store("norm", clipped.global_norm, {norm.id()});
  const int64_t bytes = BytesOf(rig, {.n = elements});
  Measurement result{.reads = 2 * bytes, .writes = bytes};
  BLASD_ASSIGN_OR_RETURN(result.seconds, rig.Time(graph));

  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(rig.operand()));
  BLASD_ASSIGN_OR_RETURN(const HostArray got_norm, Download(norm));
  BLASD_RETURN_IF_ERROR(ExpectClipped(rig.original(), elements, got, got_norm));
  return result;
}

absl::Status ExpectClipped(const HostArray& x, int64_t count, const HostArray& got,
                           const HostArray& norm) {
  const double want = MeasureVector(x, count).norm();
  BLASD_RETURN_IF_ERROR(
      Expect("the norm", norm.type(), norm.Get(0), want, NormTolerance(x.type())));
  return Expect("x", got, count, [&](int64_t i) { return x.Get(i).real() / want; }, {.ulps = 2});
}

}  // namespace blasd::bench
