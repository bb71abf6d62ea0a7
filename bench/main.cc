// Measures every speed and memory target, beside the machine's own ceilings and other libraries.
#include <bit>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "bench/suites.h"
#include "bench/timing.h"
#include "blasd/error.h"
#include "server/backend/open.h"

ABSL_FLAG(std::string, backend, "auto", "auto, gpu or cpu. The C rows always use the CPU.");
ABSL_FLAG(std::string, jobs, "",
          "Only jobs that match one of these patterns, as in '*of 77,*;*f16'");
ABSL_FLAG(std::string, peers, "vendor,torch,compile,openblas", "Some of these, or none");
ABSL_FLAG(std::string, python, "python3", "The command that runs PyTorch");
ABSL_FLAG(std::string, json, "", "A file for the results");
ABSL_FLAG(int, runs, 21, "How many runs a median is taken of");
ABSL_FLAG(int, shrink, 1, "Divides every size, for a quick trial: a power of two up to 64");

namespace blasd::bench {
namespace {

constexpr const char* kUsage = R"(measures blasd against its targets.

  blasd_bench [OPTION...] [ROW...]

  K1 to K11   kernels, against the time that the memory alone needs
  sweep       K2 on row lengths at and beside each power of two
  S1 to S6    through a socket, against an empty gRPC service or a peer
  C1, C2      the CPU back end, against OpenBLAS
  M1 to M4    scratch, host memory, planning time and idle time

A letter alone stands for all its rows. With no ROW, all are run.
It exits with 1 if a row misses its target, and 2 after a wrong result or another error.)";

absl::Status Usage(const std::string& message) { return absl::InvalidArgumentError(message); }

absl::Status CheckRows(const std::vector<std::string>& ids) {
  std::vector<std::string> known = {"sweep"};
  for (const auto& [group, count] : {std::pair{"K", 11}, {"S", 6}, {"C", 2}, {"M", 4}}) {
    known.emplace_back(group);
    for (int i = 1; i <= count; ++i) known.push_back(absl::StrCat(group, i));
  }
  for (const std::string& id : ids) {
    if (std::ranges::count(known, id) == 0) return Usage("there is no row " + id);
  }
  return absl::OkStatus();
}

absl::StatusOr<Settings> ReadSettings() {
  Settings settings{.runs = absl::GetFlag(FLAGS_runs),
                    .shrink = absl::GetFlag(FLAGS_shrink),
                    .peers = absl::StrSplit(absl::GetFlag(FLAGS_peers), ','),
                    .python = absl::StrSplit(absl::GetFlag(FLAGS_python), ' ', absl::SkipEmpty())};
  if (settings.runs < 1) return Usage("--runs must be at least 1");
  if (!std::has_single_bit(static_cast<uint64_t>(settings.shrink)) || settings.shrink > 64) {
    return Usage("--shrink must be a power of two up to 64");
  }
  const std::vector<std::string> known = {"vendor", "torch", "compile", "openblas", "none"};
  for (const std::string& peer : settings.peers) {
    if (std::ranges::count(known, peer) == 0) return Usage("there is no peer '" + peer + "'");
  }
  return settings;
}

absl::StatusOr<server::DeviceInfo> FindDevice(const std::string& name) {
  using enum server::BackendChoice;
  if (name != "auto" && name != "gpu" && name != "cpu")
    return Usage("there is no back end " + name);
  const auto choice = name == "gpu" ? kGpu : name == "cpu" ? kCpu : kAuto;
  BLASD_ASSIGN_OR_RETURN(const auto backend, server::OpenBackend({.choice = choice}));
  return backend->info();
}

absl::StatusOr<int> Run(const std::vector<std::string>& ids) {
  BLASD_RETURN_IF_ERROR(CheckRows(ids));
  BLASD_ASSIGN_OR_RETURN(Settings settings, ReadSettings());
  const std::string json = absl::GetFlag(FLAGS_json);
  if (!json.empty() && !std::ofstream(json)) return Usage("cannot write " + json);
  BLASD_ASSIGN_OR_RETURN(const server::DeviceInfo device, FindDevice(absl::GetFlag(FLAGS_backend)));
  settings.gpu = device.backend == "gpu";

  std::string scratch = std::filesystem::temp_directory_path() / "blasd-bench-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) return Usage("cannot make a folder like " + scratch);
  settings.scratch = scratch;
  const absl::Cleanup remove_scratch = [&] { std::filesystem::remove_all(scratch); };

  const Timer timer;
  Report report({ids, absl::StrSplit(absl::GetFlag(FLAGS_jobs), ';', absl::SkipEmpty())}, json);
  report.Note("device", device.name);
  report.Note("host", absl::StrCat(Cores(), " cores"));
  if (settings.shrink > 1) report.Note("sizes", absl::StrCat("divided by ", settings.shrink));
  TorchPeer torch(settings);
  OrderKernelPeers(settings, report, torch);
  OrderServicePeers(report, torch);
  torch.Run(report);
  RunKernelRows(settings, torch, report);
  RunServiceRows(settings, torch, report);
  RunCpuRows(settings, report);
  RunMemoryRows(settings, report);
  report.Note("took", absl::StrFormat("%.0f s", timer.seconds()));
  return report.Finish();
}

}  // namespace
}  // namespace blasd::bench

int main(int argc, char** argv) {
  // As the daemon and the empty service do.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  absl::SetProgramUsageMessage(blasd::bench::kUsage);
  absl::SetFlagsUsageConfig({.contains_help_flags = [](absl::string_view file) {
    return absl::EndsWith(file, "main.cc");
  }});
  const std::vector<char*> words = absl::ParseCommandLine(argc, argv);
  const absl::StatusOr<int> status = blasd::bench::Run({words.begin() + 1, words.end()});
  if (status.ok()) return *status;
  std::cerr << "blasd_bench: " << status.status().message() << '\n';
  return 2;
}
