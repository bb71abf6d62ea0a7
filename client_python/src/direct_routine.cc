#include "client_python/src/direct_routine.h"

#include <optional>
#include <utility>

#include "blasd/error.h"
#include "blasd/interrupt.h"

namespace blasd::python {
namespace {

// A plan weighs as much as its pieces, of a few hundred bytes each, and this many more. So half of
// the cache is a thousand small plans, or some tens of megabytes.
constexpr int64_t kPlanWeight = 128;
constexpr int64_t kMaxYoungWeight = 1 << 17;

}  // namespace

absl::StatusOr<std::shared_ptr<const DirectRoutine>> DirectRoutine::Make(
    Routine routine, std::vector<Parameter> operands, CheckMode check, int gpu,
    Addresses addresses) {
  const LocalOptions options{.device = gpu < 0 ? "cpu" : absl::StrCat("gpu:", gpu)};
  for (const auto& [type, length] : routine.buffers) operands.push_back({type, length});
  auto direct = std::make_shared<DirectRoutine>();
  for (GraphSpec& job : std::exchange(routine.jobs, {})) {
    for (const NodeSpec& node : job.nodes)
      direct->pieces_ += std::ssize(node.x) + std::ssize(node.y);
    BLASD_ASSIGN_OR_RETURN(DirectGraph graph,
                           DirectGraph::Make(std::move(job), operands, check, options, addresses));
    direct->jobs_.push_back(std::move(graph));
  }
  direct->routine_ = std::move(routine);
  return direct;
}

Outcome DirectRoutine::Run(std::span<void* const> addresses, const std::vector<Constant>& scalars,
                           const RunOptions& options) const {
  std::optional<InterruptScope> shield;
  if (options.shields_all) shield.emplace(nullptr);
  for (const DirectGraph& job : std::span(jobs_).first(jobs_.size() - 1)) {
    const absl::Status status =
        options.shields_all ? job.Run(addresses).status : job.Enqueue(addresses);
    if (!status.ok()) return {.status = status};
  }
  if (options.shields_last && !shield) shield.emplace(nullptr);
  if (options.waits) return jobs_.back().Run(addresses, scalars);
  return {.status = jobs_.back().Enqueue(addresses, scalars)};
}

std::shared_ptr<const DirectRoutine> RoutineCache::Find(const Key& key) {
  if (const auto found = young_.find(key); found != young_.end()) return found->second;
  const auto node = old_.extract(key);
  if (node.empty()) return nullptr;
  Add(key, node.mapped());
  return node.mapped();
}

void RoutineCache::Add(const Key& key, std::shared_ptr<const DirectRoutine> routine) {
  if (young_weight_ > kMaxYoungWeight) {
    old_ = std::exchange(young_, {});
    young_weight_ = 0;
  }
  young_weight_ += kPlanWeight + routine->pieces();
  young_.insert_or_assign(key, std::move(routine));
}

}  // namespace blasd::python
