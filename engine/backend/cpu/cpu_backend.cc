#include "engine/backend/cpu/cpu_backend.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "blasd/error.h"
#include "engine/backend/cpu/workers.h"
#include "kernels/cpu/kernels.h"

namespace blasd::engine {
namespace {

constexpr int kStreams = 4;
// A unit is usually 32 KiB or more, and waking a thread costs about as much as reading a few.
constexpr int64_t kMinUnitsPerRange = 8;

int CountCores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend()
      : cores_(CountCores()),
        info_{.backend = "cpu",
              .name = absl::StrCat(kernels::cpu::SimdTarget(), ", ", cores_, " threads"),
              // Half is left for other programs.
              .free_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2,
              .streams = kStreams},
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
    if (group.caller_waits && group.runs.front().program->small) return done(Execute(group));
    workers_.Post(
        [this, group = std::move(group), done = std::move(done)] { done(Execute(group)); });
  }

 private:
  RunResults Execute(const RunGroup& group) {
    RunResults results;
    for (const Run& run : group.runs) results.push_back(Execute(run));
    return results;
  }

  RunResult Execute(const Run& run) {
    const auto start = std::chrono::steady_clock::now();
    const kernels::Program& program = *run.program;
    RunResult result{.checks = std::vector<kernels::CheckCounts>(program.checks),
                     .reply = std::string(program.reply_bytes, '\0')};
    std::vector addresses = {run.scratch, reinterpret_cast<std::byte*>(result.reply.data())};
    addresses.insert(addresses.end(), run.buffers.begin(), run.buffers.end());
    std::vector<kernels::Number> scalars;
    for (const auto& scalar : run.scalars) scalars.push_back({scalar.real(), scalar.imag()});
    kernels::RunTable table = {program.image.data(), addresses.data(), scalars.data(),
                               result.checks.data(), /*alarm=*/0};

    for (int index = 0; index < std::ssize(program.launches); ++index) {
      const DType type = program.launches[index].type;
      const int64_t units = kernels::cpu::BeginLaunch(table, index);
      workers_.ParallelFor(units, kMinUnitsPerRange, cores_ - 1, [&](int64_t begin, int64_t end) {
        kernels::cpu::RunUnits(table, index, type, begin, end);
      });
      if (units > 0) kernels::cpu::EndLaunch(table, index, type);
    }
    result.device_seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
  }

  int cores_;
  DeviceInfo info_;
  Workers workers_;
};

}  // namespace

std::unique_ptr<Backend> OpenCpuBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace blasd::engine
