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
  const char* in_torch;
};

constexpr Job kNorm = {"nrm2", Norm, "norm"};
constexpr Job kNormAndPeak = {"nrm2 + iamax", NormAndPeak, "norm_and_peak"};
constexpr Job kColumns = {"nrm2 + iamax down the columns", NormAndPeakOfColumns, "columns"};
constexpr Job kScale = {"scal + nrm2 + iamax", ScaleNormAndPeak, "scale_norm_and_peak"};
constexpr Job kNormalize = {"normalize", NormalizeRows, "normalize"};
constexpr Job kClip = {"clip GPT-2's 148 tensors", ClipModel, "clip_model"};
constexpr Job kNearest = {"cosines and the best", NearestRow, "nearest_row"};

struct Row {
  std::string_view id;
  const Job* job;
  int64_t n;
  std::optional<double> target;  // Times the floor, for random data on a GPU.
  DType type = DType::kF32;
  bool half_zeros = false;
};

// Rows on the same data stand together, so that it is made once.
constexpr auto kTable = std::to_array<Row>({
    {"K1", &kNorm, 0, 1.08, DType::kF64},
    {"K1", &kNorm, 0, 1.08, DType::kC64},
    {"K7", &kNormAndPeak, 1024, 1.15, DType::kF16},
    {"K7", &kNormAndPeak, 1024, std::nullopt, DType::kF16, true},
    {"K7", &kNormAndPeak, 1024, 1.15, DType::kBf16},
    {"K7", &kNormAndPeak, 1024, std::nullopt, DType::kBf16, true},
    {"K2", &kNormAndPeak, 1024, std::nullopt, DType::kF32, true},
    {"K1", &kNorm, 0, 1.08},
    {"K2", &kNormAndPeak, 1024, 1.08},
    {"K3", &kScale, 0, 1.10},
    {"K3", &kScale, 1024, 1.10},
    {"K4", &kNormAndPeak, 16, 1.20},
    {"K4", &kNormAndPeak, 128, 1.20},
    {"K5", &kNormAndPeak, 77, 1.35},
    {"K5", &kNormAndPeak, 301, 1.35},
    {"K5", &kNormAndPeak, 1001, 1.35},
    {"K5", &kNormAndPeak, 3, 2.0},
    {"K6", &kColumns, 1024, 1.20},
    {"K8", &kNormalize, 128, 1.10},
    {"K8", &kNormalize, 1024, 1.10},
    {"K8", &kNormalize, 4096, 1.10},
    {"K8", &kNormalize, 16384, 1.10},
    {"K9", &kNormalize, 0, 1.08},
    {"K10", &kClip, 0, 1.20},
    {"K11", &kNearest, 1024, 1.15},
});

constexpr std::string_view kSweep = "sweep";
constexpr double kSweepTarget = 1.6;

RowName NameOf(const Row& row) {
  const std::string shape = row.n > 0           ? absl::StrCat(", rows of ", row.n)
                            : row.job == &kClip ? ""
                                                : ", one vector";
  return {std::string(row.id), absl::StrCat(row.job->title, shape, ", ", Name(row.type),
                                            row.half_zeros ? ", half zeros" : "")};
}

// Compiling for each length of the sweep, or for 148 tensors, would take minutes.
TorchCase InTorch(const Row& row) {
  return {row.job->in_torch, row.n, row.type, row.half_zeros,
          /*compiles=*/row.id != kSweep && row.job != &kClip};
}

std::vector<Row> WantedRows(const Settings& settings, const Report& report) {
  std::vector<Row> rows(kTable.begin(), kTable.end());
  for (int64_t power = 8; power <= settings.operand_bytes() / SizeOf(DType::kF32); power *= 2) {
    for (const int64_t n : {power - 1, power, power + 1}) {
      rows.push_back({kSweep, &kNormAndPeak, n, kSweepTarget});
    }
  }
  std::erase_if(rows, [&](const Row& row) { return !report.Wants(NameOf(row)); });
  return rows;
}

absl::StatusOr<Ceilings> MeasureCeilings(Rig& rig, Report& report) {
  BLASD_ASSIGN_OR_RETURN(const Ceilings ceilings, rig.yardstick().MeasureCeilings());
  const int64_t bytes = rig.settings().operand_bytes();
  report.Note("ceilings",
              absl::StrFormat("%d MiB is read in %.0f us and copied in %.0f us", bytes / kMiB,
                              ceilings.Floor(bytes, 0) * 1e6, ceilings.Floor(bytes, bytes) * 1e6));
  return ceilings;
}

}  // namespace

void OrderKernelPeers(const Settings& settings, const Report& report, TorchPeer& torch) {
  for (const Row& row : WantedRows(settings, report)) torch.Order(InTorch(row));
}

void RunKernelRows(const Settings& settings, const TorchPeer& torch, Report& report) {
  const std::vector<Row> rows = WantedRows(settings, report);
  if (rows.empty()) return;
  absl::StatusOr<Rig> rig = Rig::Create(settings);
  std::optional<Ceilings> ceilings;
  for (const Row& row : rows) {
    report.Add(NameOf(row), [&]() -> absl::StatusOr<Figure> {
      BLASD_RETURN_IF_ERROR(rig.status());
      BLASD_RETURN_IF_ERROR(rig->Use(row.type, row.half_zeros));
      if (!ceilings) {
        BLASD_ASSIGN_OR_RETURN(ceilings, MeasureCeilings(*rig, report));
      }
      BLASD_ASSIGN_OR_RETURN(const Measurement measured, row.job->run(*rig, row.n));
      Figure figure{.value = measured.seconds,
                    .floor = ceilings->Floor(measured.reads, measured.writes),
                    .peers = torch.Times(InTorch(row))};
      if (measured.vendor) figure.peers.insert(figure.peers.begin(), *measured.vendor);
      if (row.target && settings.gpu) figure.target = Target::AtMost(*row.target);
      if (row.id == kSweep) figure.row_length = row.n;
      return figure;
    });
  }
}

}  // namespace blasd::bench
