#include "server/rpc/answerer.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "contract/spin.h"
#include "proto/wire/local_message.h"
#include "proto/wire/result.h"

namespace blasd::server {
namespace {

// A message takes no further answer once it has about this much, so it stays well within gRPC's
// default limit.
constexpr int64_t kFullMessageBytes = 128 << 10;

bool HasEnded(const Taken& taken) { return !taken.ok() || taken->job->done.HasBeenNotified(); }

int64_t AnswerBytes(const Taken& taken) {
  return taken.ok() ? taken->job->host_bytes() : std::ssize(taken.status().message());
}

}  // namespace

Answerer::~Answerer() {
  const absl::MutexLock lock(&mutex_);
  closed_ = true;
}

void Answerer::Answer(std::span<Taken> jobs, bool may_wait) {
  if (left_to_thread_ == 0 && (may_wait || std::ranges::all_of(jobs, HasEnded))) return Send(jobs);
  if (!thread_.joinable()) thread_ = std::jthread([this] { KeepAnswering(); });
  const absl::MutexLock lock(&mutex_, absl::Condition(this, &Answerer::HasRoom));
  std::ranges::move(jobs, std::back_inserter(waiting_));
  left_to_thread_ += jobs.size();
}

// Empties the window even after the client has gone, so that the reader is never left blocked.
void Answerer::KeepAnswering() {
  while (true) {
    SpinUntil([this] { return left_to_thread_ > 0; });
    absl::ReleasableMutexLock lock(&mutex_);
    mutex_.Await(absl::Condition(this, &Answerer::HasNews));
    if (waiting_.empty()) return;
    const auto end = std::find_if_not(waiting_.begin() + 1, waiting_.end(), HasEnded);
    const std::vector<Taken> oldest(std::move_iterator(waiting_.begin()), std::move_iterator(end));
    waiting_.erase(waiting_.begin(), end);
    lock.Release();
    Send(oldest);
    left_to_thread_ -= oldest.size();
  }
}

void Answerer::Send(std::span<const Taken> jobs) {
  for (auto job = jobs.begin(); job != jobs.end() && listening_;) {
    const wire::LocalMessage<v1::StreamJobsResponse> response;
    int64_t bytes = 0;
    do {
      const Taken& taken = *job++;
      v1::StreamedAnswer& answer = *response->add_answers();
      if (taken.ok()) {
        listening_ = AwaitResult(call_, *taken, *answer.mutable_result()).ok();
      } else {
        wire::Encode(Outcome{.status = taken.status()}, *answer.mutable_result());
        answer.set_refused(true);
      }
      bytes += AnswerBytes(taken);
    } while (listening_ && job != jobs.end() && HasEnded(*job) && bytes < kFullMessageBytes);
    listening_ = listening_ && stream_.Write(*response);
  }
}

}  // namespace blasd::server
