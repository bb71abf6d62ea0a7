#include "client_cpp/src/raw_call.h"

#include <grpcpp/generic/generic_stub.h>

#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "blasd/error.h"
#include "blasd/interrupt.h"
#include "client_cpp/src/grpc_gate.h"
#include "grpc/health/v1/health.pb.h"
#include "proto/wire/bytes.h"
#include "proto/wire/result.h"

namespace blasd {
namespace {

constexpr const char* kSilenceMark = "blasd/silence";
constexpr absl::Duration kSilenceBeforeCheck = absl::Seconds(2);

// The daemon's own statuses have details. gRPC itself ends calls with RESOURCE_EXHAUSTED when the
// daemon's buffers are full, and with CANCELLED when the daemon stops. Either may come after a job
// was accepted.
absl::Status StatusOfCall(const grpc::Status& status) {
  if (!status.error_details().empty()) return wire::FromGrpc(status);
  switch (status.error_code()) {
    case grpc::RESOURCE_EXHAUSTED:
    case grpc::CANCELLED:
      return absl::UnavailableError("the daemon dropped the call: " + status.error_message());
    case grpc::UNAVAILABLE:
      return absl::UnavailableError("the connection to the daemon failed: " +
                                    status.error_message());
    default:
      return wire::FromGrpc(status);
  }
}

}  // namespace

using Operation = wire::CallQueue::Operation;

// All that gRPC may touch while an operation is in flight.
struct RawCall::Parts {
  // False if an operation is still in flight after a poll period.
  bool Settle() {
    for (const auto operation : {Operation::kRead, Operation::kWrite, Operation::kEndOfCall}) {
      if (!queue.AwaitFor(operation, kInterruptPollPeriod)) return false;
    }
    return true;
  }

  std::shared_ptr<grpc::Channel> channel;
  std::string path;
  wire::CallQueue queue;
  grpc::ClientContext context;
  grpc::ByteBuffer incoming;
  grpc::Status status;
  bool ended = false;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> unary;
};

// Measures how long the daemon has been silent during one wait. It counts poll periods rather than
// read a clock, so the time that this process itself is stopped does not count.
class RawCall::SilenceMeter {
 public:
  absl::Duration AfterPoll(const std::shared_ptr<grpc::Channel>& channel) {
    silence_ += kInterruptPollPeriod;
    if (check_ != nullptr && !check_->parts_->queue.IsInFlight(Operation::kEndOfCall)) {
      check_.reset();
      silence_ = absl::ZeroDuration();
    } else if (check_ == nullptr && silence_ >= kSilenceBeforeCheck) {
      check_ = std::make_unique<RawCall>(channel, kHealthCheckPath, WaitLimits(),
                                         grpc::health::v1::HealthCheckRequest(),
                                         absl::InfiniteDuration());
    }
    return silence_;
  }

 private:
  absl::Duration silence_;
  std::unique_ptr<RawCall> check_;
};

bool IsSilence(const absl::Status& status) { return status.GetPayload(kSilenceMark).has_value(); }

std::string PathOf(const char* method) { return absl::StrCat("/blasd.v1.BlasService/", method); }

RawCall::RawCall(std::shared_ptr<grpc::Channel> channel, std::string path, WaitLimits limits)
    : limits_(limits) {
  const InsideGrpc inside;
  Parts& call = *(parts_ = std::make_unique<Parts>());
  call.channel = std::move(channel);
  call.path = std::move(path);
  call.stream =
      grpc::GenericStub(call.channel).PrepareCall(&call.context, call.path, call.queue.get());
  call.stream->StartCall(call.queue.Begin(Operation::kWrite));
  Resume();
}

RawCall::RawCall(std::shared_ptr<grpc::Channel> channel, std::string path, WaitLimits limits,
                 const google::protobuf::Message& request, absl::Duration timeout)
    : limits_(limits), deadline_(absl::Now() + timeout) {
  const InsideGrpc inside;
  Parts& call = *(parts_ = std::make_unique<Parts>());
  call.channel = std::move(channel);
  call.path = std::move(path);
  call.context.set_deadline(absl::ToChronoTime(deadline_));
  call.unary =
      grpc::GenericStub(call.channel)
          .PrepareUnaryCall(&call.context, call.path, wire::ToBytes(request), call.queue.get());
  call.unary->StartCall();
  call.unary->Finish(&call.incoming, &call.status, call.queue.Begin(Operation::kEndOfCall));
  Resume();
}

RawCall::~RawCall() {
  const InsideGrpc inside;
  if (!parts_->ended) parts_->context.TryCancel();
  if (parts_->Settle()) {
    parts_.reset();
    return;
  }
  // Even a cancelled write stays in flight for as long as its socket is full.
  std::thread([parts = std::move(parts_)]() mutable {
    const InsideGrpc inside;
    while (!parts->Settle()) const OutsideGrpc lets_a_fork_through;
    parts.reset();
  }).detach();
}

bool RawCall::Write(const grpc::ByteBuffer& message) {
  const InsideGrpc inside;
  if (!Flush()) return false;
  parts_->stream->Write(message, parts_->queue.Begin(Operation::kWrite));
  return true;
}

bool RawCall::Write(const std::string& message) {
  const InsideGrpc inside;
  const grpc::Slice slice(message);
  return Write(grpc::ByteBuffer(&slice, 1));
}

bool RawCall::Flush() { return Await(Operation::kWrite); }

bool RawCall::Read(grpc::ByteBuffer& message, bool soon) {
  if (reads_ended_) return false;
  const InsideGrpc inside;
  parts_->stream->Read(&parts_->incoming, parts_->queue.Begin(Operation::kRead));
  reads_ended_ = !Await(Operation::kRead, soon);
  if (reads_ended_) return false;
  message.Swap(&parts_->incoming);
  parts_->incoming.Clear();
  return true;
}

bool RawCall::Read(google::protobuf::Message& message, bool soon) {
  const InsideGrpc inside;
  grpc::ByteBuffer bytes;
  return Read(bytes, soon) && wire::FromBytes(bytes, message);
}

bool RawCall::IsWritable() {
  const InsideGrpc inside;
  return !gave_up_ && !parts_->queue.IsInFlight(Operation::kWrite) && parts_->queue.Flush();
}

void RawCall::CloseWrites() {
  const InsideGrpc inside;
  if (std::exchange(writes_closed_, true) || !Flush()) return;
  parts_->stream->WritesDone(parts_->queue.Begin(Operation::kWrite));
}

absl::Status RawCall::Finish() {
  const InsideGrpc inside;
  if (!gave_up_) CloseWrites();
  // gRPC gives no status while a message is unread.
  for (grpc::ByteBuffer dropped; !gave_up_ && Read(dropped);) {
  }
  if (!gave_up_) {
    parts_->stream->Finish(&parts_->status, parts_->queue.Begin(Operation::kEndOfCall));
    parts_->ended = Await(Operation::kEndOfCall);
  }
  return parts_->ended ? StatusOfCall(parts_->status) : ReasonToGiveUp();
}

absl::Status RawCall::Finish(google::protobuf::Message& response) {
  const InsideGrpc inside;
  parts_->ended = Await(Operation::kEndOfCall);
  if (!parts_->ended) return ReasonToGiveUp();
  BLASD_RETURN_IF_ERROR(StatusOfCall(parts_->status));
  if (wire::FromBytes(parts_->incoming, response)) return absl::OkStatus();
  return absl::DataLossError("the daemon sent a message that cannot be parsed");
}

void RawCall::Resume() {
  next_poll_ = Clock::now() + absl::ToChronoNanoseconds(kInterruptPollPeriod);
}

const grpc::ClientContext& RawCall::context() const { return parts_->context; }

// The period runs on from one wait to the next, so a long series of short waits is ended too.
bool RawCall::Await(Operation operation, bool soon) {
  const InsideGrpc inside;
  for (SilenceMeter meter;; soon = false) {
    const absl::Duration left = absl::FromChrono(next_poll_.load() - Clock::now());
    if (left > absl::ZeroDuration()) {
      if (const std::optional<bool> ok = parts_->queue.AwaitFor(operation, left, soon)) return *ok;
    }
    if (limits_.patience != absl::InfiniteDuration() &&
        meter.AfterPoll(parts_->channel) >= limits_.patience) {
      met_silence_ = true;
    }
    if (!ReasonToGiveUp().ok()) {
      gave_up_ = true;
      return false;
    }
    Resume();
  }
}

absl::Status RawCall::ReasonToGiveUp() const {
  const OutsideGrpc outside;
  if (InterruptRequested()) return Interrupted();
  if (limits_.closed != nullptr && *limits_.closed)
    return absl::CancelledError("the client was closed");
  if (absl::Now() >= deadline_) return absl::DeadlineExceededError("Deadline Exceeded");
  if (!met_silence_) return absl::OkStatus();
  absl::Status status = absl::UnavailableError(absl::StrCat("the daemon has not answered for ",
                                                            absl::FormatDuration(limits_.patience),
                                                            "; it may be stopped, or cut off"));
  status.SetPayload(kSilenceMark, absl::Cord());
  return status;
}

}  // namespace blasd
