#include <array>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "bench/jobs.h"
#include "bench/suites.h"

namespace blasd::bench {
namespace {

struct Job {
  const char* title;
  JobFunction run;
  const char* in_torch;  // Its function in torch_peer.py.
};

constexpr Job kNorm = {"nrm2", ReduceRows<Op::kNrm2>, "norm"};
constexpr Job kSum = {"sum", ReduceRows<Op::kSum>, "total"};
constexpr Job kMaxValue = {"max_value", ReduceRows<Op::kMaxValue>, "max_value"};
constexpr Job kArgmaxValue = {"argmax_value", ReduceRows<Op::kArgmaxValue>, "argmax_value"};
constexpr Job kNormAndIamax = {"nrm2 + iamax", NormAndIamax, "norm_and_iamax"};
constexpr Job kColumns = {"nrm2 + iamax down the columns", NormAndIamaxOfColumns, "columns"};
constexpr Job kScale = {"scal + nrm2 + iamax", ScaleNormAndIamax, "scale_norm_and_iamax"};
constexpr Job kNormalize = {"normalize", NormalizeRows, "normalize"};
constexpr Job kClip = {"clip GPT-2's 148 tensors", ClipModel, "clip_model"};
constexpr Job kNearest = {"cosines and the best", NearestRow, "nearest_row"};

struct KernelRow {
  std::string_view id;
  const Job* job;
  int64_t n;
  std::optional<double> target;  // Times the floor, for random data on a GPU.
  DType type = DType::kF32;
  bool half_zeros = false;
};

// Rows on the same data stand together, so that it is made once.
constexpr auto kTable = std::to_array<KernelRow>({
    {"K1", &kNorm, 0, 1.08, DType::kF64},
    {"K1", &kNorm, 0, 1.08, DType::kC64},
    {"K7", &kNormAndIamax, 1024, 1.15, DType::kF16},
    {"K7", &kNormAndIamax, 1024, std::nullopt, DType::kF16, true},
    {"K7", &kNormAndIamax, 1024, 1.15, DType::kBf16},
    {"K12", &kSum, 1024, std::nullopt, DType::kBf16},
    {"K12", &kMaxValue, 1024, std::nullopt, DType::kBf16},
    {"K12", &kArgmaxValue, 1024, std::nullopt, DType::kBf16},
    {"K7", &kNormAndIamax, 1024, std::nullopt, DType::kBf16, true},
    {"K2", &kNormAndIamax, 1024, std::nullopt, DType::kF32, true},
    {"K1", &kNorm, 0, 1.08},
    {"K2", &kNormAndIamax, 1024, 1.08},
    {"K3", &kScale, 0, 1.10},
    {"K3", &kScale, 1024, 1.10},
    {"K4", &kNormAndIamax, 16, 1.20},
    {"K4", &kNormAndIamax, 128, 1.20},
    {"K5", &kNormAndIamax, 77, 1.35},
    {"K5", &kNormAndIamax, 301, 1.35},
    {"K5", &kNormAndIamax, 1001, 1.35},
    {"K5", &kNormAndIamax, 3, 2.0},
    {"K6", &kColumns, 1024, 1.20},
    {"K8", &kNormalize, 128, 1.10},
    {"K8", &kNormalize, 1024, 1.10},
    {"K8", &kNormalize, 4096, 1.10},
    {"K8", &kNormalize, 16384, 1.10},
    {"K9", &kNormalize, 0, 1.08},
    {"K10", &kClip, 0, 1.20},
    {"K11", &kNearest, 1024, 1.15},
    {"K12", &kSum, 0},
    {"K12", &kSum, 1024},
    {"K12", &kMaxValue, 0},
    {"K12", &kMaxValue, 1024},
    {"K12", &kArgmaxValue, 0},
    {"K12", &kArgmaxValue, 1024},
});

constexpr std::string_view kSweep = "sweep";
constexpr double kSweepTarget = 1.6;

RowName NameOf(const KernelRow& row) {
  const std::string shape = row.n > 0           ? absl::StrCat(", rows of ", row.n)
                            : row.job == &kClip ? ""
                                                : ", one vector";
  return {std::string(row.id), absl::StrCat(row.job->title, shape, ", ", Name(row.type),
                                            row.half_zeros ? ", half zeros" : "")};
}

// Compiling for each length of the sweep, or for 148 tensors, would take minutes.
TorchCase InTorch(const KernelRow& row) {
  return {row.job->in_torch, row.n, row.type, row.half_zeros,
          /*compiles=*/row.id != kSweep && row.job != &kClip};
}

std::vector<KernelRow> WantedKernelRows(const Settings& settings, const Report& report) {
  std::vector<KernelRow> rows(kTable.begin(), kTable.end());
  for (int64_t power = 8; power <= settings.operand_bytes() / SizeOf(DType::kF32); power *= 2) {
    for (const int64_t n : {power - 1, power, power + 1}) {
      rows.push_back({kSweep, &kNormAndIamax, n, kSweepTarget});
    }
  }
  std::erase_if(rows, [&](const KernelRow& row) { return !report.Wants(NameOf(row)); });
  return rows;
}

absl::StatusOr<ByteTimes> MeasureByteTimes(Harness& harness, Report& report) {
  BLASD_ASSIGN_OR_RETURN(const ByteTimes byte_times, harness.bare_device().MeasureByteTimes());
  const int64_t bytes = harness.settings().operand_bytes();
  report.Note("memory", absl::StrFormat("%d MiB is read in %.0f us and copied in %.0f us",
                                        bytes / kMiB, byte_times.Floor(bytes, 0) * 1e6,
                                        byte_times.Floor(bytes, bytes) * 1e6));
  return byte_times;
}

}  // namespace

void RequestKernelPeers(const Settings& settings, const Report& report, TorchPeer& torch) {
  for (const KernelRow& row : WantedKernelRows(settings, report)) torch.Request(InTorch(row));
}

void RunKernelRows(const Settings& settings, const TorchPeer& torch, Report& report) {
  const std::vector<KernelRow> rows = WantedKernelRows(settings, report);
  if (rows.empty()) return;
  absl::StatusOr<Harness> harness = Harness::Create(settings);
  std::optional<ByteTimes> byte_times;
  for (const KernelRow& row : rows) {
    report.Add(NameOf(row), [&]() -> absl::StatusOr<Figure> {
      BLASD_RETURN_IF_ERROR(harness.status());
      BLASD_RETURN_IF_ERROR(harness->Use(row.type, row.half_zeros));
      if (!byte_times) {
        BLASD_ASSIGN_OR_RETURN(byte_times, MeasureByteTimes(*harness, report));
      }
      BLASD_ASSIGN_OR_RETURN(const Measurement measured, row.job->run(*harness, row.n));
      Figure figure{.value = measured.seconds,
                    .floor = byte_times->Floor(measured.reads, measured.writes),
                    .peers = torch.Times(InTorch(row))};
      if (measured.vendor) figure.peers.insert(figure.peers.begin(), *measured.vendor);
      if (row.target && settings.gpu) figure.target = Target::AtMost(*row.target);
      if (row.id == kSweep) figure.row_length = row.n;
      return figure;
    });
  }
}

}  // namespace blasd::bench
