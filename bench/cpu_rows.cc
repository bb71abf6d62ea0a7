#include <algorithm>
#include <cmath>
#include <optional>

#include "bench/jobs.h"
#include "bench/openblas_peer.h"
#include "bench/suites.h"
#include "bench/timing.h"

namespace blasd::bench {
namespace {

constexpr std::array kRoutines = {Op::kScal,  Op::kNrm2, Op::kAsum, Op::kIamax,
                                  Op::kIamin, Op::kDot,  Op::kAxpy, Op::kCopy};
// These jobs take ten times as long as a GPU's, and there are many of them.
constexpr int kMaxRuns = 9;

void AddRoutine(Op op, const Piece& x, const Piece& y, Graph& graph) {
  if (op == Op::kScal) graph.Scal(y, kAlpha);
  if (op == Op::kAxpy) graph.Axpy(kAlpha, x, y);
  if (op == Op::kCopy) graph.Copy(x, y);
  if (op == Op::kNrm2) graph.Output("result", graph.Nrm2(y));
  if (op == Op::kAsum) graph.Output("result", graph.Asum(y));
  if (op == Op::kIamax) graph.Output("result", graph.Iamax(y));
  if (op == Op::kIamin) graph.Output("result", graph.Iamin(y));
  if (op == Op::kDot) graph.Output("result", graph.Dot(x, y));
}

absl::Status CheckWrite(Op op, const HostArray& x, const Rig& rig, int64_t n) {
  const auto want = [&](int64_t i) -> Number {
    const Number a = x.Get(i);
    const Number b = rig.original().Get(i);
    if (op == Op::kCopy) return a;
    if (op == Op::kScal) return b * double{kAlpha};
    return {std::fma(kAlpha, a.real(), b.real()), std::fma(kAlpha, a.imag(), b.imag())};
  };
  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(rig.operand()));
  // An f32 axpy rounds once, and the line above twice.
  return Expect("y", got, n, want, {.ulps = op == Op::kAxpy ? 0.501 : 0});
}

absl::Status CheckReduction(Op op, const HostArray& x, const HostArray& y, int64_t n,
                            const Outcome& outcome) {
  BLASD_ASSIGN_OR_RETURN(const HostArray got, OutputOf(outcome, 0));
  const Sums sums = MeasureVector(y, n, op == Op::kDot ? &x : nullptr);
  const auto expect = [&](Number want, Tolerance tolerance) {
    return Expect(Name(op), got.type(), got.Get(0), want, tolerance);
  };
  if (op == Op::kNrm2) return expect(sums.norm(), NormTolerance(y.type()));
  if (op == Op::kAsum) return expect(static_cast<double>(sums.magnitudes), NormTolerance(y.type()));
  if (op == Op::kIamax) return expect(static_cast<double>(sums.peak_at), {});
  if (op == Op::kIamin) return expect(static_cast<double>(sums.trough_at), {});
  // Less than the contract allows, since the products of this data average a quarter or more.
  return expect(Number(sums.dot), {.ulps = 1, .slack = 0x1p-53 * static_cast<double>(n)});
}

class CpuRows {
 public:
  CpuRows(Settings settings, Report& report) : settings_(std::move(settings)), report_(report) {
    settings_.gpu = false;
    settings_.runs = std::min(settings_.runs, kMaxRuns);
  }

  absl::StatusOr<Figure> Routine(Op op, DType type) {
    BLASD_RETURN_IF_ERROR(Use(type));
    const Piece y = rig_->Rows(0);
    Graph graph;
    AddRoutine(op, x_->All(), y, graph);
    Outcome outcome;
    BLASD_ASSIGN_OR_RETURN(const Figure figure,
                           Beside(OpenBlasRoutine(op, *host_x_, rig_->original(), y.n), 0.9,
                                  [&] { return rig_->Time(graph, &outcome); }));
    BLASD_RETURN_IF_ERROR(outcome.outputs.empty()
                              ? CheckWrite(op, *host_x_, *rig_, y.n)
                              : CheckReduction(op, *host_x_, rig_->original(), y.n, outcome));
    return figure;
  }

  absl::StatusOr<Figure> Chain() {
    constexpr int64_t kLength = 1024;
    BLASD_RETURN_IF_ERROR(Use(DType::kF32));
    return Beside(
        OpenBlasChain(rig_->original(), rig_->Rows(kLength)), 1.3, [&]() -> absl::StatusOr<double> {
          BLASD_ASSIGN_OR_RETURN(const Measurement measured, ScaleNormAndPeak(*rig_, kLength));
          return measured.seconds;
        });
  }

 private:
  // `time` uses the rig, whose runs take turns with the peer's.
  absl::StatusOr<Figure> Beside(const OpenBlasJob& peer, double target,
                                absl::FunctionRef<absl::StatusOr<double>()> time) {
    std::vector<double> samples;
    if (settings_.Wants("openblas")) rig_->TakeTurnsWith([&] { samples.push_back(peer()); });
    const absl::StatusOr<double> seconds = time();
    rig_->TakeTurnsWith(nullptr);
    BLASD_RETURN_IF_ERROR(seconds.status());
    Figure figure{.value = *seconds, .target = Target::AtLeast(target)};
    if (samples.empty()) return figure;
    samples.erase(samples.begin(), samples.end() - settings_.runs);  // Those that warmed it up.
    figure.peers = {{"OpenBLAS", Quantile(samples, 0.5)}};
    return figure;
  }

  absl::Status Use(DType type) {
    if (!rig_) {
      BLASD_ASSIGN_OR_RETURN(rig_, Rig::Create(settings_));
      BLASD_ASSIGN_OR_RETURN(const DaemonInfo info, rig_->client().Info());
      report_.Note("CPU back end", info.device);
      report_.Note("OpenBLAS", DescribeOpenBlas());
    }
    if (x_ && x_->type() == type) return absl::OkStatus();
    BLASD_RETURN_IF_ERROR(rig_->Use(type));
    host_x_ = RandomArray(type, rig_->Rows(0).n);
    BLASD_ASSIGN_OR_RETURN(x_, rig_->client().Upload(type, host_x_->bytes()));
    return absl::OkStatus();
  }

  Settings settings_;
  Report& report_;
  std::optional<Rig> rig_;  // Its operand is y.
  std::optional<HostArray> host_x_;
  std::optional<Buffer> x_;
};

}  // namespace

void RunCpuRows(const Settings& settings, Report& report) {
  CpuRows rows(settings, report);
  for (const DType type : {DType::kC128, DType::kC64, DType::kF64, DType::kF32}) {
    for (const Op op : kRoutines) {
      report.Add({"C1", absl::StrCat(Name(op), ", one vector, ", Name(type))},
                 [&] { return rows.Routine(op, type); });
    }
  }
  report.Add({"C2", "scal + nrm2 + iamax, rows of 1024, f32"}, [&] { return rows.Chain(); });
}

}  // namespace blasd::bench
