// The service without its transport: takes a graph through validation, planning and the scheduler.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "blasd/daemon_info.h"
#include "blasd/explanation.h"
#include "blasd/graph_spec.h"
#include "server/backend/backend.h"
#include "server/engine/buffer_store.h"
#include "server/engine/job.h"
#include "server/engine/lease_table.h"
#include "server/engine/plan_cache.h"
#include "server/memory/pool.h"
#include "server/scheduler/scheduler.h"
#include "server/telemetry/call_log.h"

namespace blasd::server {

struct EngineOptions {
  int64_t memory_limit = 0;
  absl::Duration lease_timeout = absl::InfiniteDuration();
  // Called once, on any thread, at the first device fault. All work fails from then on.
  std::function<void(const absl::Status&)> on_fault = [](const absl::Status&) {};
};

// Thread-safe, and safe on any input; a refused request changes nothing. `backend` and `log` must
// outlive it, and it must outlive the leases, buffers and jobs that it hands out.
class Engine {
 public:
  Engine(Backend& backend, CallLog& log, EngineOptions options);
  // Stops.
  ~Engine();

  LeaseTable& leases() { return leases_; }
  BufferStore& buffers() { return buffers_; }

  // These queue a job without waiting for the device.
  absl::StatusOr<std::shared_ptr<AcceptedJob>> Submit(const Lease& lease, const GraphSpec& spec,
                                                      std::optional<CheckMode> check);
  absl::StatusOr<std::shared_ptr<AcceptedJob>> Submit(const Lease& lease, const Prepared& prepared,
                                                      const Bindings& bindings);

  JobState StateOf(const AcceptedJob& job) const;
  // True if the job had not started, and now never will.
  bool Cancel(const AcceptedJob& job);

  absl::StatusOr<std::shared_ptr<const Prepared>> Prepare(const GraphSpec& spec,
                                                          std::optional<CheckMode> check);
  absl::StatusOr<Explanation> Explain(const GraphSpec& spec, std::optional<CheckMode> check) const;

  DaemonInfo Info() const;

  // Ends queued and later jobs with UNAVAILABLE, and waits for the running ones.
  void Stop() { scheduler_.Stop(); }

 private:
  using Buffers = std::vector<std::shared_ptr<DeviceBuffer>>;

  struct PlanChoice {
    std::shared_ptr<const PlannedGraph> planned;
    bool reused = false;
  };

  // Adds the buffer to `held`, which so comes to match Inputs::buffers.
  absl::StatusOr<BufferShape> Hold(BufferId id, Buffers& held) const;
  absl::StatusOr<ValidJob> Admit(const GraphSpec& spec, std::optional<CheckMode> check,
                                 Buffers& held) const;
  absl::StatusOr<PlanChoice> PlanFor(Graph graph);
  absl::StatusOr<std::shared_ptr<AcceptedJob>> Enqueue(const Lease& lease, PlanChoice choice,
                                                       const Inputs& inputs, Buffers held);
  Outcome Conclude(const PlanChoice& choice, const Buffers& held,
                   const absl::StatusOr<RunResult>& result);
  void LogCalls(const GraphSpec& spec);

  const DeviceInfo& device_;
  CallLog& log_;
  Pool pool_;
  Scheduler scheduler_;
  BufferStore buffers_;
  PlanCache plans_;
  LeaseTable leases_;

  std::atomic<int64_t> jobs_finished_ = 0;
  std::atomic<int64_t> passes_ = 0;
  std::atomic<int64_t> plan_cache_hits_ = 0;
  std::atomic<int64_t> graph_cache_hits_ = 0;
};

}  // namespace blasd::server
