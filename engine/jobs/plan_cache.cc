#include "engine/jobs/plan_cache.h"

#include <utility>

#include "contract/spin.h"

namespace blasd::engine {
namespace {

bool IsSmall(const Graph& graph) {
  size_t pieces = 0;
  for (const ValidBatch& batch : graph.batches) pieces += batch.size();
  return pieces <= kMaxCachedPieces && graph.buffers.size() <= kMaxCachedPieces;
}

}  // namespace

std::shared_ptr<const PlannedGraph> PlanCache::Find(const Graph& graph) {
  if (!IsSmall(graph)) return nullptr;
  const SpinningLock lock(&mutex_);
  const auto found = index_.find(&graph);
  if (found == index_.end()) return nullptr;
  plans_.splice(plans_.begin(), plans_, found->second);
  return plans_.front();
}

void PlanCache::Offer(std::shared_ptr<const PlannedGraph> planned) {
  const Graph* graph = &planned->graph;
  if (planned->resident_image != nullptr || !IsSmall(*graph)) return;
  const absl::MutexLock lock(&mutex_);
  if (index_.contains(graph)) return;
  plans_.push_front(std::move(planned));
  index_.emplace(graph, plans_.begin());
  if (plans_.size() > kMaxCachedPlans) {
    index_.erase(&plans_.back()->graph);
    plans_.pop_back();
  }
}

void PlanCache::Clear() {
  const absl::MutexLock lock(&mutex_);
  index_.clear();
  plans_.clear();
}

}  // namespace blasd::engine
