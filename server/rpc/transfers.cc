#include "server/rpc/transfers.h"

#include <span>
#include <string>

#include "blasd/error.h"

namespace blasd::server {
namespace {

BufferRange RangeOf(const v1::BufferRange& message) {
  BufferRange range{.buffer = message.buffer_id(), .offset = message.offset()};
  if (message.has_length()) range.length = message.length();
  return range;
}

// Calls `transfer`, and cancels its call if the lease ends first.
absl::Status Transfer(const Call& call, uint64_t lease_id,
                      absl::FunctionRef<absl::Status(Abandoned)> transfer) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(lease_id));
  const auto abandoned = [&] { return call.context.IsCancelled(); };
  return lease->DuringTransfer([&] { call.context.TryCancel(); },
                               [&] { return transfer(abandoned); });
}

}  // namespace

absl::Status ServeUpload(const Call& call, grpc::ServerReader<v1::UploadRequest>& reader) {
  v1::UploadRequest request;
  if (!reader.Read(&request) || !request.has_range()) {
    return Fail(Error::kInvalidValue, "range is missing from the upload's first message");
  }
  const BufferRange range = RangeOf(request.range());
  const auto read = [&]() -> absl::StatusOr<std::span<const std::byte>> {
    while (reader.Read(&request)) {
      if (request.has_range()) {
        return Fail(Error::kInvalidValue, "range is set again; later messages carry only data");
      }
      if (!request.data().empty()) return std::as_bytes(std::span(request.data()));
    }
    return std::span<const std::byte>();
  };
  return Transfer(call, request.range().lease_id(), [&](Abandoned abandoned) {
    return call.engine.transfers().Upload(call.tenant.buffers(), range, read, abandoned);
  });
}

absl::Status ServeDownload(const Call& call, const v1::DownloadRequest& request,
                           grpc::ServerWriter<v1::DownloadResponse>& writer) {
  const auto write = [&](std::string& chunk) {
    v1::DownloadResponse response;
    response.mutable_data()->swap(chunk);
    const bool sent = writer.Write(response);
    response.mutable_data()->swap(chunk);  // The next chunk reuses the memory.
    return sent ? absl::OkStatus() : absl::CancelledError("the client has gone");
  };
  return Transfer(call, request.range().lease_id(), [&](Abandoned abandoned) {
    return call.engine.transfers().Download(call.tenant.buffers(), RangeOf(request.range()), write,
                                            abandoned);
  });
}

}  // namespace blasd::server
