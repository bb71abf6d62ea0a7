#include "server/tenants/output_handles.h"

namespace blasd::server {

void OutputHandles::Add(BufferId id, const engine::DeviceBuffer& output) {
  outputs_.emplace(id, &output);
  handles_[&output].push_back(id);
}

void OutputHandles::Release(BufferId id) {
  const auto output = outputs_.find(id);
  if (output == outputs_.end()) return;
  const auto handles = handles_.extract(output->second);
  for (const BufferId other : handles.mapped()) {
    outputs_.erase(other);
    if (other != id) spares_.push_back({other, age_});
  }
}

std::vector<BufferId> OutputHandles::Age(absl::Duration step, absl::Duration grace) {
  std::vector<BufferId> due;
  for (; !spares_.empty() && age_ - spares_.front().since >= grace; spares_.pop_front()) {
    due.push_back(spares_.front().id);
  }
  age_ += step;
  return due;
}

}  // namespace blasd::server
