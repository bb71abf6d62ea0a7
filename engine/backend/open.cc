#include "engine/backend/open.h"

#include <atomic>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "blasd/error.h"
#include "engine/backend/cards.h"
#include "engine/backend/cpu/cpu_backend.h"
#include "engine/backend/gpu_backend.h"

namespace blasd::engine {
namespace {

void WarnOfUnusedGpu(const absl::Status& reason, void (*warn)(const std::string&)) {
  const std::string cards = DescribeCards();
  if (cards.empty()) return;
  warn(absl::StrCat("working on the CPU, since ", reason.message(), ". ", cards,
                    " Choose the cpu back end to stop this warning."));
}

}  // namespace

void WarnOnce(const std::string& warning) {
  static std::atomic_flag warned;
  if (!warned.test_and_set()) std::fprintf(stderr, "blasd: warning: %s\n", warning.c_str());
}

bool AutoTakesGpu() {
  const absl::Status status = CountGpus().status();
  if (!absl::IsNotFound(status)) return true;
  WarnOfUnusedGpu(status, WarnOnce);
  return false;
}

absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(const BackendOptions& options) {
  if (options.choice == BackendChoice::kCpu) return OpenCpuBackend();
  absl::StatusOr<std::unique_ptr<Backend>> gpu = OpenGpuBackend(options);
  if (!absl::IsNotFound(gpu.status())) return gpu;
  if (options.choice == BackendChoice::kAuto) {
    WarnOfUnusedGpu(gpu.status(), options.warn);
    return OpenCpuBackend();
  }
  const std::string cards = DescribeCards();
  return Fail(Error::kInternalError,
              "the gpu back end was asked for, but there is no GPU: ", gpu.status().message(),
              cards.empty() ? "" : ". ", cards);
}

}  // namespace blasd::engine
