#include "engine/scheduler/lane.h"

namespace blasd::engine {

void Lane::Offer(Line& line, Ticket ticket) {
  if (line.ready_.empty()) turns_.push_back(&line);
  line.ready_.insert(ticket);
}

void Lane::Withdraw(Line& line, Ticket ticket) {
  if (line.ready_.erase(ticket) != 0 && line.ready_.empty()) std::erase(turns_, &line);
}

Ticket Lane::Next(absl::FunctionRef<bool(Ticket)> eligible) const {
  if (running_ >= streams_) return 0;
  const Line* next = nullptr;
  for (const Line* line : turns_) {
    const bool sooner = next == nullptr || line->running_ < next->running_;
    if (sooner && eligible(line->head())) next = line;
  }
  return next != nullptr ? next->head() : 0;
}

void Lane::Start(Line& line) {
  ++running_;
  ++line.running_;
  std::erase(turns_, &line);
  if (!line.ready_.empty()) turns_.push_back(&line);
}

void Lane::End(Line& line) {
  --running_;
  --line.running_;
}

}  // namespace blasd::engine
