#include "bench/jobs.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "bench/peer.h"

namespace blasd::bench {
namespace {

constexpr float kAlpha = 1.7F;
// The vendor's f32 sums are not held to our accuracy.
constexpr double kPeerTolerance = 1e-3;

Piece RowsOf(const Buffer& x, int64_t n) {
  if (n == 0) n = x.length();
  return {.buffer = x.id(), .n = n, .stride = n, .count = x.length() / n};
}

int64_t BytesOf(const Buffer& buffer) { return buffer.length() * SizeOf(buffer.type()); }

int64_t BytesOf(const Rig& rig, const Piece& piece) {
  return piece.n * piece.count * SizeOf(rig.operand().type());
}

absl::Status Expect(const char* what, const Buffer& buffer, int64_t count,
                    absl::FunctionRef<double(int64_t)> want, double ulps, double slack = 0) {
  BLASD_ASSIGN_OR_RETURN(const HostArray got, Rig::Download(buffer));
  return Compare(what, got, count, want, ulps, slack);
}

absl::Status Expect(const char* what, const Buffer& buffer, const std::vector<double>& want,
                    double ulps) {
  return Expect(
      what, buffer, std::ssize(want), [&](int64_t i) { return want[i]; }, ulps);
}

absl::Status AddPeer(Rig& rig, std::optional<float> alpha, double norm, Measurement& measurement) {
  BLASD_ASSIGN_OR_RETURN(const auto peer, TimePeer(rig.stopwatch(), rig.original(), alpha));
  if (!peer) return absl::OkStatus();
  if (!(std::abs(peer->norm - norm) <= kPeerTolerance * norm)) {
    return Fail(Error::kInternalError, "the peer's norm is ", peer->norm, ", not ", norm);
  }
  measurement.peer_seconds = peer->seconds;
  return absl::OkStatus();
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
    BLASD_ASSIGN_OR_RETURN(scaled, Rig::Download(rig.operand()));
    const auto want = [&](int64_t i) { return rig.original().Get(i).real() * *chain.alpha; };
    BLASD_RETURN_IF_ERROR(Compare("x", *scaled, x.n * x.count, want, 0));
  }
  const Figures figures = Measure(scaled ? *scaled : rig.original(), {x});
  const double ulps = type == DType::kF32 || type == DType::kC64 ? 1 : 4;
  BLASD_RETURN_IF_ERROR(Expect("norms", norms, figures.norms, ulps));
  if (chain.peaks) BLASD_RETURN_IF_ERROR(Expect("peaks", peaks, figures.peaks, 0));
  if (x.count == 1 && chain.peaks == chain.alpha.has_value()) {
    BLASD_RETURN_IF_ERROR(AddPeer(rig, chain.alpha, figures.norms[0], result));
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
  return RunChain(rig, RowsOf(rig.operand(), n), {.peaks = false});
}

absl::StatusOr<Measurement> NormAndPeak(Rig& rig, int64_t n) {
  return RunChain(rig, RowsOf(rig.operand(), n), {});
}

absl::StatusOr<Measurement> NormAndPeakOfColumns(Rig& rig, int64_t n) {
  return RunChain(rig, rig.operand().Columns(n), {});
}

absl::StatusOr<Measurement> ScaleNormAndPeak(Rig& rig, int64_t n) {
  return RunChain(rig, RowsOf(rig.operand(), n), {.alpha = kAlpha});
}

absl::StatusOr<Measurement> NormalizeRows(Rig& rig, int64_t n) {
  const Piece x = RowsOf(rig.operand(), n);
  Graph graph;
  Normalize(graph, {x});
  // No chip holds one vector of this size, so it has to be read twice.
  Measurement result{.reads = (n == 0 ? 2 : 1) * BytesOf(rig, x), .writes = BytesOf(rig, x)};
  BLASD_ASSIGN_OR_RETURN(result.seconds, rig.Time(graph));

  const std::vector<double> norms = Measure(rig.original(), {x}).norms;
  const auto want = [&](int64_t i) { return rig.original().Get(i).real() / norms[i / x.n]; };
  BLASD_RETURN_IF_ERROR(Expect("x", rig.operand(), x.n * x.count, want, 2));
  return result;
}

absl::StatusOr<Measurement> ClipModel(Rig& rig, int64_t /*n*/) {
  constexpr double kMaxNorm = 1;
  Batch tensors;
  int64_t elements = 0;
  for (const int64_t size : Gpt2Tensors()) {
    tensors.push_back({.buffer = rig.operand().id(), .offset = elements, .n = size, .stride = 0});
    elements += size;
  }
  BLASD_ASSIGN_OR_RETURN(const Buffer norm, rig.client().Zeros(DType::kF32, 1));
  Graph graph;
  BLASD_ASSIGN_OR_RETURN(const Clipped clipped, Clip(graph, tensors, kMaxNorm));
  graph.Store("norm", clipped.global_norm, {norm.id()});
  const Piece all = {.n = elements, .stride = 0};
  Measurement result{.reads = 2 * BytesOf(rig, all), .writes = BytesOf(rig, all)};
  BLASD_ASSIGN_OR_RETURN(result.seconds, rig.Time(graph));

  const std::vector<double> norms = Measure(rig.original(), {all}).norms;
  BLASD_RETURN_IF_ERROR(Expect("norm", norm, norms, 1));
  const auto want = [&](int64_t i) { return rig.original().Get(i).real() * kMaxNorm / norms[0]; };
  BLASD_RETURN_IF_ERROR(Expect("x", rig.operand(), elements, want, 2));
  return result;
}

absl::StatusOr<Measurement> NearestRow(Rig& rig, int64_t n) {
  const Piece x = RowsOf(rig.operand(), n);
  const HostArray host_query = RandomArray(DType::kF32, x.n, /*half_zeros=*/false);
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

  const Figures rows = Measure(rig.original(), {x}, &host_query);
  const double query_norm = Measure(host_query, {RowsOf(query, 0)}).norms[0];
  std::vector<double> want(x.count);
  for (int64_t i = 0; i < x.count; ++i) want[i] = rows.dots[i] / (rows.norms[i] * query_norm);
  // A dot product that cancels is accurate against its terms, not against itself.
  constexpr double kSlack = 1e-12;
  BLASD_RETURN_IF_ERROR(Expect(
      "cosines", cosines, x.count, [&](int64_t i) { return want[i]; }, 1, kSlack));
  const auto position = static_cast<double>(std::ranges::max_element(want) - want.begin() + 1);
  BLASD_RETURN_IF_ERROR(Expect("best", best, {position}, 0));
  return result;
}

}  // namespace blasd::bench
