#include <grpcpp/client_context.h>

#include <deque>
#include <future>
#include <memory>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/job.h"
#include "client_cpp/src/stubs.h"
#include "proto/wire/result.h"

namespace blasd {

// Callers write to the stream, and a thread reads it. Answers come in order, so each belongs to the
// oldest promise.
class JobStream::Pipeline {
 public:
  explicit Pipeline(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)),
        stream_(connection_->stubs().calls.StreamJobs(&context_)),
        reader_(&Pipeline::ReadAnswers, this) {}

  ~Pipeline() {
    {
      const absl::MutexLock lock(&write_mutex_);
      if (ended_.ok()) stream_->WritesDone();
    }
    reader_.join();
  }

  std::future<Outcome> Submit(const JobRequest& job) {
    std::promise<Outcome> promise;
    std::future<Outcome> future = promise.get_future();
    v1::StreamJobsRequest request;
    request.set_lease_id(connection_->lease_id());
    absl::Status refusal = SetJob(job, request);

    const absl::MutexLock lock(&write_mutex_);
    refusal.Update(ended_);
    if (refusal.ok()) {
      Push(std::move(promise));
      stream_->Write(request);  // If it fails, so does the reader, which keeps the promise.
    } else {
      promise.set_value({.status = refusal});
    }
    return future;
  }

 private:
  void ReadAnswers() {
    for (v1::StreamJobsResponse response; stream_->Read(&response);) {
      Answer(connection_->FetchOverflow(wire::Decode(std::move(*response.mutable_result()))));
    }
    const absl::MutexLock lock(&write_mutex_);
    ended_ = wire::FromGrpc(stream_->Finish());
    ended_.Update(absl::UnavailableError("the daemon closed the stream without an answer"));
    while (Answer({.status = ended_})) {
    }
  }

  void Push(std::promise<Outcome> promise) {
    const absl::MutexLock lock(&promises_mutex_);
    promises_.push_back(std::move(promise));
  }

  // False if no job is waiting for an answer.
  bool Answer(Outcome outcome) {
    const absl::MutexLock lock(&promises_mutex_);
    if (promises_.empty()) return false;
    promises_.front().set_value(std::move(outcome));
    promises_.pop_front();
    return true;
  }

  const std::shared_ptr<Connection> connection_;
  grpc::ClientContext context_;
  const std::unique_ptr<grpc::ClientReaderWriter<v1::StreamJobsRequest, v1::StreamJobsResponse>>
      stream_;

  // Two locks, because a write can block until the reader has taken some answers.
  absl::Mutex write_mutex_ ABSL_ACQUIRED_BEFORE(promises_mutex_);
  absl::Status ended_ ABSL_GUARDED_BY(write_mutex_);
  absl::Mutex promises_mutex_;
  std::deque<std::promise<Outcome>> promises_ ABSL_GUARDED_BY(promises_mutex_);

  std::thread reader_;
};

JobStream::JobStream(std::shared_ptr<Connection> connection, StreamOptions /*options*/)
    : pipeline_(std::make_unique<Pipeline>(std::move(connection))) {}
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
  return Submit(graph, options).get();
}

Outcome JobStream::Run(const PreparedGraph& graph, const Bindings& bindings,
                       const std::string& request_id) {
  return Submit(graph, bindings, request_id).get();
}

}  // namespace blasd
