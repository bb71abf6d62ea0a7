#include <algorithm>
#include <deque>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/job.h"
#include "client_cpp/src/stream_call.h"
#include "client_cpp/src/stubs.h"
#include "proto/wire/local_message.h"
#include "proto/wire/result.h"

namespace blasd {
namespace {

// While the daemon has more of a stream's jobs than are waiting to be sent, those wait for others
// to share their message. A message stays small enough for a tenant that is out of memory to send.
constexpr size_t kJobsPerMessage = 32;
constexpr size_t kBytesPerMessage = 12 << 10;
constexpr absl::Duration kMostHeld = absl::Milliseconds(1);

}  // namespace

// Callers write to the call, and `sender_` writes what they have left for too long. Answers come in
// order, so each belongs to the oldest pending job. One thread at a time is the reader: a caller of
// Run whose job is alone, and otherwise `reader_`.
class JobStream::Pipeline {
 public:
  Pipeline(std::shared_ptr<Connection> connection, StreamOptions options)
      : connection_(std::move(connection)),
        options_(options),
        reader_(&Pipeline::KeepReading, this),
        sender_(&Pipeline::KeepSending, this) {}

  ~Pipeline() {
    {
      const absl::MutexLock lock(&mutex_);
      closing_ = true;
    }
    sender_.join();
    reader_.join();
    if (call_ != nullptr) call_->Finish().IgnoreError();
  }

  std::future<Outcome> Submit(const JobRequest& job) { return Send(job, /*waits=*/false); }
  Outcome Run(const JobRequest& job) { return Send(job, /*waits=*/true).get(); }

 private:
  // A job that has no answer yet.
  struct Pending {
    Sending sending;
    // A request with this job alone. Protobuf reads several in a row as one with all their jobs.
    std::string request;
    std::promise<Outcome> promise;
  };

  std::future<Outcome> Send(const JobRequest& job, bool waits) {
    Pending pending{.sending = connection_->request_ids().Begin(RequestIdOf(job))};
    std::future<Outcome> future = pending.promise.get_future();
    const wire::LocalMessage<v1::StreamJobsRequest> request;
    request->set_lease_id(connection_->lease_id());
    request->set_stop_on_failure(options_.stop_on_failure);
    absl::Status refusal = SetJob(*connection_, job, pending.sending, *request->add_jobs());
    if (refusal.ok()) refusal = CheckSize(*request);

    absl::ReleasableMutexLock write_lock(&write_mutex_);
    if (refusal.ok()) refusal = Open();
    absl::ReleasableMutexLock lock(&mutex_);
    if (stopped_) refusal = Skipped();
    if (!refusal.ok()) {
      stopped_ = options_.stop_on_failure;
      pending.promise.set_value({.status = refusal});
      return future;
    }
    const bool reads = waits && pending_.empty() && !has_reader_;
    has_reader_ |= reads;
    request->set_awaited(reads);
    pending.request = request->SerializeAsString();
    const bool fits = outbox_.size() + pending.request.size() <= kBytesPerMessage;
    const std::string earlier = fits ? "" : TakeOutbox();
    outbox_ += pending.request;
    pending_.push_back(std::move(pending));
    ++unsent_;
    const std::string due = waits || options_.stop_on_failure || OutboxIsDue() ? TakeOutbox() : "";
    lock.Release();
    Write(earlier);
    Write(due);
    write_lock.Release();
    if (reads) ReadSome(/*soon=*/true);
    return future;
  }

  absl::Status Open() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    if (call_ != nullptr) return absl::OkStatus();
    BLASD_RETURN_IF_ERROR(connection_->CheckReachable());
    call_ = std::make_unique<StreamCall>(connection_->stubs().channel);
    return absl::OkStatus();
  }

  std::string TakeOutbox() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    unsent_ = 0;
    ++takings_;
    return std::exchange(outbox_, {});
  }

  void Write(const std::string& message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    // If it fails, so does the reader, which recovers.
    if (!message.empty()) call_->Write(message);
  }

  void KeepSending() {
    while (true) {
      {
        const absl::MutexLock lock(&mutex_, absl::Condition(this, &Pipeline::NeedsSender));
        if (unsent_ == 0) return;
        const uint64_t before = takings_;
        const auto is_settled = [&] {
          mutex_.AssertReaderHeld();
          return takings_ != before || OutboxIsDue();
        };
        mutex_.AwaitWithTimeout(absl::Condition(&is_settled), kMostHeld);
        if (takings_ != before) continue;
      }
      const absl::MutexLock write_lock(&write_mutex_);
      absl::ReleasableMutexLock lock(&mutex_);
      const std::string held = TakeOutbox();
      lock.Release();
      Write(held);
    }
  }

  void KeepReading() {
    while (true) {
      {
        const absl::MutexLock lock(&mutex_, absl::Condition(this, &Pipeline::NeedsReader));
        if (pending_.empty()) return;
        has_reader_ = true;
      }
      ReadSome(/*soon=*/false);
    }
  }

  // Answers at least the oldest job, and gives up being the reader.
  void ReadSome(bool soon) {
    if (!ReadAnswers(soon)) Recover();
    const absl::MutexLock lock(&mutex_);
    has_reader_ = false;
  }

  // False if the call has ended.
  bool ReadAnswers(bool soon) {
    const wire::LocalMessage<v1::StreamJobsResponse> response;
    if (!call_->Read(*response, soon)) return false;
    for (v1::StreamedAnswer& answer : *response->mutable_answers()) {
      Pending* oldest = Oldest();
      if (oldest == nullptr) break;
      Outcome outcome = wire::Decode(std::move(*answer.mutable_result()));
      // A refusal of a repeat says nothing of the first attempt.
      if (answer.refused() && oldest->sending.repeats > 0) {
        outcome.status = OutcomeUnknown(outcome.status);
      }
      connection_->request_ids().Answered(oldest->sending);
      Answer(connection_->FetchOverflow(std::move(outcome)));
    }
    return true;
  }

  // Answers every pending job after the call has ended. They are sent again one at a time, since a
  // thread that only wrote could block for want of a reader.
  void Recover() {
    const absl::MutexLock write_lock(&write_mutex_);
    {
      const absl::MutexLock lock(&mutex_);
      TakeOutbox();
    }
    absl::Status status = Close();
    if (!IsLost(status)) {
      // The daemon ended the call itself, having answered all that it accepted.
      while (Oldest() != nullptr) Answer({.status = status});
    }
    while (Pending* oldest = Oldest()) {
      if (!fate_of_the_rest_.ok()) {
        Answer({.status = fate_of_the_rest_});
        continue;
      }
      status = call_ != nullptr ? absl::OkStatus() : connection_->AwaitDaemon();
      if (!status.ok()) {
        while (Oldest() != nullptr) Answer({.status = OutcomeUnknown(status)});
        return;
      }
      status = connection_->request_ids().Repeat(oldest->sending);
      if (status.ok()) status = Open();
      if (!status.ok()) {
        Answer({.status = OutcomeUnknown(status)});
        continue;
      }
      Write(oldest->request);
      if (!ReadAnswers(/*soon=*/false)) Close().IgnoreError();
    }
  }

  // Why the call ended, when it had jobs to answer.
  absl::Status Close() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    absl::Status status = call_->Finish();
    call_.reset();
    status.Update(absl::UnavailableError("the daemon closed the stream without an answer"));
    return status;
  }

  // For the reader, to whom it belongs until it is answered.
  Pending* Oldest() {
    const absl::MutexLock lock(&mutex_);
    return pending_.empty() ? nullptr : &pending_.front();
  }

  void Answer(Outcome outcome) {
    const bool stops = options_.stop_on_failure && !outcome.status.ok();
    if (stops) {
      const bool unknown = ErrorOf(outcome.status) == Error::kOutcomeUnknown;
      fate_of_the_rest_.Update(unknown ? outcome.status : Skipped());
    }
    absl::ReleasableMutexLock lock(&mutex_);
    stopped_ |= stops;
    std::promise<Outcome> promise = std::move(pending_.front().promise);
    pending_.pop_front();
    lock.Release();
    promise.set_value(std::move(outcome));
  }

  bool OutboxIsDue() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return unsent_ >= std::min(pending_.size() - unsent_, kJobsPerMessage) ||
           outbox_.size() >= kBytesPerMessage;
  }
  bool NeedsSender() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return closing_ || unsent_ > 0; }
  bool NeedsReader() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !has_reader_ && (closing_ || !pending_.empty());
  }

  const std::shared_ptr<Connection> connection_;
  const StreamOptions options_;

  // Two locks, because a write can block until the reader has taken some answers.
  absl::Mutex write_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  // Changed only under that lock, and while jobs are pending only by the reader.
  std::unique_ptr<StreamCall> call_;
  // The reader's. A new call would not know that the stream has stopped, so it is not asked.
  absl::Status fate_of_the_rest_;

  absl::Mutex mutex_;
  std::deque<Pending> pending_ ABSL_GUARDED_BY(mutex_);
  // The requests of the last `unsent_` of them.
  std::string outbox_ ABSL_GUARDED_BY(mutex_);
  size_t unsent_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t takings_ ABSL_GUARDED_BY(mutex_) = 0;
  bool has_reader_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread reader_;
  std::thread sender_;
};

JobStream::JobStream(std::shared_ptr<Connection> connection, StreamOptions options)
    : pipeline_(std::make_unique<Pipeline>(std::move(connection), options)) {}
JobStream::JobStream(JobStream&& other) noexcept = default;
JobStream& JobStream::operator=(JobStream&& other) noexcept = default;
JobStream::~JobStream() = default;

std::future<Outcome> JobStream::Submit(const GraphSpec& graph, const JobOptions& options) {
  return pipeline_->Submit(GraphJob{graph, options});
}

std::future<Outcome> JobStream::Submit(const PreparedGraph& graph, const Bindings& bindings,
                                       const std::string& request_id) {
  return pipeline_->Submit(PreparedJob{graph.id(), bindings, request_id});
}

Outcome JobStream::Run(const GraphSpec& graph, const JobOptions& options) {
  return pipeline_->Run(GraphJob{graph, options});
}

Outcome JobStream::Run(const PreparedGraph& graph, const Bindings& bindings,
                       const std::string& request_id) {
  return pipeline_->Run(PreparedJob{graph.id(), bindings, request_id});
}

}  // namespace blasd
