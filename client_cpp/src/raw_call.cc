#include "client_cpp/src/raw_call.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "blasd/v1/service.grpc.pb.h"
#include "proto/wire/result.h"

namespace blasd {

RawCall::RawCall(std::shared_ptr<grpc::ChannelInterface> channel, const char* method)
    : path_(absl::StrCat("/", v1::BlasService::service_full_name(), "/", method)),
      stream_(grpc::GenericStub(std::move(channel)).PrepareCall(&context_, path_, queue_.get())) {
  stream_->StartCall(queue_.Begin(wire::CallQueue::Operation::kWrite));
}

bool RawCall::Read(grpc::ByteBuffer& message, bool soon) {
  reads_ended_ = reads_ended_ || !queue_.Read(*stream_, message, soon);
  return !reads_ended_;
}

void RawCall::CloseWrites() {
  if (std::exchange(writes_closed_, true) || !Flush()) return;
  stream_->WritesDone(queue_.Begin(wire::CallQueue::Operation::kWrite));
}

absl::Status RawCall::Finish() {
  CloseWrites();
  // gRPC gives no status while a message is unread.
  for (grpc::ByteBuffer dropped; Read(dropped);) {
  }
  grpc::Status status;
  stream_->Finish(&status, queue_.Begin(wire::CallQueue::Operation::kEndOfCall));
  queue_.Await(wire::CallQueue::Operation::kEndOfCall);
  Flush();
  return wire::FromGrpc(status);
}

}  // namespace blasd
