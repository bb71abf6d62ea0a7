#include "server/engine/output_handles.h"

namespace blasd::engine {

void OutputHandles::Add(BufferId id, const DeviceBuffer& output) {
  outputs_.emplace(id, &output);
  handles_[&output].push_back(id);
}

void OutputHandles::LetGo(BufferId id) {
  const auto output = outputs_.find(id);
  if (output == outputs_.end()) return;
  const auto twins = handles_.extract(output->second);
  for (const BufferId twin : twins.mapped()) {
    outputs_.erase(twin);
    if (twin != id) spares_.push_back({twin, age_});
  }
}

std::vector<BufferId> OutputHandles::Age(absl::Duration step, absl::Duration patience) {
  std::vector<BufferId> due;
  for (; !spares_.empty() && age_ - spares_.front().since >= patience; spares_.pop_front()) {
    due.push_back(spares_.front().id);
  }
  age_ += step;
  return due;
}

}  // namespace blasd::engine
