// Measures every speed and memory target, beside the device's own memory and other libraries.
#include <CLI/CLI.hpp>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "bench/grid_cell.h"
#include "bench/openblas_peer.h"
#include "bench/suites.h"
#include "bench/timing.h"
#include "blasd/error.h"
#include "engine/backend/open.h"

namespace blasd::bench {
namespace {

constexpr const char* kDescription = R"(Measures blasd against its targets.

  K1 to K12   kernels, against the time that the memory alone needs
  sweep       K2 on row lengths at and beside each power of two
  G1 to G4    the grid of jobs, types and shapes, on a GPU
  S1 to S6    through a socket, against an empty gRPC service or a peer
  C1, C2      the CPU back end, against OpenBLAS
  C3, C4      the grid on the CPU back end, against its own f32 nrm2 and scal
  P1 to P7    from Python, against NumPy, PyTorch, the kernels or the C++ client
  P8          from Python, with no targets: imports, first calls, other shapes and types
  T1 to T4    a training step's calls of blasd.torch, against PyTorch's
  F1, F2      check and diff on files, against a script on each format's library
  B1 to B3    the C library on a GPU, against the vendor's BLAS or the floor
  B4          swap and rot in a graph on a GPU, against the floor
  R1 to R3    reproducible sums, against the floor, on a GPU and on the CPU
  M1 to M4    scratch, host memory, planning time and idle time

It exits with 1 if a row misses its target, and 2 after a wrong result or another error.
)";

struct Options {
  std::vector<std::string> rows;
  std::string backend = "auto";
  std::string jobs;
  std::string python = "python3";
  std::string json;
  Settings settings = {
      .runs = 21, .shrink = 1, .peers = {"vendor", "torch", "compile", "openblas"}};
};

absl::Status Usage(const std::string& message) { return absl::InvalidArgumentError(message); }

std::vector<std::string> KnownRows() {
  std::vector<std::string> known = {"sweep"};
  for (const auto& [group, count] : {std::pair{"K", 12},
                                     {"G", 4},
                                     {"S", 6},
                                     {"C", 4},
                                     {"P", 8},
                                     {"T", 4},
                                     {"F", 2},
                                     {"B", 4},
                                     {"R", 3},
                                     {"M", 4}}) {
    known.emplace_back(group);
    for (int i = 1; i <= count; ++i) known.push_back(absl::StrCat(group, i));
  }
  return known;
}

void AddGridOptions(CLI::App& app, GridChoice& grid) {
  const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* help) {
    return app.add_option(name, list, help)->delimiter(',')->allow_extra_args(false);
  };
  std::vector<std::string> jobs;
  for (const GridJob& job : GridJobs()) jobs.push_back(job.name);
  std::vector<std::string> types;
  for (const DType type : kElementTypes) types.emplace_back(Name(type));
  add_list("--grid-jobs", grid.jobs, "Separated by commas")->check(CLI::IsMember(jobs));
  add_list("--grid-types", grid.types, "Separated by commas")->check(CLI::IsMember(types));
  add_list("--grid-shapes", grid.shapes, "Any widths, and random for three more")
      ->check([](const std::string& name) -> std::string {
        if (name == "random" || GridShape::Parse(name)) return "";
        return name + " is not a width, cols, mid, inc2 or random";
      });
  grid.seed = std::random_device()();
  app.add_option("--grid-seed", grid.seed, "Repeats a run's random widths and data")
      ->default_str("");
}

void AddOptions(CLI::App& app, Options& options) {
  app.add_option("rows", options.rows, "A letter alone stands for all its rows. By default, all.")
      ->check(CLI::IsMember(KnownRows()).description(""));
  app.option_defaults()->always_capture_default();
  app.add_option("--backend", options.backend, "The C rows and R3 always use the CPU")
      ->check(CLI::IsMember({"auto", "gpu", "cpu"}));
  app.add_option("--jobs", options.jobs, "Only jobs that match a pattern, as in '*of 77,*;*f16'");
  app.add_option("--peers", options.settings.peers, "Separated by commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"vendor", "torch", "compile", "openblas", "none"}));
  app.add_option("--python", options.python,
                 "The interpreter for the P, T and F rows, and PyTorch");
  app.add_option("--json", options.json, "A file for the results");
  app.add_option("--runs", options.settings.runs, "How many runs a median is taken of")
      ->check(CLI::Range(1, 10'000));
  app.add_option("--shrink", options.settings.shrink,
                 "Divides every size, for a quick trial whose verdicts mean little")
      ->check(CLI::IsMember({1, 2, 4, 8, 16, 32, 64}));
  AddGridOptions(app, options.settings.grid);
}

absl::StatusOr<engine::DeviceInfo> FindDevice(const std::string& name) {
  using enum engine::BackendChoice;
  const auto choice = name == "gpu" ? kGpu : name == "cpu" ? kCpu : kAuto;
  BLASD_ASSIGN_OR_RETURN(const auto backend, engine::OpenBackend({.choice = choice}));
  return backend->info();
}

absl::StatusOr<int> Run(Options options) {
  Settings& settings = options.settings;
  settings.python = absl::StrSplit(options.python, ' ', absl::SkipEmpty());
  if (!options.json.empty() && !std::ofstream(options.json, std::ios::app)) {
    return Usage("cannot write " + options.json);
  }
  BLASD_ASSIGN_OR_RETURN(const engine::DeviceInfo device, FindDevice(options.backend));
  settings.gpu = device.backend == "gpu";

  std::string scratch = std::filesystem::temp_directory_path() / "blasd-bench-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) return Usage("cannot make a folder like " + scratch);
  settings.scratch = scratch;
  const absl::Cleanup remove_scratch = [&] { std::filesystem::remove_all(scratch); };

  const Timer timer;
  Report report({options.rows, absl::StrSplit(options.jobs, ';', absl::SkipEmpty())}, options.json);
  report.Note("device", device.name);
  report.Note("host", absl::StrCat(Cores(), " cores"));
  if (settings.shrink > 1) report.Note("sizes", absl::StrCat("divided by ", settings.shrink));
  TorchPeer torch(settings);
  RequestKernelPeers(settings, report, torch);
  RequestGridPeers(settings, report, torch);
  RequestServicePeers(report, torch);
  torch.Run(report);
  RunKernelRows(settings, torch, report);
  RunGridRows(settings, torch, report);
  RunServiceRows(settings, torch, report);
  RunCpuRows(settings, report);
  RunHelperRows(settings, report);
  RunPythonClientRows(settings, report);
  RunTrainingRows(settings, report);
  RunCLibraryRows(settings, report);
  RunMemoryRows(settings, report);
  RunFileRows(settings, report);  // Last, since they take longest and need no GPU.
  report.Note("took", absl::StrFormat("%.0f s", timer.seconds()));
  return report.Finish();
}

}  // namespace
}  // namespace blasd::bench

int main(int argc, char** argv) try {
  blasd::bench::RestartForOpenBlas(argv);
  // As the daemon and the empty service do.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  blasd::bench::Options options;
  CLI::App app(blasd::bench::kDescription);
  blasd::bench::AddOptions(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::StatusOr<int> status = blasd::bench::Run(options);
  if (status.ok()) return *status;
  std::cerr << "blasd_bench: " << status.status().message() << '\n';
  return 2;
} catch (const std::exception& error) {
  std::cerr << "blasd_bench: " << error.what() << '\n';
  return 2;
}
