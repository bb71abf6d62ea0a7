#include "client_cpp/src/stream_call.h"

#include <grpcpp/generic/generic_stub.h>

#include <utility>

#include "contract/spin.h"
#include "proto/wire/result.h"

namespace blasd {

StreamCall::StreamCall(std::shared_ptr<grpc::ChannelInterface> channel) {
  grpc::TemplatedGenericStub<grpc::ByteBuffer, v1::StreamJobsResponse> stub(std::move(channel));
  stream_ = stub.PrepareCall(&context_, "/blasd.v1.BlasService/StreamJobs", &queue_);
  stream_->StartCall(Begin(write_));
}

StreamCall::~StreamCall() {
  queue_.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
  }
}

void StreamCall::Write(const std::string& request) {
  const grpc::Slice slice(request);
  if (Await(write_)) stream_->Write(grpc::ByteBuffer(&slice, 1), Begin(write_));
}

bool StreamCall::Read(v1::StreamJobsResponse& response, bool soon) {
  stream_->Read(&response, Begin(read_));
  return Await(read_, soon);
}

absl::Status StreamCall::Finish() {
  if (Await(write_)) stream_->WritesDone(Begin(write_));
  grpc::Status status;
  stream_->Finish(&status, Begin(read_));
  Await(read_);
  Await(write_);
  return wire::FromGrpc(status);
}

void* StreamCall::Begin(Operation& operation) {
  const absl::MutexLock lock(&mutex_);
  operation.in_flight = true;
  return &operation;
}

bool StreamCall::Await(const Operation& operation, bool soon) {
  const auto may_go_on = [&] {
    mutex_.AssertReaderHeld();
    return !operation.in_flight || !queue_is_taken_;
  };
  const absl::MutexLock lock(&mutex_);
  while (true) {
    mutex_.Await(absl::Condition(&may_go_on));
    if (!operation.in_flight) return operation.ok;
    queue_is_taken_ = true;
    mutex_.Unlock();
    void* tag = nullptr;
    bool ok = false;
    const auto has_event = [&] {
      return queue_.AsyncNext(&tag, &ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
             grpc::CompletionQueue::GOT_EVENT;
    };
    if (!soon || !Spins() || !SpinUntil(has_event)) queue_.Next(&tag, &ok);
    mutex_.Lock();
    *static_cast<Operation*>(tag) = {.ok = ok};
    queue_is_taken_ = false;
  }
}

}  // namespace blasd
