// Answers a stream's jobs in order.
#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <span>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/rpc/call.h"
#include "server/rpc/job_stream_call.h"

namespace blasd::server {

// Jobs on one stream that are accepted and not yet answered. Past it the stream is not read, so a
// client that does not read holds a bounded amount of the daemon's memory.
inline constexpr size_t kStreamWindow = 128;

// A job on a stream, or else its refusal.
using Taken = absl::StatusOr<Submitted>;

// Only the thread that reads the stream may call it. The destructor waits for the answers.
class Answerer {
 public:
  Answerer(const Call& call, JobStreamCall& stream) : call_(call), stream_(stream) {}
  ~Answerer();

  // Answers on this thread, which spares a small job two hand-offs, if no earlier job is left and
  // these have ended or `may_wait`. Otherwise it blocks only while the window is full.
  void Answer(std::span<Taken> jobs, bool may_wait) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void KeepAnswering() ABSL_LOCKS_EXCLUDED(mutex_);
  // Waits for each job.
  void Send(std::span<const Taken> jobs);

  bool HasRoom() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return waiting_.size() < kStreamWindow;
  }
  bool HasNews() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return closed_ || !waiting_.empty(); }

  const Call& call_;
  JobStreamCall& stream_;
  bool listening_ = true;  // Used by whichever thread answers.
  std::atomic<size_t> left_to_thread_ = 0;

  absl::Mutex mutex_;
  std::deque<Taken> waiting_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace blasd::server
