// One streaming call to the daemon, whose messages are bytes. So a transfer's data need not be
// copied into a protobuf message, and a job's request can be kept for sending again.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "proto/wire/call_queue.h"

namespace blasd {

// Calls block. One thread may read while another writes. Finish must be called, last.
class RawCall {
 public:
  // `method` is one of BlasService's, such as "Upload".
  RawCall(std::shared_ptr<grpc::ChannelInterface> channel, const char* method);

  // As in wire::CallQueue. After a write fails, so does a read, and Finish says why.
  bool Write(const grpc::ByteBuffer& message) { return queue_.Write(*stream_, message); }
  bool Flush() { return queue_.Flush(); }
  bool Read(grpc::ByteBuffer& message, bool soon = false);

  // Tells the daemon that no more will be written.
  void CloseWrites();
  // Closes the writes, drops any messages that are left to read, and gives the call's status.
  absl::Status Finish();

  grpc::ClientContext& context() { return context_; }

 private:
  wire::CallQueue queue_;
  grpc::ClientContext context_;
  const std::string path_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  bool writes_closed_ = false;
  bool reads_ended_ = false;
};

}  // namespace blasd
