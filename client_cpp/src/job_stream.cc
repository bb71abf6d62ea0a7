#include <grpcpp/client_context.h>

#include <deque>
#include <future>
#include <memory>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/job.h"
#include "client_cpp/src/stubs.h"
#include "proto/wire/local_message.h"
#include "proto/wire/result.h"

namespace blasd {
namespace {

// A job that has no answer yet. Its request is kept, to be sent again.
struct Pending {
  Sending sending;
  wire::LocalMessage<v1::StreamJobsRequest> request;
  std::promise<Outcome> promise;
};

struct OpenCall {
  explicit OpenCall(Stub& stub) : stream(stub.StreamJobs(&context)) {}

  grpc::ClientContext context;
  const std::unique_ptr<grpc::ClientReaderWriter<v1::StreamJobsRequest, v1::StreamJobsResponse>>
      stream;
};

}  // namespace

// Callers write to the call. Answers come in order, so each belongs to the oldest pending job. One
// thread at a time is the reader: a caller of Run whose job is alone, and otherwise `thread_`.
class JobStream::Pipeline {
 public:
  Pipeline(std::shared_ptr<Connection> connection, StreamOptions options)
      : connection_(std::move(connection)),
        options_(options),
        thread_(&Pipeline::KeepReading, this) {}

  ~Pipeline() {
    {
      const absl::MutexLock lock(&mutex_);
      closing_ = true;
    }
    thread_.join();
    if (call_ == nullptr) return;
    call_->stream->WritesDone();
    call_->stream->Finish();
  }

  std::future<Outcome> Submit(const JobRequest& job) { return Send(job, /*waits=*/false); }
  Outcome Run(const JobRequest& job) { return Send(job, /*waits=*/true).get(); }

 private:
  std::future<Outcome> Send(const JobRequest& job, bool waits) {
    const auto pending = std::make_shared<Pending>();
    std::future<Outcome> future = pending->promise.get_future();
    pending->sending = connection_->request_ids().Begin(RequestIdOf(job));
    v1::StreamJobsRequest& request = *pending->request;
    request.set_stop_on_failure(options_.stop_on_failure);
    absl::Status refusal = SetJob(*connection_, job, pending->sending, request);

    bool reads = false;
    {
      const absl::MutexLock write_lock(&write_mutex_);
      if (refusal.ok()) refusal = Open();
      {
        const absl::MutexLock lock(&mutex_);
        if (stopped_) refusal = Skipped();
        if (!refusal.ok()) {
          stopped_ = options_.stop_on_failure;
          pending->promise.set_value({.status = refusal});
          return future;
        }
        reads = waits && pending_.empty() && !has_reader_;
        has_reader_ |= reads;
        request.set_awaited(reads);
        pending_.push_back(pending);
      }
      call_->stream->Write(request);  // If it fails, so does the reader, which recovers.
    }
    if (reads) ReadOne();
    return future;
  }

  absl::Status Open() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    if (call_ != nullptr) return absl::OkStatus();
    BLASD_RETURN_IF_ERROR(connection_->CheckReachable());
    call_ = std::make_unique<OpenCall>(connection_->stubs().calls);
    return absl::OkStatus();
  }

  void KeepReading() {
    while (true) {
      {
        const absl::MutexLock lock(&mutex_, absl::Condition(this, &Pipeline::NeedsThread));
        if (pending_.empty()) return;
        has_reader_ = true;
      }
      ReadOne();
    }
  }

  // Answers at least the oldest job, and gives up being the reader.
  void ReadOne() {
    if (!ReadAnswer()) Recover();
    const absl::MutexLock lock(&mutex_);
    has_reader_ = false;
  }

  // False if the call has ended.
  bool ReadAnswer() {
    const wire::LocalMessage<v1::StreamJobsResponse> response;
    if (!call_->stream->Read(&*response)) return false;
    Sending& sending = Oldest()->sending;
    Outcome outcome = wire::Decode(std::move(*response->mutable_result()));
    // A refusal of a repeat says nothing of the first attempt.
    if (response->refused() && sending.repeats > 0) outcome.status = OutcomeUnknown(outcome.status);
    connection_->request_ids().Answered(sending);
    Answer(connection_->FetchOverflow(std::move(outcome)));
    return true;
  }

  // Answers every pending job after the call has ended. They are sent again one at a time, since a
  // thread that only wrote could block for want of a reader.
  void Recover() {
    const absl::MutexLock write_lock(&write_mutex_);
    absl::Status status = Close();
    if (!IsLost(status)) {
      // The daemon ended the call itself, having answered all that it accepted.
      while (Oldest() != nullptr) Answer({.status = status});
    }
    while (const std::shared_ptr<Pending> oldest = Oldest()) {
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
      call_->stream->Write(*oldest->request);
      if (!ReadAnswer()) Close().IgnoreError();
    }
  }

  // Why the call ended, when it had jobs to answer.
  absl::Status Close() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    absl::Status status = wire::FromGrpc(call_->stream->Finish());
    call_.reset();
    status.Update(absl::UnavailableError("the daemon closed the stream without an answer"));
    return status;
  }

  std::shared_ptr<Pending> Oldest() {
    const absl::MutexLock lock(&mutex_);
    return pending_.empty() ? nullptr : pending_.front();
  }

  void Answer(Outcome outcome) {
    const bool stops = options_.stop_on_failure && !outcome.status.ok();
    if (stops) {
      const bool unknown = ErrorOf(outcome.status) == Error::kOutcomeUnknown;
      fate_of_the_rest_.Update(unknown ? outcome.status : Skipped());
    }
    absl::ReleasableMutexLock lock(&mutex_);
    stopped_ |= stops;
    const std::shared_ptr<Pending> oldest = std::move(pending_.front());
    pending_.pop_front();
    lock.Release();
    oldest->promise.set_value(std::move(outcome));
  }

  bool NeedsThread() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !has_reader_ && (closing_ || !pending_.empty());
  }

  const std::shared_ptr<Connection> connection_;
  const StreamOptions options_;

  // Two locks, because a write can block until the reader has taken some answers.
  absl::Mutex write_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  // Changed only under that lock, and while jobs are pending only by the reader.
  std::unique_ptr<OpenCall> call_;
  // The reader's. A new call would not know that the stream has stopped, so it is not asked.
  absl::Status fate_of_the_rest_;

  absl::Mutex mutex_;
  std::deque<std::shared_ptr<Pending>> pending_ ABSL_GUARDED_BY(mutex_);
  bool has_reader_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;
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
