#include "server/rpc/transfers.h"

#include <span>
#include <string>

#include "blasd/error.h"
#include "proto/wire/chunk.h"

namespace blasd::server {
namespace {

engine::BufferRange RangeOf(const v1::BufferRange& message) {
  engine::BufferRange range{.buffer = message.buffer_id(), .offset = message.offset()};
  if (message.has_length()) range.length = message.length();
  return range;
}

// Calls `transfer`, and cancels its call if the lease ends first.
absl::Status Transfer(const Call& call, uint64_t lease_id,
                      absl::FunctionRef<absl::Status(engine::Abandoned)> transfer) {
  const absl::StatusOr<std::shared_ptr<Lease>> lease = call.tenant.FindLease(lease_id);
  if (!lease.ok()) return Within("range", lease.status());
  const auto abandoned = [&] { return call.IsAbandoned(); };
  return (*lease)->DuringTransfer([&] { call.context.TryCancel(); },
                                  [&] { return transfer(abandoned); });
}

// Takes the messages of an upload apart.
class UploadReader {
 public:
  UploadReader(const Call& call, ReadStream& stream) : call_(call), stream_(stream) {}

  absl::StatusOr<v1::BufferRange> ReadRange() {
    if (call_.queue.Read(stream_, message_)) BLASD_RETURN_IF_ERROR(ParseMessage());
    if (request_.has_range()) return request_.range();
    return FailAt(Error::kInvalidValue, "range", " is missing from the upload's first message");
  }

  // As a ChunkReader.
  absl::StatusOr<engine::HostPieces> ReadData() {
    while (call_.queue.Read(stream_, message_)) {
      if (view_.Open(v1::UploadRequest::kDataFieldNumber, message_)) {
        if (view_.pieces().empty()) continue;
        return view_.pieces();
      }
      BLASD_RETURN_IF_ERROR(ParseMessage());
      if (request_.has_range()) {
        return FailAt(Error::kInvalidValue, "range",
                      " is set again; later messages carry only data");
      }
      parsed_ = std::as_bytes(std::span(request_.data()));
      if (!parsed_.empty()) return engine::HostPieces(&parsed_, 1);
    }
    return engine::HostPieces();
  }

 private:
  absl::Status ParseMessage() {
    BLASD_ASSIGN_OR_RETURN(memory_, Parse(call_.tenant, message_, request_));
    return absl::OkStatus();
  }

  const Call& call_;
  ReadStream& stream_;
  grpc::ByteBuffer message_;
  wire::ChunkView view_;
  // For a message that is not data alone.
  engine::Charge memory_;
  v1::UploadRequest request_;
  std::span<const std::byte> parsed_;
};

}  // namespace

absl::Status ServeUpload(const Call& call, ReadStream& stream) {
  UploadReader reader(call, stream);
  BLASD_ASSIGN_OR_RETURN(const v1::BufferRange range, reader.ReadRange());
  return Transfer(call, range.lease_id(), [&](engine::Abandoned abandoned) {
    return call.service.engine.transfers().Upload(
        call.tenant.account().buffers(), RangeOf(range), [&] { return reader.ReadData(); },
        abandoned);
  });
}

absl::Status ServeDownload(const Call& call, const v1::DownloadRequest& request,
                           WriteStream& stream) {
  const auto write = [&](size_t size, engine::ChunkFiller fill) {
    BLASD_ASSIGN_OR_RETURN(const grpc::ByteBuffer chunk,
                           wire::MakeChunk(v1::DownloadResponse::kDataFieldNumber, size, fill));
    return call.Send(stream, chunk);
  };
  return Transfer(call, request.range().lease_id(), [&](engine::Abandoned abandoned) {
    BLASD_ASSIGN_OR_RETURN(const uint64_t version, call.service.engine.transfers().Download(
                                                       call.tenant.account().buffers(),
                                                       RangeOf(request.range()), write, abandoned));
    call.context.AddTrailingMetadata(wire::kVersionKey, absl::StrCat(version));
    return absl::OkStatus();
  });
}

}  // namespace blasd::server
