#include "engine/backend/cpu/cpu_backend.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "blasd/error.h"
#include "blasd/interrupt.h"
#include "engine/backend/cpu/execute.h"
#include "engine/backend/cpu/host_memory.h"
#include "engine/backend/direct_runner.h"
#include "kernels/cpu/kernels.h"

namespace blasd::engine {
namespace {

constexpr int kStreams = 4;
// A core reads this in about 10 ms, and the slowest kernels take some twenty times as long.
constexpr double kSliceCostPerCore = 64 << 20;

int CountCores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

class CpuBackend final : public Backend, public DirectRunner {
 public:
  CpuBackend()
      : cores_(CountCores()),
        info_{.backend = "cpu",
              .name = absl::StrCat(kernels::cpu::SimdTarget(), ", ", cores_, " threads"),
              // Half is left for other programs.
              .free_bytes = HostMemoryBytes() / 2,
              .streams = kStreams,
              .slice_cost = kSliceCostPerCore * cores_},
        workers_(cores_ - 1 + kStreams) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<Slab> Reserve(int64_t bytes) override {
    void* slab = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED) return Fail(Error::kMemoryError, "the host refused ", bytes, " bytes");
    madvise(slab, bytes, MADV_HUGEPAGE);
    return Slab(static_cast<std::byte*>(slab), [bytes](std::byte* start) { munmap(start, bytes); });
  }

  absl::Status Write(std::byte* device, std::span<const std::byte> host) override {
    return Copy(host.data(), device, std::ssize(host));
  }

  absl::Status Read(const std::byte* device, std::span<std::byte> host) override {
    return Copy(device, host.data(), std::ssize(host));
  }

  absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes) override {
    std::copy_n(from, bytes, to);
    return absl::OkStatus();
  }

  absl::Status Clear(std::byte* device, int64_t bytes) override {
    std::fill_n(device, bytes, std::byte{0});
    return absl::OkStatus();
  }

  void Start(int /*stream*/, RunGroup group, DoneCallback done) override {
    if (group.caller_waits && group.runs.front().program->small) return done(ExecuteAll(group));
    workers_.Post(
        [this, group = std::move(group), done = std::move(done)] { done(ExecuteAll(group)); });
  }

  DirectRunner* direct() override { return this; }

  // The system copies from an address that is not mapped without ending the process.
  absl::Status CheckMemory(std::span<const std::byte> bytes) override {
    if (bytes.empty()) return absl::OkStatus();
    std::array<std::byte, 2> copies = {};
    const iovec to = {copies.data(), copies.size()};
    const std::array<iovec, 2> ends = {
        {{const_cast<std::byte*>(&bytes.front()), 1}, {const_cast<std::byte*>(&bytes.back()), 1}}};
    const ssize_t copied = process_vm_readv(getpid(), &to, 1, ends.data(), ends.size(), 0);
    // Any other error is a sandbox that forbids the call.
    if (copied == 2 || (copied < 0 && errno != EFAULT)) return absl::OkStatus();
    return Fail(
        Error::kInvalidPointer,
        "the CPU cannot read the memory to view; if it is a GPU's, use a client of that GPU");
  }

  absl::StatusOr<RunResult> RunAndWait(const Run& run, CallerStream /*stream*/,
                                       Keep /*keep*/) override {
    return Execute(run, workers_, cores_ - 1, CanBeInterrupted());
  }
  absl::Status RunAndForget(const Run& run, CallerStream stream, Keep keep) override {
    return RunAndWait(run, stream, std::move(keep)).status();
  }
  absl::Status RunAndReport(const Run& run, CallerStream /*stream*/, bool /*after_others*/,
                            Done done) override {
    done(Execute(run, workers_, cores_ - 1, /*interruptible=*/false));
    return absl::OkStatus();
  }
  absl::StatusOr<bool> IsCaptured(CallerStream /*stream*/) override { return false; }
  absl::Status Capture(const Run& /*run*/, CallerStream /*stream*/, Keep /*keep*/) override {
    return Fail(Error::kInvalidValue, "the CPU has no streams to capture");
  }
  absl::Status AwaitStream(CallerStream /*stream*/) override { return absl::OkStatus(); }
  absl::Status AwaitDevice() override { return absl::OkStatus(); }

 private:
  absl::StatusOr<RunResults> ExecuteAll(const RunGroup& group) {
    RunResults results;
    for (const Run& run : group.runs) {
      BLASD_ASSIGN_OR_RETURN(results.emplace_back(),
                             Execute(run, workers_, cores_ - 1, /*interruptible=*/false));
    }
    return results;
  }

  int cores_;
  DeviceInfo info_;
  Workers workers_;
};

}  // namespace

std::unique_ptr<Backend> OpenCpuBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace blasd::engine
