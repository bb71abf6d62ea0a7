// One call of StreamJobs. It stands in for gRPC's blocking stream, which cannot read without going
// to sleep.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "blasd/v1/service.grpc.pb.h"

namespace blasd {

// One thread may read while another writes. Finish must be called, last.
class StreamCall {
 public:
  explicit StreamCall(std::shared_ptr<grpc::ChannelInterface> channel);
  ~StreamCall();

  // Blocks only until the write before has gone. If it fails, so does a read.
  void Write(const std::string& request);
  // False once the call has ended. With `soon`, it spins for a moment before it sleeps.
  bool Read(v1::StreamJobsResponse& response, bool soon);
  // Says that no more will be written, and gives the call's status.
  absl::Status Finish();

 private:
  // gRPC's tag for one direction's operation.
  struct Operation {
    bool in_flight = false;
    bool ok = true;
  };

  void* Begin(Operation& operation) ABSL_LOCKS_EXCLUDED(mutex_);
  // One waiting thread at a time takes events from the queue, for both. Gives `operation.ok`.
  bool Await(const Operation& operation, bool soon = false) ABSL_LOCKS_EXCLUDED(mutex_);

  grpc::ClientContext context_;
  grpc::CompletionQueue queue_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<grpc::ByteBuffer, v1::StreamJobsResponse>> stream_;

  absl::Mutex mutex_;  // Also guards the operations.
  Operation write_;
  Operation read_;
  bool queue_is_taken_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace blasd
