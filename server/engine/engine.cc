#include "server/engine/engine.h"

#include <algorithm>
#include <chrono>
#include <complex>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "blasd/error.h"
#include "blasd/limits.h"
#include "engine/plan/plan.h"
#include "server/telemetry/log.h"

namespace blasd::engine {
namespace {

using Clock = std::chrono::steady_clock;

constexpr absl::Duration kMinRetryWindow = absl::Minutes(5);
constexpr absl::Duration kMaxAgeStep = absl::Seconds(1);

// What a queued job takes in the scheduler, apart from its lists.
constexpr size_t kQueuedJobBytes = 512;
// For each buffer: its address, and its place in the buffer's line.
constexpr size_t kQueuedBufferBytes = 32;

}  // namespace

Engine::Engine(Backend& backend, server::CallLog& log, EngineOptions options)
    : backend_(backend),
      log_(log),
      options_(std::move(options)),
      admission_(log, options_.tenant_limits.work_per_job),
      pool_(backend, options_.memory_limit),
      scheduler_(backend, pool_, options_.on_fault),
      transfers_(backend, scheduler_) {
  if (options_.keeps_time) timekeeper_ = std::jthread([this] { KeepTime(); });
}

Engine::~Engine() {
  stopping_.Notify();
  Stop();
}

Tenant& Engine::tenant(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  const auto [entry, is_new] =
      tenants_.try_emplace(name, backend_, pool_, scheduler_, options_.tenant_limits);
  if (is_new) has_several_tenants_ = tenants_.size() > 1;
  return entry->second;
}

absl::Duration Engine::retry_window() const {
  return std::max(options_.lease_timeout, kMinRetryWindow);
}

absl::StatusOr<std::shared_ptr<AcceptedJob>> Engine::Accept(Tenant& tenant, const Lease& lease,
                                                            const JobRequest& request) {
  const std::string_view id = request.request_id;
  if (std::ssize(id) > kMaxNameBytes) {
    return Fail(Error::kInvalidSize, "request_ids.id has ", id.size(), " bytes, past the limit of ",
                kMaxNameBytes);
  }
  uint64_t fingerprint = 0;
  if (!id.empty()) {
    // Before validation, since the buffers of a job that is repeated may have been freed.
    fingerprint = Fingerprint(request.source);
    RequestLedger::JobOr first = tenant.requests().Find(id, fingerprint);
    if (!first.ok() || *first != nullptr) return first;
  }

  Work work;
  const RequestLedger::JobOr job = MakeJob(tenant, lease, request.source, work);
  const auto accept = [&]() -> RequestLedger::JobOr {
    BLASD_RETURN_IF_ERROR(job.status());
    BLASD_RETURN_IF_ERROR(lease.WhileAlive([&] {
      (*job)->running.self = *job;
      const absl::StatusOr<Ticket> ticket = scheduler_.Enqueue(std::move(work));
      if (!ticket.ok()) (*job)->running.self.reset();
      (*job)->ticket = ticket.value_or(0);
      return ticket.status();
    }));
    return job;
  };
  // Even a job that was refused is looked up again: its twin may have taken the last place.
  return id.empty() ? accept() : tenant.requests().FindOrAccept(id, fingerprint, accept);
}

absl::StatusOr<std::shared_ptr<AcceptedJob>> Engine::Submit(Tenant& tenant, const Lease& lease,
                                                            const JobRequest& request) {
  BLASD_ASSIGN_OR_RETURN(std::shared_ptr<AcceptedJob> job, Accept(tenant, lease, request));
  Dispatch({&job->ticket, 1}, /*attended=*/false);
  return job;
}

void Engine::CountRefusal(const absl::Status& refusal) const {
  options_.on_job_end({.status = refusal}, absl::ZeroDuration());
}

JobState Engine::StateOf(const AcceptedJob& job) const {
  const Scheduler::Stage stage = scheduler_.StageOf(job.ticket);
  if (stage == Scheduler::Stage::kQueued) return JobState::kQueued;
  return stage == Scheduler::Stage::kRunning ? JobState::kRunning : JobState::kDone;
}

bool Engine::Cancel(const AcceptedJob& job) {
  if (scheduler_.Cancel(job.ticket) == Scheduler::Stage::kRunning) return false;
  // The job has left the scheduler, so its outcome is a moment away at most.
  job.done.WaitForNotification();
  return absl::IsCancelled(job.outcome.status);
}

DaemonInfo Engine::Info(Tenant& tenant) const {
  const Quotas& quotas = tenant.quotas();
  const Tenant::Counts& counts = tenant.counts();
  return {.version = BLASD_VERSION,
          .backend = backend_.info().backend,
          .device = backend_.info().name,
          .memory_used = quotas.device_memory.used(),
          .memory_limit = quotas.device_memory.limit(),
          .buffers = quotas.buffers.used(),
          .jobs_finished = counts.jobs_finished,
          .passes = counts.passes,
          .plan_cache_hits = counts.plan_cache_hits,
          .graph_cache_hits = counts.graph_cache_hits,
          .default_check = log_.default_check()};
}

DaemonInfo Engine::Info() {
  DaemonInfo total{.version = BLASD_VERSION,
                   .backend = backend_.info().backend,
                   .device = backend_.info().name,
                   .memory_used = pool_.used(),
                   .memory_limit = pool_.limit(),
                   .default_check = log_.default_check()};
  for (const auto& [name, tenant] : Tenants()) {
    const DaemonInfo part = Info(*tenant);
    total.buffers += part.buffers;
    total.jobs_finished += part.jobs_finished;
    total.passes += part.passes;
    total.plan_cache_hits += part.plan_cache_hits;
    total.graph_cache_hits += part.graph_cache_hits;
  }
  return total;
}

EngineLoad Engine::Load() {
  const Scheduler::Load jobs = scheduler_.load();
  EngineLoad load{.queued_jobs = jobs.queued,
                  .running_jobs = jobs.running,
                  .bytes_uploaded = transfers_.uploaded(),
                  .bytes_downloaded = transfers_.downloaded()};
  for (const auto& [name, tenant] : Tenants()) {
    load.leases += tenant->quotas().leases.used();
    load.kept_results += tenant->quotas().kept_results.used();
    load.named_buffers += tenant->buffers().names();
  }
  return load;
}

void Engine::Age(absl::Duration step) {
  for (const auto& [name, tenant] : Tenants()) {
    const int lapsed = tenant->AgeLeases(step, options_.lease_timeout);
    tenant->requests().Age(step, 2 * retry_window());
    if (lapsed == 0 || !options_.keeps_time) continue;
    server::Log(server::LogLevel::kWarning, "leases lapsed, and what they held is freed",
                {{"tenant", std::string(name)}, {"leases", lapsed}});
  }
}

absl::StatusOr<std::shared_ptr<AcceptedJob>> Engine::MakeJob(Tenant& tenant, const Lease& lease,
                                                             const JobSource& source, Work& work) {
  auto job = std::make_shared<AcceptedJob>();
  AcceptedJob::Running& running = job->running;
  running.submitted = Clock::now();
  job->lease_id = lease.id();
  BLASD_ASSIGN_OR_RETURN(running.place, tenant.quotas().queued_jobs.Take());
  BLASD_ASSIGN_OR_RETURN(Admitted admitted, admission_.Admit(tenant, lease, source));
  const Plan& plan = admitted.planned->plan;
  const Operands& operands = *admitted.operands;
  BLASD_ASSIGN_OR_RETURN(job->host_memory, tenant.TakeHostMemory(admitted.planned->result_bytes));
  BLASD_ASSIGN_OR_RETURN(
      running.host_memory,
      tenant.TakeHostMemory(kQueuedJobBytes + operands.ids.size() * kQueuedBufferBytes +
                            admitted.scalars.size() * sizeof(std::complex<double>)));

  work = {
      .share = &tenant.share(),
      .owner = lease.id(),
      .claims = operands.claims,
      .run = {.program = &plan.program,
              .resident_image = admitted.planned->resident_image.get(),
              .buffers = operands.addresses},
      .scratch_bytes = plan.scratch_bytes,
      .done = [this, &tenant, &job = *job](const auto& result) { Finish(tenant, job, result); }};
  // These need no claim: nothing else can name them until the job is done.
  for (const BufferShape& shape : plan.overflow_buffers) {
    BLASD_ASSIGN_OR_RETURN(auto buffer, tenant.buffers().Create(shape, Content::kOutput));
    work.run.buffers.push_back(buffer->block.get());
    job->overflow_bytes += shape.length * SizeOf(shape.type);
    job->overflow.push_back(std::move(buffer));
  }
  work.run.scalars.reserve(admitted.scalars.size());
  for (const Constant& scalar : admitted.scalars) {
    work.run.scalars.push_back(
        std::visit([](auto value) { return std::complex<double>(value); }, scalar.value));
  }
  running.planned = std::move(admitted.planned);
  running.operands = std::move(admitted.operands);
  running.plan_reused = admitted.plan_reused;
  return job;
}

void Engine::Finish(Tenant& tenant, AcceptedJob& job, const absl::StatusOr<RunResult>& result) {
  job.outcome = result.ok() ? Conclude(tenant, job, *result) : Outcome{.status = result.status()};
  if (!job.outcome.status.ok()) job.overflow.clear();
  options_.on_job_end(job.outcome, absl::FromChrono(Clock::now() - job.running.submitted));
  const std::shared_ptr<AcceptedJob> self = std::move(job.running.self);
  job.running = {};  // Before the client hears, so that the memory it then frees is free at once.
  job.done.Notify();
}

Outcome Engine::Conclude(Tenant& tenant, const AcceptedJob& job, const RunResult& result) {
  const AcceptedJob::Running& running = job.running;
  std::span<const BufferId> ids = running.operands->ids;
  std::vector<BufferId> with_overflow;
  if (!job.overflow.empty()) {
    with_overflow.assign(ids.begin(), ids.end());
    for (size_t i = 1; i <= job.overflow.size(); ++i) with_overflow.push_back(i);
    ids = with_overflow;
  }
  Outcome outcome =
      ReadOutcome(running.planned->graph, running.planned->plan, ids, result.checks, result.reply);
  JobStats& stats = outcome.stats;
  stats.plan_cache_hit = running.plan_reused;
  // HIP graphs are shared, so a hit on a plan that is new to this tenant may tell of another's job.
  stats.graph_cache_hit = result.graph_cache_hit && (running.plan_reused || !has_several_tenants_);
  stats.device_seconds = result.device_seconds;

  Tenant::Counts& counts = tenant.counts();
  ++counts.jobs_finished;
  counts.passes += stats.passes;
  if (stats.plan_cache_hit) ++counts.plan_cache_hits;
  if (stats.graph_cache_hit) ++counts.graph_cache_hits;
  log_.RecordChecks(outcome.report);
  return outcome;
}

std::vector<Engine::NamedTenant> Engine::Tenants() {
  const absl::MutexLock lock(&mutex_);
  std::vector<NamedTenant> tenants;
  tenants.reserve(tenants_.size());
  for (auto& [name, tenant] : tenants_) tenants.emplace_back(name, &tenant);
  return tenants;
}

void Engine::KeepTime() {
  const absl::Duration step = std::min(options_.lease_timeout / 4, kMaxAgeStep);
  while (!stopping_.WaitForNotificationWithTimeout(step)) Age(step);
}

}  // namespace blasd::engine
