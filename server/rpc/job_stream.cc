#include "server/rpc/job_stream.h"

#include <atomic>
#include <deque>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "proto/wire/local_message.h"
#include "proto/wire/result.h"
#include "server/scheduler/spin.h"

namespace blasd::server {
namespace {

// A job on a stream, or else its refusal.
using Taken = absl::StatusOr<Submitted>;

bool IsReady(const Taken& taken) { return !taken.ok() || taken->job->done.HasBeenNotified(); }

// Answers a stream's jobs in order. Only the thread that reads the stream may call it. The
// destructor waits for the answers.
class Answerer {
 public:
  Answerer(const Call& call, JobStreamCall& stream) : call_(call), stream_(stream) {}

  ~Answerer() {
    const absl::MutexLock lock(&mutex_);
    closed_ = true;
  }

  bool idle() const { return unanswered_ == 0; }

  // Answers on this thread, which spares a small job two hand-offs. It must be idle.
  void AnswerNow(const Taken& taken) { Answer(taken); }

  // Leaves the answer to a thread of its own. Blocks while the window is full.
  void AnswerLater(Taken taken) {
    if (!thread_.joinable()) thread_ = std::jthread([this] { KeepAnswering(); });
    const absl::MutexLock lock(&mutex_, absl::Condition(this, &Answerer::HasRoom));
    waiting_.push_back(std::move(taken));
    ++unanswered_;
  }

 private:
  // Empties the window even after the client has gone, so that the reader is never left blocked.
  void KeepAnswering() {
    while (true) {
      SpinUntil([this] { return !idle(); });
      absl::ReleasableMutexLock lock(&mutex_);
      mutex_.Await(absl::Condition(this, &Answerer::HasNews));
      if (waiting_.empty()) return;
      const Taken oldest = std::move(waiting_.front());
      waiting_.pop_front();
      lock.Release();
      Answer(oldest);
      --unanswered_;
    }
  }

  void Answer(const Taken& taken) {
    if (!listening_) return;
    const wire::LocalMessage<v1::StreamJobsResponse> response;
    if (taken.ok()) {
      listening_ = AwaitResult(call_, *taken, *response->mutable_result()).ok();
    } else {
      wire::Encode(Outcome{.status = taken.status()}, *response->mutable_result());
      response->set_refused(true);
    }
    grpc::WriteOptions options;
    if (NextIsReady()) options.set_buffer_hint();  // The two can share a system call.
    listening_ = listening_ && stream_.Write(*response, options);
  }

  bool NextIsReady() {
    const absl::MutexLock lock(&mutex_);
    return !waiting_.empty() && IsReady(waiting_.front());
  }

  bool HasRoom() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return waiting_.size() < kStreamWindow;
  }
  bool HasNews() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return closed_ || !waiting_.empty(); }

  const Call& call_;
  JobStreamCall& stream_;
  bool listening_ = true;  // Used by whichever thread answers.
  std::atomic<int> unanswered_ = 0;

  absl::Mutex mutex_;
  std::deque<Taken> waiting_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

// Waits for the job.
bool Succeeds(const Call& call, const Taken& taken) {
  return taken.ok() && taken->job->Wait([&] { return call.context.IsCancelled(); }).ok() &&
         taken->job->outcome.status.ok();
}

}  // namespace

absl::Status ServeJobStream(const Call& call, JobStreamCall& stream) {
  Answerer answerer(call, stream);
  bool stopped = false;
  for (grpc::ByteBuffer bytes; stream.Read(&bytes);) {
    const wire::LocalMessage<v1::StreamJobsRequest> request;
    const absl::StatusOr<Charge> memory = Parse(call.tenant, bytes, *request);
    if (ErrorOf(memory.status()) == Error::kInvalidValue) return memory.status();
    if (!memory.ok()) {
      request->set_stop_on_failure(
          HasFlag(bytes, v1::StreamJobsRequest::kStopOnFailureFieldNumber));
    }

    const bool alone = request->awaited() && answerer.idle();
    const absl::Status refusal = stopped ? Skipped() : memory.status();
    if (!refusal.ok()) call.engine.CountRefusal(refusal);
    const Taken taken = !refusal.ok() ? Taken(refusal)
                                      : Submit(call, request->lease_id(), request->job(),
                                               request->request_ids(), /*attended=*/alone);
    if (alone) {
      answerer.AnswerNow(taken);
    } else {
      answerer.AnswerLater(taken);
    }
    if (request->stop_on_failure() && !Succeeds(call, taken)) stopped = true;
  }
  return absl::OkStatus();
}

}  // namespace blasd::server
