#include "server/engine/engine.h"

#include <complex>
#include <string>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "blasd/error.h"
#include "server/graph/validate.h"
#include "server/plan/plan.h"

namespace blasd::server {
namespace {

// What one run of a prepared graph would have been as a job of its own.
GraphSpec Bound(GraphSpec spec, const Bindings& bindings) {
  const absl::flat_hash_map<BufferId, BufferId> stand_ins(bindings.buffers.begin(),
                                                          bindings.buffers.end());
  absl::flat_hash_map<std::string, Scalar> scalars;
  for (const Constant& scalar : bindings.scalars) scalars[scalar.name] = scalar.value;
  scalars.erase("");

  for (NodeSpec& node : spec.nodes) {
    for (Batch* batch : {&node.x, &node.y}) {
      for (Piece& piece : *batch) {
        if (stand_ins.contains(piece.buffer)) piece.buffer = stand_ins.at(piece.buffer);
      }
    }
    for (Operand& operand : node.operands) {
      auto* constant = std::get_if<Constant>(&operand);
      if (constant != nullptr && scalars.contains(constant->name)) {
        constant->value = scalars.at(constant->name);
      }
    }
  }
  return spec;
}

int64_t ResultBytes(const Plan& plan) {
  size_t bytes = plan.program.reply_bytes;
  for (const ReplyLayout& reply : plan.replies) bytes += sizeof(Output) + reply.name.size();
  for (const Audit& audit : plan.audits) {
    bytes += sizeof(Finding) + audit.subject.operand.size();
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace

Engine::Engine(Backend& backend, CallLog& log, EngineOptions options)
    : device_(backend.info()),
      log_(log),
      pool_(backend, options.memory_limit),
      scheduler_(backend, pool_, std::move(options.on_fault)),
      buffers_(backend, pool_, scheduler_),
      leases_(buffers_, scheduler_, options.lease_timeout) {}

Engine::~Engine() { Stop(); }

absl::StatusOr<std::shared_ptr<AcceptedJob>> Engine::Submit(const Lease& lease,
                                                            const GraphSpec& spec,
                                                            std::optional<CheckMode> check) {
  LogCalls(spec);
  Buffers held;
  BLASD_ASSIGN_OR_RETURN(ValidJob valid, Admit(spec, check, held));
  BLASD_ASSIGN_OR_RETURN(PlanChoice choice, PlanFor(std::move(valid.graph)));
  return Enqueue(lease, std::move(choice), valid.inputs, std::move(held));
}

absl::StatusOr<std::shared_ptr<AcceptedJob>> Engine::Submit(const Lease& lease,
                                                            const Prepared& prepared,
                                                            const Bindings& bindings) {
  if (log_.logs_calls()) LogCalls(Bound(prepared.logged, bindings));
  Buffers held;
  const auto hold = [&](BufferId id) { return Hold(id, held); };
  BLASD_ASSIGN_OR_RETURN(const Inputs inputs, Rebind(prepared.valid, bindings, hold));
  return Enqueue(lease, {.planned = prepared.planned, .reused = true}, inputs, std::move(held));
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

absl::StatusOr<std::shared_ptr<const Prepared>> Engine::Prepare(const GraphSpec& spec,
                                                                std::optional<CheckMode> check) {
  auto prepared = std::make_shared<Prepared>();
  Buffers held;
  BLASD_ASSIGN_OR_RETURN(prepared->valid, Admit(spec, check, held));
  BLASD_ASSIGN_OR_RETURN(PlanChoice choice, PlanFor(prepared->valid.graph));
  prepared->planned = std::move(choice.planned);
  if (log_.logs_calls()) prepared->logged = spec;
  return prepared;
}

absl::StatusOr<Explanation> Engine::Explain(const GraphSpec& spec,
                                            std::optional<CheckMode> check) const {
  Buffers held;
  BLASD_ASSIGN_OR_RETURN(const ValidJob valid, Admit(spec, check, held));
  return MakePlan(valid.graph).explanation;
}

DaemonInfo Engine::Info() const {
  return {.version = BLASD_VERSION,
          .backend = device_.backend,
          .device = device_.name,
          .memory_used = pool_.used(),
          .memory_limit = pool_.limit(),
          .buffers = buffers_.size(),
          .jobs_finished = jobs_finished_,
          .passes = passes_,
          .plan_cache_hits = plan_cache_hits_,
          .graph_cache_hits = graph_cache_hits_};
}

absl::StatusOr<BufferShape> Engine::Hold(BufferId id, Buffers& held) const {
  BLASD_ASSIGN_OR_RETURN(std::shared_ptr<DeviceBuffer> buffer, buffers_.Find(id));
  return held.emplace_back(std::move(buffer))->shape;
}

absl::StatusOr<ValidJob> Engine::Admit(const GraphSpec& spec, std::optional<CheckMode> check,
                                       Buffers& held) const {
  return Validate(spec, check.value_or(log_.default_check()),
                  [&](BufferId id) { return Hold(id, held); });
}

absl::StatusOr<Engine::PlanChoice> Engine::PlanFor(Graph graph) {
  if (auto cached = plans_.Find(graph)) {
    return PlanChoice{.planned = std::move(cached), .reused = true};
  }
  auto planned = std::make_shared<PlannedGraph>();
  planned->plan = MakePlan(graph);
  planned->graph = std::move(graph);
  if (const auto& image = planned->plan.program.image;
      std::ssize(image) > kernels::kMaxInlineImageBytes) {
    BLASD_ASSIGN_OR_RETURN(planned->resident_image, buffers_.Place(image));
  }
  plans_.Offer(planned);
  return PlanChoice{.planned = std::move(planned)};
}

absl::StatusOr<std::shared_ptr<AcceptedJob>> Engine::Enqueue(const Lease& lease, PlanChoice choice,
                                                             const Inputs& inputs, Buffers held) {
  const Plan& plan = choice.planned->plan;
  auto job = std::make_shared<AcceptedJob>();
  job->result_bytes = ResultBytes(plan);

  Work work{
      .owner = lease.id(),
      .run = {.program = &plan.program, .resident_image = choice.planned->resident_image.get()},
      .scratch_bytes = plan.scratch_bytes};
  work.claims.reserve(held.size());
  for (size_t i = 0; i < held.size(); ++i) {
    work.claims.push_back({.queue = &held[i]->access, .writes = plan.first_write[i].has_value()});
  }
  // These need no claim: nothing else can name them until the job is done.
  for (const BufferShape& shape : plan.overflow_buffers) {
    BLASD_ASSIGN_OR_RETURN(auto buffer, buffers_.Create(shape, BufferStore::Content::kOverwritten));
    job->overflow.push_back(buffer);
    held.push_back(std::move(buffer));
  }
  work.run.buffers.reserve(held.size());
  for (const auto& buffer : held) work.run.buffers.push_back(buffer->block.get());
  for (const Constant& scalar : inputs.scalars) {
    work.run.scalars.push_back(
        std::visit([](auto value) { return std::complex<double>(value); }, scalar.value));
  }

  work.done = [this, job, choice = std::move(choice),
               held = std::move(held)](const absl::StatusOr<RunResult>& result) mutable {
    job->outcome = Conclude(choice, held, result);
    if (!job->outcome.status.ok()) job->overflow.clear();
    // Before the client hears, so that the memory it then frees is free at once.
    held.clear();
    choice = {};
    job->done.Notify();
  };
  BLASD_ASSIGN_OR_RETURN(job->ticket, scheduler_.Submit(std::move(work)));
  return job;
}

Outcome Engine::Conclude(const PlanChoice& choice, const Buffers& held,
                         const absl::StatusOr<RunResult>& result) {
  if (!result.ok()) return {.status = result.status()};
  std::vector<BufferId> ids;
  ids.reserve(held.size());
  for (const auto& buffer : held) ids.push_back(buffer->id);

  Outcome outcome =
      ReadOutcome(choice.planned->graph, choice.planned->plan, ids, result->tallies, result->reply);
  outcome.stats.plan_cache_hit = choice.reused;
  outcome.stats.graph_cache_hit = result->graph_cache_hit;
  outcome.stats.device_seconds = result->device_seconds;

  ++jobs_finished_;
  passes_ += outcome.stats.passes;
  if (choice.reused) ++plan_cache_hits_;
  if (result->graph_cache_hit) ++graph_cache_hits_;
  log_.RecordChecks(outcome.report);
  return outcome;
}

void Engine::LogCalls(const GraphSpec& spec) {
  log_.RecordCalls(spec, [this](BufferId id) -> std::optional<DType> {
    const auto buffer = buffers_.Find(id);
    if (!buffer.ok()) return std::nullopt;
    return (*buffer)->shape.type;
  });
}

}  // namespace blasd::server
