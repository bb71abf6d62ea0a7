#include <algorithm>
#include <cmath>
#include <optional>

#include "bench/jobs.h"
#include "bench/openblas_peer.h"
#include "bench/suites.h"
#include "bench/timing.h"
#include "bench/verify.h"
#include "conformance/samples.h"

namespace blasd::bench {
namespace {

// Those that OpenBLAS has too.
constexpr std::array kRoutines = {Op::kScal,  Op::kNrm2, Op::kAsum, Op::kIamax,
                                  Op::kIamin, Op::kDot,  Op::kAxpy, Op::kCopy};
// These jobs take ten times as long as a GPU's, and there are many of them.
constexpr int kMaxRuns = 9;

// A routine with one operand takes `y`.
void AddRoutine(Op op, const Piece& x, const Piece& y, Graph& graph) {
  if (op == Op::kScal) return graph.Scal(y, kAlpha);
  if (op == Op::kAxpy) return graph.Axpy(kAlpha, x, y);
  if (op == Op::kCopy) return graph.Copy(x, y);
  graph.Output("result",
               op == Op::kDot ? graph.Dot(x, y) : conformance::ApplyReduction(graph, op, y));
}

absl::Status CheckWrite(Op op, const HostArray& x, const Harness& harness, int64_t n) {
  const HostArray& y = harness.original();
  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(harness.operand()));
  if (op == Op::kScal) return ExpectScaled(y, n, kAlpha, got);
  return Expect("y", got, n, [&](int64_t i) {
    if (op == Op::kCopy) return Estimate{x.Get(i)};
    return Estimate{conformance::Axpy(y.type(), double{kAlpha}, x.Get(i), y.Get(i)).value};
  });
}

absl::Status CheckReduction(Op op, const HostArray& x, const HostArray& y, int64_t n,
                            const Outcome& outcome) {
  BLASD_ASSIGN_OR_RETURN(const std::vector<HostArray> got, OutputsOf(outcome, 1));
  Estimate want = ReduceVector(op, y, n, IsPaired(op) ? &x : nullptr);
  if (op == Op::kDot) {
    // At this length, the error that dot is allowed would hide a missing element.
    const long double smaller =
        IsComplex(y.type()) ? std::min(std::abs(want.exact.real()), std::abs(want.exact.imag()))
                            : want.exact.real();
    want.tolerance = conformance::Ulp(y.type(), smaller) + 0x1p-53 * static_cast<double>(n);
  }
  return Expect(Name(op), got.front(), want);
}

class CpuRows {
 public:
  CpuRows(Settings settings, Report& report) : settings_(std::move(settings)), report_(report) {
    settings_.gpu = false;
    settings_.runs = std::min(settings_.runs, kMaxRuns);
  }

  absl::StatusOr<Figure> Routine(Op op, DType type) {
    BLASD_RETURN_IF_ERROR(Use(type));
    const Piece y = harness_->Rows(0);
    Graph graph;
    AddRoutine(op, x_->All(), y, graph);
    Outcome outcome;
    BLASD_ASSIGN_OR_RETURN(const Figure figure,
                           Beside(OpenBlasRoutine(op, *host_x_, harness_->original(), y.n), 0.9,
                                  [&] { return harness_->Time(graph, &outcome); }));
    BLASD_RETURN_IF_ERROR(outcome.outputs.empty()
                              ? CheckWrite(op, *host_x_, *harness_, y.n)
                              : CheckReduction(op, *host_x_, harness_->original(), y.n, outcome));
    return figure;
  }

  absl::StatusOr<Figure> Chain() {
    constexpr int64_t kLength = 1024;
    BLASD_RETURN_IF_ERROR(Use(DType::kF32));
    return Beside(OpenBlasChain(harness_->original(), harness_->Rows(kLength)), 1.3,
                  [&]() -> absl::StatusOr<double> {
                    BLASD_ASSIGN_OR_RETURN(const Measurement measured,
                                           ScaleNormAndIamax(*harness_, kLength));
                    return measured.seconds;
                  });
  }

 private:
  // `time` uses the harness, whose runs take turns with the peer's.
  absl::StatusOr<Figure> Beside(const OpenBlasJob& peer, double target,
                                absl::FunctionRef<absl::StatusOr<double>()> time) {
    std::vector<double> samples;
    if (settings_.Wants("openblas")) harness_->TakeTurnsWith([&] { samples.push_back(peer()); });
    const absl::StatusOr<double> seconds = time();
    harness_->TakeTurnsWith(nullptr);
    BLASD_RETURN_IF_ERROR(seconds.status());
    Figure figure{.value = *seconds, .target = Target::AtLeast(target)};
    if (samples.empty()) return figure;
    samples.erase(samples.begin(), samples.end() - settings_.runs);  // Those that warmed it up.
    figure.peers = {{"OpenBLAS", Quantile(samples, 0.5)}};
    return figure;
  }

  absl::Status Use(DType type) {
    if (!harness_) {
      BLASD_ASSIGN_OR_RETURN(harness_, Harness::Create(settings_));
      BLASD_ASSIGN_OR_RETURN(const DaemonInfo info, harness_->client().Info());
      report_.Note("CPU back end", info.device);
      report_.Note("OpenBLAS", DescribeOpenBlas());
    }
    if (x_ && x_->type() == type) return absl::OkStatus();
    BLASD_RETURN_IF_ERROR(harness_->Use(type));
    host_x_ = RandomArray(type, harness_->Rows(0).n);
    BLASD_ASSIGN_OR_RETURN(x_, harness_->client().Upload(type, host_x_->bytes()));
    return absl::OkStatus();
  }

  Settings settings_;
  Report& report_;
  std::optional<Harness> harness_;  // Its operand is y.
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
