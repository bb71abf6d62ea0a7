#include "engine/account/owner.h"

#include <utility>

#include "blasd/error.h"
#include "engine/buffers/handle.h"

namespace blasd::engine {
namespace {

absl::Status UnknownGraph(uint64_t id) {
  return FailAt(Error::kInvalidHandle, "graph_id", " is ", id,
                ", which this client does not hold; it may have been released");
}

}  // namespace

Owner::Owner(Account& account) : account_(account), id_(NewHandle()) {}

absl::StatusOr<std::shared_ptr<const Prepared>> Owner::FindGraph(uint64_t id) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = graphs_.find(id);
  if (found == graphs_.end()) return UnknownGraph(id);
  return found->second;
}

absl::Status Owner::ReleaseGraph(uint64_t id) {
  const absl::MutexLock lock(&mutex_);
  return graphs_.erase(id) != 0 ? absl::OkStatus() : UnknownGraph(id);
}

absl::StatusOr<uint64_t> Owner::KeepGraph(std::shared_ptr<const Prepared> graph) {
  const absl::MutexLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(refusal_);
  return graphs_.emplace(NewHandle(), std::move(graph)).first->first;
}

absl::Status Owner::WhileOpen(absl::FunctionRef<absl::Status()> action) const {
  const absl::MutexLock lock(&mutex_);
  BLASD_RETURN_IF_ERROR(refusal_);
  return action();
}

void Owner::Close(absl::Status refusal) {
  const absl::MutexLock lock(&mutex_);
  refusal_ = std::move(refusal);
  graphs_.clear();
}

}  // namespace blasd::engine
