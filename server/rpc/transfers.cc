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
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(lease_id));
  const auto abandoned = [&] { return call.context.IsCancelled(); };
  return lease->DuringTransfer([&] { call.context.TryCancel(); },
                               [&] { return transfer(abandoned); });
}

class UploadStream {
 public:
  UploadStream(engine::Tenant& tenant, grpc::ServerReader<grpc::ByteBuffer>& reader)
      : tenant_(tenant), reader_(reader) {}

  absl::StatusOr<v1::BufferRange> ReadRange() {
    if (reader_.Read(&message_)) BLASD_RETURN_IF_ERROR(ParseMessage());
    if (request_.has_range()) return request_.range();
    return Fail(Error::kInvalidValue, "range is missing from the upload's first message");
  }

  // As a ChunkReader.
  absl::StatusOr<engine::HostPieces> ReadData() {
    while (reader_.Read(&message_)) {
      if (view_.Open(v1::UploadRequest::kDataFieldNumber, message_)) {
        if (view_.pieces().empty()) continue;
        return view_.pieces();
      }
      BLASD_RETURN_IF_ERROR(ParseMessage());
      if (request_.has_range()) {
        return Fail(Error::kInvalidValue, "range is set again; later messages carry only data");
      }
      parsed_ = std::as_bytes(std::span(request_.data()));
      if (!parsed_.empty()) return engine::HostPieces(&parsed_, 1);
    }
    return engine::HostPieces();
  }

 private:
  absl::Status ParseMessage() {
    BLASD_ASSIGN_OR_RETURN(memory_, Parse(tenant_, message_, request_));
    return absl::OkStatus();
  }

  engine::Tenant& tenant_;
  grpc::ServerReader<grpc::ByteBuffer>& reader_;
  grpc::ByteBuffer message_;
  wire::ChunkView view_;
  // For a message that is not data alone.
  engine::Charge memory_;
  v1::UploadRequest request_;
  std::span<const std::byte> parsed_;
};

}  // namespace

absl::Status ServeUpload(const Call& call, grpc::ServerReader<grpc::ByteBuffer>& reader) {
  UploadStream stream(call.tenant, reader);
  BLASD_ASSIGN_OR_RETURN(const v1::BufferRange range, stream.ReadRange());
  return Transfer(call, range.lease_id(), [&](engine::Abandoned abandoned) {
    return call.engine.transfers().Upload(
        call.tenant.buffers(), RangeOf(range), [&] { return stream.ReadData(); }, abandoned);
  });
}

absl::Status ServeDownload(const Call& call, const v1::DownloadRequest& request,
                           grpc::ServerWriter<grpc::ByteBuffer>& writer) {
  const auto write = [&](size_t size, engine::ChunkFiller fill) {
    BLASD_ASSIGN_OR_RETURN(const grpc::ByteBuffer chunk,
                           wire::MakeChunk(v1::DownloadResponse::kDataFieldNumber, size, fill));
    return writer.Write(chunk) ? absl::OkStatus() : absl::CancelledError("the client has gone");
  };
  return Transfer(call, request.range().lease_id(), [&](engine::Abandoned abandoned) {
    BLASD_ASSIGN_OR_RETURN(const uint64_t version,
                           call.engine.transfers().Download(
                               call.tenant.buffers(), RangeOf(request.range()), write, abandoned));
    call.context.AddTrailingMetadata(wire::kVersionKey, absl::StrCat(version));
    return absl::OkStatus();
  });
}

}  // namespace blasd::server
