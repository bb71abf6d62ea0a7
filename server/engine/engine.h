// The service without its transport: takes tenants' jobs from admission to their outcomes.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "blasd/daemon_info.h"
#include "engine/backend/backend.h"
#include "engine/memory/pool.h"
#include "engine/scheduler/scheduler.h"
#include "server/engine/admission.h"
#include "server/engine/job.h"
#include "server/engine/tenant.h"
#include "server/engine/tenant_limits.h"
#include "server/engine/transfers.h"
#include "server/telemetry/call_log.h"

namespace blasd::engine {

struct EngineOptions {
  int64_t memory_limit = 0;
  absl::Duration lease_timeout = absl::Seconds(300);
  TenantLimits tenant_limits;
  // If false, no thread calls Age, and time passes only when the owner says so.
  bool keeps_time = true;
  // Called once, on any thread, at the first device fault. All work fails from then on.
  std::function<void(const absl::Status&)> on_fault = [](const absl::Status&) {};
  // Called for each job that ends or is refused, but not for a repeat, with the time since it was
  // submitted. It runs on any thread, with no lock held, and delays the answer.
  std::function<void(const Outcome&, absl::Duration)> on_job_end = [](const Outcome&,
                                                                      absl::Duration) {};
};

struct EngineLoad {
  int64_t queued_jobs = 0;
  int64_t running_jobs = 0;
  int64_t leases = 0;
  int64_t kept_results = 0;
  int64_t named_buffers = 0;
  int64_t bytes_uploaded = 0;
  int64_t bytes_downloaded = 0;
};

// Thread-safe, and safe on any input; a refused request changes nothing. `backend` and `log` must
// outlive it, and it must outlive the leases, buffers and jobs that it hands out.
class Engine {
 public:
  Engine(Backend& backend, server::CallLog& log, EngineOptions options);
  // Stops.
  ~Engine();

  // Made on first use, and kept for as long as the engine.
  Tenant& tenant(const std::string& name) ABSL_LOCKS_EXCLUDED(mutex_);
  Transfers& transfers() { return transfers_; }
  const Admission& admission() const { return admission_; }

  absl::Duration lease_timeout() const { return options_.lease_timeout; }
  // How long a client may go on repeating a request. Ids are remembered for twice as long. A client
  // that stalls for the other half, between looking at its clock and sending, loses its lease.
  absl::Duration retry_window() const;

  // Queues a job, or finds the one that it repeats. `lease` is one of the tenant's. The caller must
  // dispatch the job's ticket before it waits for anything.
  absl::StatusOr<std::shared_ptr<AcceptedJob>> Accept(Tenant& tenant, const Lease& lease,
                                                      const JobRequest& request);
  // Lets jobs start. Those that are dispatched together can share a launch. With `attended`, the
  // call may wait for the device for a moment.
  void Dispatch(std::span<const Ticket> tickets, bool attended) {
    scheduler_.Dispatch(tickets, attended);
  }
  // Accepts one job and dispatches it, without waiting for the device.
  absl::StatusOr<std::shared_ptr<AcceptedJob>> Submit(Tenant& tenant, const Lease& lease,
                                                      const JobRequest& request);
  // Tells `on_job_end` of a job that was refused, by Accept or before it.
  void CountRefusal(const absl::Status& refusal) const;

  JobState StateOf(const AcceptedJob& job) const;
  // True if the job had not started, and now never will.
  bool Cancel(const AcceptedJob& job);

  DaemonInfo Info(Tenant& tenant) const;
  // These two cover all tenants, and so are for the operator alone.
  DaemonInfo Info() ABSL_LOCKS_EXCLUDED(mutex_);
  EngineLoad Load() ABSL_LOCKS_EXCLUDED(mutex_);

  // Notes that at least `step` has passed since the last call: leases lapse, and ids are forgotten.
  // Counting steps, not reading a clock, means that a daemon which was suspended punishes nobody.
  void Age(absl::Duration step) ABSL_LOCKS_EXCLUDED(mutex_);

  // Treats an INTERNAL_ERROR that was seen elsewhere as a device fault.
  void ReportFault(const absl::Status& fault) { scheduler_.Observe(fault).IgnoreError(); }
  // Refuses later jobs, and lets the others finish until `deadline`, when it ends those still
  // queued. Both get UNAVAILABLE. False if some are still running.
  bool Drain(absl::Time deadline) { return scheduler_.Drain(deadline); }
  // Ends queued and later jobs with UNAVAILABLE, and waits for the running ones.
  void Stop() { scheduler_.Stop(); }

 private:
  // Makes the job, and the work that runs it.
  absl::StatusOr<std::shared_ptr<AcceptedJob>> MakeJob(Tenant& tenant, const Lease& lease,
                                                       const JobSource& source, Work& work);
  void Finish(Tenant& tenant, AcceptedJob& job, const absl::StatusOr<RunResult>& result);
  Outcome Conclude(Tenant& tenant, const AcceptedJob& job, const RunResult& result);
  using NamedTenant = std::pair<std::string_view, Tenant*>;
  std::vector<NamedTenant> Tenants() ABSL_LOCKS_EXCLUDED(mutex_);
  void KeepTime();

  Backend& backend_;
  server::CallLog& log_;
  const EngineOptions options_;
  const Admission admission_;
  Pool pool_;
  Scheduler scheduler_;
  Transfers transfers_;

  absl::Mutex mutex_;
  absl::node_hash_map<std::string, Tenant> tenants_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> has_several_tenants_ = false;

  absl::Notification stopping_;
  std::jthread timekeeper_;
};

}  // namespace blasd::engine
