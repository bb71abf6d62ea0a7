// The calls of a Connection that move a buffer's elements.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "blasd/limits.h"
#include "client_cpp/src/grpc_gate.h"
#include "client_cpp/src/requests.h"
#include "client_cpp/src/task_queue.h"
#include "client_cpp/src/waits.h"
#include "contract/spin.h"
#include "proto/wire/bytes.h"
#include "proto/wire/chunk.h"

namespace blasd {
namespace {

using Pieces = std::span<const std::span<const std::byte>>;

// With less than this each, more streams gain no more than their threads and connections cost.
constexpr int64_t kMinBytesPerStream = 16 << 20;

// One stream's part of a transfer.
struct Part {
  const Connection& connection;
  Elements elements;
  int stream = 0;
  int64_t first_byte = 0;  // In the whole transfer.

  int64_t bytes() const { return elements.length * SizeOf(elements.type); }

  v1::BufferRange range() const {
    auto range = NewRequest<v1::BufferRange>(connection.lease_id());
    range.set_buffer_id(elements.buffer);
    range.set_offset(elements.offset);
    range.set_length(elements.length);
    return range;
  }
};

// Calls `move` for each part at once, and gives the first error.
absl::Status InParts(const Part& whole, absl::FunctionRef<absl::Status(const Part&)> move) {
  const int64_t streams = std::clamp<int64_t>(whole.bytes() / kMinBytesPerStream, 1, kMaxStreams);
  const auto part = [&](int stream) {
    const Elements& all = whole.elements;
    const int64_t begin = all.length / streams * stream;
    const int64_t length = stream + 1 == streams ? all.length - begin : all.length / streams;
    return Part{whole.connection,
                {all.buffer, all.type, all.offset + begin, length},
                stream,
                begin * SizeOf(all.type)};
  };
  // Only this thread can ask its scope, so it passes the answer on.
  std::atomic<bool> interrupted = false;
  std::function<bool()> is_interrupted;
  if (CanBeInterrupted()) is_interrupted = [&] { return interrupted.load(); };
  const auto move_on_own_thread = [&](int stream) {
    const InterruptScope scope(is_interrupted);
    return move(part(stream));
  };
  std::vector<std::future<absl::Status>> others;
  for (int i = 1; i < streams; ++i) {
    others.push_back(std::async(std::launch::async, move_on_own_thread, i));
  }
  absl::Status status = move(part(0));
  interrupted = IsInterrupted(status);
  for (auto& other : others) {
    while (!interrupted && other.wait_for(absl::ToChronoMilliseconds(kInterruptPollPeriod)) !=
                               std::future_status::ready) {
      interrupted = InterruptRequested();
    }
    status.Update(other.get());
  }
  return interrupted ? Interrupted() : status;
}

// `chunk_at(offset, size)` makes each message.
absl::Status Send(const Part& part,
                  absl::FunctionRef<absl::StatusOr<grpc::ByteBuffer>(int64_t, int64_t)> chunk_at) {
  v1::UploadRequest request;
  *request.mutable_range() = part.range();
  const InsideGrpc inside;
  const std::unique_ptr<RawCall> call = part.connection.StartTransfer("Upload", part.stream);

  absl::Status status;
  bool open = call->Write(wire::ToBytes(request)) && call->Flush();
  const int64_t chunk_bytes = ChunkBytesOf(part.elements.type);
  for (int64_t sent = 0; open && sent < part.bytes(); sent += chunk_bytes) {
    const auto chunk = chunk_at(sent, std::min(chunk_bytes, part.bytes() - sent));
    status = chunk.status();
    open = chunk.ok() && call->Write(*chunk) && call->Flush();
  }
  // Ending short makes the daemon undo the upload, and Finish waits until it has.
  status.Update(call->Finish());
  return status;
}

// Each chunk is a copy. gRPC keeps hold of a cancelled write for as long as its socket is full, and
// so could read the caller's memory after it has been freed.
absl::Status SendMemory(const Part& part, std::span<const std::byte> bytes) {
  return Send(part, [&](int64_t offset, int64_t size) {
    return wire::MakeChunk(v1::UploadRequest::kDataFieldNumber,
                           grpc::Slice(bytes.data() + part.first_byte + offset, size));
  });
}

// One message's data, which lasts as long as this does.
struct Chunk {
  wire::ChunkView view;
  v1::DownloadResponse response;  // For a message that is not data alone.
  std::span<const std::byte> parsed;
  Pieces pieces;
  size_t size = 0;

  // False if the message cannot be parsed.
  bool Open(const grpc::ByteBuffer& message) {
    const bool plain = view.Open(v1::DownloadResponse::kDataFieldNumber, message);
    if (!plain && !wire::FromBytes(message, response)) return false;
    parsed = std::as_bytes(std::span(response.data()));
    pieces = plain ? view.pieces() : Pieces(&parsed, 1);
    size = 0;
    for (const auto& piece : pieces) size += piece.size();
    return true;
  }
};

// Gives each message's data to `take`, with its size, and then the buffer's version. The data lasts
// until the next call of `take` has returned, or else until `finish_taking` has.
absl::StatusOr<std::string> Receive(
    const Part& part, absl::FunctionRef<absl::Status(Pieces, size_t)> take,
    absl::FunctionRef<void()> finish_taking = [] {}) {
  v1::DownloadRequest request;
  *request.mutable_range() = part.range();
  const InsideGrpc inside;
  const std::unique_ptr<RawCall> call = part.connection.StartTransfer("Download", part.stream);
  call->Write(wire::ToBytes(request));
  call->CloseWrites();

  int64_t left = part.elements.length;
  std::array<Chunk, 2> chunks;
  const absl::Cleanup before_chunks_go = finish_taking;
  size_t taken = 0;
  for (grpc::ByteBuffer message; call->Read(message);) {
    Chunk& chunk = chunks[taken % chunks.size()];
    if (!chunk.Open(message)) {
      return absl::DataLossError("the daemon sent a message that cannot be parsed");
    }
    const absl::StatusOr<int64_t> length = CountElements(part.elements.type, chunk.size);
    if (!length.ok() || *length > left) {
      return absl::DataLossError("the daemon sent more than was asked for");
    }
    if (*length == 0) continue;
    left -= *length;
    ++taken;
    const OutsideGrpc outside;
    BLASD_RETURN_IF_ERROR(take(chunk.pieces, chunk.size));
  }
  BLASD_RETURN_IF_ERROR(call->Finish());
  if (left != 0) return absl::DataLossError("the download ended early");
  const auto& metadata = call->context().GetServerTrailingMetadata();
  const auto version = metadata.find(wire::kVersionKey);
  if (version == metadata.end()) return "";
  return std::string(version->second.begin(), version->second.end());
}

std::byte* Join(Pieces pieces, std::byte* to) {
  // Not std::ranges::copy, which GCC 12 makes a loop over single bytes.
  for (const auto& piece : pieces) to = std::copy_n(piece.data(), piece.size(), to);
  return to;
}

absl::StatusOr<std::string> ReceiveMemory(const Part& part, std::span<std::byte> bytes) {
  std::byte* next = bytes.data() + part.first_byte;
  const bool overlaps = Spins() && part.bytes() >= kMinBytesPerStream;
  // With cores to spare, a second thread copies each message while this one receives the next. That
  // is 30% faster on 16 cores, and slower on two.
  TaskQueue copier(/*max_threads=*/1);
  const auto take = [&](Pieces pieces, size_t size) {
    std::byte* const to = std::exchange(next, next + size);
    if (overlaps) {
      copier.AwaitIdle();
      copier.Add([pieces, to] { Join(pieces, to); });
    } else {
      Join(pieces, to);
    }
    return absl::OkStatus();
  };
  return Receive(part, take, [&] { copier.AwaitIdle(); });
}

}  // namespace

absl::Status Connection::Upload(const Elements& elements, const ChunkSource& source) const {
  return Send({*this, elements}, [&](int64_t /*offset*/, int64_t size) {
    return wire::MakeChunk(v1::UploadRequest::kDataFieldNumber, size,
                           [&](std::span<std::byte> chunk) {
                             const OutsideGrpc outside;
                             return source(chunk);
                           });
  });
}

absl::Status Connection::Overwrite(const Elements& elements,
                                   std::span<const std::byte> bytes) const {
  return SendMemory({*this, elements}, bytes);
}

absl::Status Connection::Fill(const Elements& elements, std::span<const std::byte> bytes) const {
  return InParts({*this, elements}, [&](const Part& part) { return SendMemory(part, bytes); });
}

absl::Status Connection::Download(const Elements& elements, const ChunkSink& sink) const {
  std::vector<std::byte> joined;
  const auto take = [&](Pieces pieces, size_t size) {
    const auto address = reinterpret_cast<uintptr_t>(pieces.front().data());
    if (pieces.size() == 1 && address % SizeOf(elements.type) == 0) return sink(pieces.front());
    joined.resize(size);
    Join(pieces, joined.data());
    return sink(joined);
  };
  return Receive({*this, elements}, take).status();
}

absl::Status Connection::Download(const Elements& elements, std::span<std::byte> bytes) const {
  const Part whole = {*this, elements};
  if (whole.bytes() >= 2 * kMinBytesPerStream && elements.offset >= 0 &&
      elements.offset <= kMaxElements) {
    std::vector<std::string> versions(kMaxStreams);
    std::atomic<int> parts = 0;
    const absl::Status status = InParts(whole, [&](const Part& part) {
      ++parts;
      BLASD_ASSIGN_OR_RETURN(versions[part.stream], ReceiveMemory(part, bytes));
      return absl::OkStatus();
    });
    const bool agree = !versions[0].empty() && std::ranges::count(versions, versions[0]) == parts;
    if (status.ok() ? agree : !ErrorOf(status)) return status;
    // Try again in one part: either a write came between two parts, or the refusal of a part names
    // a range that the caller never asked for.
  }
  return ReceiveMemory(whole, bytes).status();
}

}  // namespace blasd
