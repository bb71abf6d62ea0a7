#include "server/rpc/streams.h"

#include <deque>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "proto/wire/graph.h"
#include "proto/wire/result.h"

namespace blasd::server {
namespace {

BufferRange Decode(const v1::BufferRange& message) {
  BufferRange range{.buffer = message.buffer_id(), .offset = message.offset()};
  if (message.has_length()) range.length = message.length();
  return range;
}

// Calls `transfer`, and cancels its call if the lease ends first.
absl::Status Transfer(Engine& engine, grpc::ServerContext& context, uint64_t lease_id,
                      absl::FunctionRef<absl::Status(Abandoned)> transfer) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, engine.leases().Find(lease_id));
  const auto abandoned = [&] { return context.IsCancelled(); };
  return lease->DuringTransfer([&] { context.TryCancel(); }, [&] { return transfer(abandoned); });
}

// A job on a stream, with its lease, or else its refusal.
struct Awaited {
  std::shared_ptr<Lease> lease;
  std::shared_ptr<AcceptedJob> job;
  absl::Status refusal;

  bool ready() const { return job == nullptr || job->done.HasBeenNotified(); }
};

Awaited Take(Engine& engine, const v1::StreamJobsRequest& request) {
  auto lease = engine.leases().Find(request.lease_id());
  if (!lease.ok()) return {.refusal = lease.status()};
  auto job = Accept(engine, **lease, request.job());
  if (!job.ok()) return {.refusal = job.status()};
  return {.lease = *std::move(lease), .job = *std::move(job)};
}

// Passes jobs, in order, from the thread that reads a stream to the one that answers it.
class Window {
 public:
  // Blocks while the window is full.
  void Push(Awaited awaited) {
    const absl::MutexLock lock(&mutex_, absl::Condition(this, &Window::HasRoom));
    jobs_.push_back(std::move(awaited));
  }

  void Close() {
    const absl::MutexLock lock(&mutex_);
    closed_ = true;
  }

  // Blocks until there is a job. Empty once the window is closed and has none.
  std::optional<Awaited> Pop() {
    const absl::MutexLock lock(&mutex_, absl::Condition(this, &Window::HasNews));
    if (jobs_.empty()) return std::nullopt;
    Awaited oldest = std::move(jobs_.front());
    jobs_.pop_front();
    return oldest;
  }

  bool NextIsReady() {
    const absl::MutexLock lock(&mutex_);
    return !jobs_.empty() && jobs_.front().ready();
  }

 private:
  bool HasRoom() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return jobs_.size() < kStreamWindow; }
  bool HasNews() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return closed_ || !jobs_.empty(); }

  absl::Mutex mutex_;
  std::deque<Awaited> jobs_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

// Empties the window even after the client has gone, so that the reader is never left blocked.
void AnswerInOrder(Window& window, grpc::ServerContext& context, JobStreamCall& call) {
  bool listening = true;
  while (const std::optional<Awaited> next = window.Pop()) {
    if (listening && next->job != nullptr) {
      listening = next->job->Wait([&] { return context.IsCancelled(); }).ok();
    }
    if (!listening) continue;

    v1::StreamJobsResponse response;
    if (next->job != nullptr) {
      wire::Encode(next->lease->Deliver(*next->job), *response.mutable_result());
    } else {
      wire::Encode(Outcome{.status = next->refusal}, *response.mutable_result());
    }
    grpc::WriteOptions options;
    if (window.NextIsReady()) options.set_buffer_hint();  // The two can share a system call.
    listening = call.Write(response, options);
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<AcceptedJob>> Accept(Engine& engine, const Lease& lease,
                                                    const v1::Job& job) {
  if (job.has_prepared()) {
    BLASD_ASSIGN_OR_RETURN(const auto prepared, lease.FindGraph(job.prepared().graph_id()));
    BLASD_ASSIGN_OR_RETURN(const Bindings bindings, wire::Decode(job.prepared()));
    return engine.Submit(lease, *prepared, bindings);
  }
  if (!job.has_graph()) return Fail(Error::kInvalidValue, "job is empty; set graph or prepared");
  BLASD_ASSIGN_OR_RETURN(const GraphSpec spec, wire::Decode(job.graph()));
  BLASD_ASSIGN_OR_RETURN(const auto check, wire::Decode(job.graph().check()));
  return engine.Submit(lease, spec, check);
}

absl::Status ServeUpload(Engine& engine, grpc::ServerContext& context,
                         grpc::ServerReader<v1::UploadRequest>& reader) {
  v1::UploadRequest request;
  if (!reader.Read(&request) || !request.has_range()) {
    return Fail(Error::kInvalidValue, "range is missing from the upload's first message");
  }
  const BufferRange range = Decode(request.range());
  const auto read = [&]() -> absl::StatusOr<std::span<const std::byte>> {
    while (reader.Read(&request)) {
      if (request.has_range()) {
        return Fail(Error::kInvalidValue, "range is set again; later messages carry only data");
      }
      if (!request.data().empty()) return std::as_bytes(std::span(request.data()));
    }
    return std::span<const std::byte>();
  };
  return Transfer(engine, context, request.range().lease_id(), [&](Abandoned abandoned) {
    return engine.buffers().Upload(range, read, abandoned);
  });
}

absl::Status ServeDownload(Engine& engine, grpc::ServerContext& context,
                           const v1::BufferRange& message,
                           grpc::ServerWriter<v1::DownloadResponse>& writer) {
  const auto write = [&](std::string& chunk) {
    v1::DownloadResponse response;
    response.mutable_data()->swap(chunk);
    const bool sent = writer.Write(response);
    response.mutable_data()->swap(chunk);  // The next chunk reuses the memory.
    return sent ? absl::OkStatus() : absl::CancelledError("the client has gone");
  };
  return Transfer(engine, context, message.lease_id(), [&](Abandoned abandoned) {
    return engine.buffers().Download(Decode(message), write, abandoned);
  });
}

void ServeJobStream(Engine& engine, grpc::ServerContext& context, JobStreamCall& call) {
  Window window;
  const std::jthread answerer([&] { AnswerInOrder(window, context, call); });
  for (v1::StreamJobsRequest request; call.Read(&request);) {
    window.Push(Take(engine, request));
  }
  window.Close();
}

}  // namespace blasd::server
