#include "client_cpp/src/transfers.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "blasd/limits.h"
#include "client_cpp/src/stubs.h"

namespace blasd {
namespace {

v1::BufferRange RangeOf(uint64_t lease_id, const Elements& elements) {
  auto range = Under<v1::BufferRange>(lease_id);
  range.set_buffer_id(elements.buffer);
  range.set_offset(elements.offset);
  range.set_length(elements.length);
  return range;
}

}  // namespace

absl::StatusOr<int64_t> CountElements(DType type, size_t bytes) {
  if (bytes % SizeOf(type) == 0) return static_cast<int64_t>(bytes / SizeOf(type));
  return Fail(Error::kInvalidSize, bytes, " bytes are not a whole number of ", Name(type),
              " elements");
}

ChunkSource SourceOf(std::span<const std::byte> bytes) {
  return [bytes](std::span<std::byte> chunk) mutable {
    std::memcpy(chunk.data(), bytes.data(), chunk.size());
    bytes = bytes.subspan(chunk.size());
    return absl::OkStatus();
  };
}

absl::Status Upload(const Connection& connection, const Elements& elements,
                    const ChunkSource& source) {
  grpc::ClientContext context;
  v1::UploadResponse response;
  const auto writer = connection.stubs().bulk.Upload(&context, &response);
  v1::UploadRequest request;
  *request.mutable_range() = RangeOf(connection.lease_id(), elements);
  bool open = writer->Write(request);

  for (int64_t left = elements.length * SizeOf(elements.type); open && left > 0;
       left -= kChunkBytes) {
    std::string& chunk = *request.mutable_data();
    chunk.resize(std::min(left, kChunkBytes));
    if (absl::Status failure = source(std::as_writable_bytes(std::span(chunk))); !failure.ok()) {
      // Ending short makes the daemon undo the upload, and Finish waits until it has.
      writer->WritesDone();
      writer->Finish();
      return failure;
    }
    open = writer->Write(request);
  }
  writer->WritesDone();
  return wire::FromGrpc(writer->Finish());
}

absl::Status Download(const Connection& connection, const Elements& elements,
                      const ChunkSink& sink) {
  grpc::ClientContext context;
  v1::DownloadRequest request;
  *request.mutable_range() = RangeOf(connection.lease_id(), elements);
  const auto reader = connection.stubs().bulk.Download(&context, request);

  int64_t left = elements.length;
  for (v1::DownloadResponse response; reader->Read(&response);) {
    const auto chunk = std::as_bytes(std::span(response.data()));
    const absl::StatusOr<int64_t> length = CountElements(elements.type, chunk.size());
    const bool expected = length.ok() && *length <= left;
    absl::Status taken =
        expected ? sink(chunk) : absl::DataLossError("the daemon sent more than was asked for");
    if (!taken.ok()) {
      context.TryCancel();
      reader->Finish();
      return taken;
    }
    left -= *length;
  }
  BLASD_RETURN_IF_ERROR(wire::FromGrpc(reader->Finish()));
  return left == 0 ? absl::OkStatus() : absl::DataLossError("the download ended early");
}

}  // namespace blasd
