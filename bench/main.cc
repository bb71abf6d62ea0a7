// Measures the speed table on a GPU, beside the memory's own ceilings and the vendor's BLAS.
//
//   blasd_bench [ROW...]     rows such as K3; all of them by default
//
// Exits 1 if a row misses its target, and 2 on a wrong result or any other error.
#include <algorithm>
#include <iostream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "bench/jobs.h"
#include "server/daemon.h"

namespace blasd::bench {
namespace {

constexpr int kRuns = 21;

struct Row {
  const char* id;
  const char* title;
  JobFunction job;
  int64_t n;
  std::optional<double> target;  // Times the floor. The targets are for random data.
  DType type = DType::kF32;
  bool half_zeros = false;
};

// Rows on the same data stand together, so that it is made once.
constexpr auto kRows = std::to_array<Row>({
    {"K1", "nrm2, one vector", Norm, 0, 1.08},
    {"K2", "nrm2 + iamax, rows of", NormAndPeak, 1024, 1.08},
    {"K3", "scal + nrm2 + iamax, one vector", ScaleNormAndPeak, 0, 1.10},
    {"K3", "scal + nrm2 + iamax, rows of", ScaleNormAndPeak, 1024, 1.10},
    {"K4", "nrm2 + iamax, rows of", NormAndPeak, 16, 1.20},
    {"K4", "nrm2 + iamax, rows of", NormAndPeak, 128, 1.20},
    {"K5", "nrm2 + iamax, rows of", NormAndPeak, 77, 1.35},
    {"K5", "nrm2 + iamax, rows of", NormAndPeak, 301, 1.35},
    {"K5", "nrm2 + iamax, rows of", NormAndPeak, 1001, 1.35},
    {"K5", "nrm2 + iamax, rows of", NormAndPeak, 3, 2.0},
    {"K6", "nrm2 + iamax, columns of 262144 x", NormAndPeakOfColumns, 1024, 1.20},
    {"K8", "normalize, rows of", NormalizeRows, 128, 1.10},
    {"K8", "normalize, rows of", NormalizeRows, 1024, 1.10},
    {"K8", "normalize, rows of", NormalizeRows, 4096, 1.10},
    {"K8", "normalize, rows of", NormalizeRows, 16384, 1.10},
    {"K9", "normalize, one vector", NormalizeRows, 0, 1.08},
    {"K10", "clip GPT-2's 148 tensors", ClipModel, 0, 1.20},
    {"K11", "cosines and the best, rows of", NearestRow, 1024, 1.15},
    {"K2", "nrm2 + iamax, rows of", NormAndPeak, 1024, std::nullopt, DType::kF32, true},
    {"K1", "nrm2, one vector", Norm, 0, 1.08, DType::kF64},
    {"K1", "nrm2, one vector", Norm, 0, 1.08, DType::kC64},
    {"K7", "nrm2 + iamax, rows of", NormAndPeak, 1024, 1.15, DType::kF16},
    {"K7", "nrm2 + iamax, rows of", NormAndPeak, 1024, std::nullopt, DType::kF16, true},
    {"K7", "nrm2 + iamax, rows of", NormAndPeak, 1024, 1.15, DType::kBf16},
    {"K7", "nrm2 + iamax, rows of", NormAndPeak, 1024, std::nullopt, DType::kBf16, true},
});

std::string Microseconds(double seconds) { return absl::StrFormat("%.0f", seconds * 1e6); }

void PrintLine(const std::array<std::string, 8>& cells) {
  std::cout << absl::StrFormat("| %-3s | %-38s | %-16s | %5s | %5s | %6s | %5s | %-12s |\n",
                               cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6],
                               cells[7])
            << std::flush;
}

// Whether the row met its target.
absl::StatusOr<bool> RunRow(Rig& rig, const Ceilings& ceilings, const Row& row) {
  BLASD_RETURN_IF_ERROR(rig.Use(row.type, row.half_zeros));
  BLASD_ASSIGN_OR_RETURN(const Measurement measured, row.job(rig, row.n));
  const double floor = ceilings.Floor(measured.reads, measured.writes);
  const double ratio = measured.seconds / floor;
  const bool met = ratio <= row.target.value_or(ratio);
  PrintLine({row.id, row.n == 0 ? row.title : absl::StrCat(row.title, " ", row.n),
             absl::StrCat(Name(row.type), row.half_zeros ? ", half zeros" : ""),
             Microseconds(measured.seconds), Microseconds(floor),
             measured.peer_seconds ? Microseconds(*measured.peer_seconds) : "",
             absl::StrFormat("%.3f", ratio),
             row.target ? absl::StrFormat("%.2f%s", *row.target, met ? "" : " missed") : ""});
  return met;
}

absl::StatusOr<bool> RunTable(const std::vector<std::string>& chosen) {
  for (const std::string& id : chosen) {
    if (std::ranges::count(kRows, id, &Row::id) == 0) {
      return Fail(Error::kInvalidValue, "usage: blasd_bench [ROW...], with rows from K1 to K11");
    }
  }
  BLASD_ASSIGN_OR_RETURN(
      const auto daemon,
      server::Daemon::Start({.backend = {.choice = server::BackendChoice::kGpu}}));
  BLASD_ASSIGN_OR_RETURN(const Client client, Client::Connect(daemon->InProcessChannel()));
  BLASD_ASSIGN_OR_RETURN(const DaemonInfo info, client.Info());
  BLASD_ASSIGN_OR_RETURN(Rig rig, Rig::Create(client, kRuns));
  BLASD_RETURN_IF_ERROR(rig.Use(DType::kF32, /*half_zeros=*/false));
  BLASD_RETURN_IF_ERROR(rig.stopwatch().Load(rig.original().bytes()));
  BLASD_ASSIGN_OR_RETURN(const Ceilings ceilings, rig.stopwatch().MeasureCeilings());

  std::cout << info.device << ": 1 GiB is read in " << Microseconds(ceilings.read * kOperandBytes)
            << " us and copied in " << Microseconds(ceilings.copy * kOperandBytes)
            << " us. Times are in us, the median of " << kRuns << " runs.\n\n";
  PrintLine({"Row", "Job", "Data", "blasd", "Floor", "cuBLAS", "Ratio", "Target"});
  PrintLine({"---", "---", "---", "---:", "---:", "---:", "---:", "---"});
  bool all_met = true;
  for (const Row& row : kRows) {
    if (!chosen.empty() && std::ranges::count(chosen, row.id) == 0) continue;
    BLASD_ASSIGN_OR_RETURN(const bool met, RunRow(rig, ceilings, row));
    all_met &= met;
  }
  return all_met;
}

}  // namespace
}  // namespace blasd::bench

int main(int argc, char** argv) {
  const absl::StatusOr<bool> all_met = blasd::bench::RunTable({argv + 1, argv + argc});
  if (all_met.ok()) return *all_met ? 0 : 1;
  std::cerr << "blasd_bench: " << all_met.status().message() << '\n';
  return 2;
}
