// A JobStream over one gRPC call.
#include <algorithm>
#include <deque>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/job.h"
#include "client_cpp/src/raw_call.h"
#include "client_cpp/src/stubs.h"
#include "proto/wire/bytes.h"
#include "proto/wire/local_message.h"
#include "proto/wire/result.h"

namespace blasd {
namespace {

// Jobs are batched: while the daemon is busy with more jobs than are unsent, the unsent ones wait
// in an outbox to share a message. A message is small enough for a tenant that is out of memory.
constexpr size_t kJobsPerMessage = 32;
constexpr size_t kBytesPerMessage = 12 << 10;
constexpr absl::Duration kMaxBatchingDelay = absl::Milliseconds(1);

// Callers write to the call, and `sender_` writes what has stayed in the outbox too long. Answers
// come in order, so each belongs to the oldest pending job. One thread at a time is the reader: a
// caller of Run whose job is alone, and otherwise `reader_`.
class Pipeline final : public JobPipeline {
 public:
  Pipeline(std::shared_ptr<const Connection> connection, StreamOptions options)
      : connection_(std::move(connection)),
        options_(options),
        reader_(&Pipeline::KeepReading, this),
        sender_(&Pipeline::KeepSending, this) {}

  ~Pipeline() override {
    {
      const absl::MutexLock lock(&mutex_);
      closing_ = true;
    }
    sender_.join();
    reader_.join();
    if (call_ != nullptr) call_->Finish().IgnoreError();
  }

  std::future<Outcome> Submit(const JobRequest& job) override { return Send(job, /*waits=*/false); }
  Outcome Run(const JobRequest& job) override { return Send(job, /*waits=*/true).get(); }

 private:
  // A job that has no answer yet.
  struct Pending {
    SentJob sent;
    // A request with this job alone. Protobuf reads several in a row as one with all their jobs.
    std::string request;
    std::promise<Outcome> promise;
  };

  std::future<Outcome> Send(const JobRequest& job, bool waits) {
    Pending pending{.sent = connection_->request_ids().Begin(RequestIdOf(job))};
    std::future<Outcome> future = pending.promise.get_future();
    const wire::LocalMessage<v1::StreamJobsRequest> request;
    request->set_lease_id(connection_->lease_id());
    request->set_stop_on_failure(options_.stop_on_failure);
    absl::Status refusal = SetJob(*connection_, job, pending.sent, *request->add_jobs());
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
    call_ = std::make_unique<RawCall>(connection_->stubs().channel, "StreamJobs");
    return absl::OkStatus();
  }

  std::string TakeOutbox() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    unsent_ = 0;
    ++outbox_generation_;
    return std::exchange(outbox_, {});
  }

  void Write(const std::string& message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    if (message.empty()) return;
    const grpc::Slice slice(message);
    // If it fails, so does the reader, which recovers.
    call_->Write(grpc::ByteBuffer(&slice, 1));
  }

  void KeepSending() {
    while (true) {
      {
        const absl::MutexLock lock(&mutex_, absl::Condition(this, &Pipeline::NeedsSender));
        if (unsent_ == 0) return;
        const uint64_t before = outbox_generation_;
        const auto is_sent_or_due = [&] {
          mutex_.AssertReaderHeld();
          return outbox_generation_ != before || OutboxIsDue();
        };
        mutex_.AwaitWithTimeout(absl::Condition(&is_sent_or_due), kMaxBatchingDelay);
        if (outbox_generation_ != before) continue;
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
    grpc::ByteBuffer bytes;
    if (!call_->Read(bytes, soon) || !wire::FromBytes(bytes, *response)) return false;
    for (v1::StreamedAnswer& answer : *response->mutable_answers()) {
      Pending* oldest = Oldest();
      if (oldest == nullptr) break;
      Outcome outcome = wire::Decode(std::move(*answer.mutable_result()));
      // A refusal of a repeat says nothing of the first attempt.
      if (answer.refused() && oldest->sent.repeats > 0) {
        outcome.status = OutcomeUnknown(outcome.status);
      }
      connection_->request_ids().Answered(oldest->sent);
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
      if (!status_of_later_jobs_.ok()) {
        Answer({.status = status_of_later_jobs_});
        continue;
      }
      status = call_ != nullptr ? absl::OkStatus() : connection_->AwaitDaemon();
      if (!status.ok()) {
        while (Oldest() != nullptr) Answer({.status = OutcomeUnknown(status)});
        return;
      }
      status = connection_->request_ids().Repeat(oldest->sent);
      if (status.ok()) status = Open();
      if (!status.ok()) {
        Answer({.status = OutcomeUnknown(status)});
        continue;
      }
      Write(oldest->request);
      if (!ReadAnswers(/*soon=*/false)) Close().IgnoreError();
    }
  }

  // Ends a call that still had jobs to answer, and says why it did not answer them.
  absl::Status Close() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    absl::Status status = call_->Finish();
    call_.reset();
    status.Update(absl::UnavailableError("the daemon closed the stream without an answer"));
    return status;
  }

  // For the reader, which alone uses the job until it is answered.
  Pending* Oldest() {
    const absl::MutexLock lock(&mutex_);
    return pending_.empty() ? nullptr : &pending_.front();
  }

  void Answer(Outcome outcome) {
    const bool stops = options_.stop_on_failure && !outcome.status.ok();
    if (stops) {
      const bool unknown = ErrorOf(outcome.status) == Error::kOutcomeUnknown;
      status_of_later_jobs_.Update(unknown ? outcome.status : Skipped());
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

  const std::shared_ptr<const Connection> connection_;
  const StreamOptions options_;

  // Two locks, because a write can block until the reader has taken some answers.
  absl::Mutex write_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  // Changed only under that lock, and while jobs are pending only by the reader.
  std::unique_ptr<RawCall> call_;
  // Set once the stream has stopped on a failure, and used only by the reader. A new call would not
  // know of the failure, so jobs that are still pending get this instead of being sent again.
  absl::Status status_of_later_jobs_;

  absl::Mutex mutex_;
  std::deque<Pending> pending_ ABSL_GUARDED_BY(mutex_);
  // The requests of the last `unsent_` of them.
  std::string outbox_ ABSL_GUARDED_BY(mutex_);
  size_t unsent_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t outbox_generation_ ABSL_GUARDED_BY(mutex_) = 0;
  bool has_reader_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread reader_;
  std::thread sender_;
};

}  // namespace

std::unique_ptr<JobPipeline> Connection::OpenPipeline(const StreamOptions& options) const {
  return std::make_unique<Pipeline>(shared_from_this(), options);
}

}  // namespace blasd
