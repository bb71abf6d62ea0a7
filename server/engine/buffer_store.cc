#include "server/engine/buffer_store.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "blasd/error.h"
#include "blasd/limits.h"
#include "server/engine/handle.h"

namespace blasd::server {
namespace {

// A range that is inside its buffer.
struct Extent {
  int64_t length;
  std::byte* address;
  int64_t bytes;
};

absl::StatusOr<Extent> Locate(const BufferRange& range, const DeviceBuffer& buffer) {
  const auto [type, size] = buffer.shape;
  if (range.offset < 0 || range.offset > size) {
    return Fail(Error::kInvalidSize, "range.offset is ", range.offset, "; it must be from 0 to ",
                size, ", the buffer's length");
  }
  const int64_t rest = size - range.offset;
  const int64_t length = range.length.value_or(rest);
  if (length < 0 || length > rest) {
    return Fail(Error::kInvalidSize, "range.length is ", length, "; it must be from 0 to ", rest,
                ", the elements from range.offset on");
  }
  return Extent{.length = length,
                .address = buffer.block.get() + range.offset * SizeOf(type),
                .bytes = length * SizeOf(type)};
}

}  // namespace

DeviceBuffer::DeviceBuffer(BufferShape shape, Block block, int64_t missing)
    : id(NewHandle()), shape(shape), block(std::move(block)), coverage(missing) {}

absl::StatusOr<std::shared_ptr<DeviceBuffer>> BufferStore::Create(BufferShape shape,
                                                                  Content content) {
  const int64_t max_length = std::numeric_limits<int64_t>::max() / SizeOf(shape.type);
  if (shape.length < 0 || shape.length > max_length) {
    return Fail(Error::kInvalidSize, "length is ", shape.length, "; it must be from 0 to ",
                max_length);
  }
  const int64_t bytes = shape.length * SizeOf(shape.type);
  BLASD_ASSIGN_OR_RETURN(Block block, Allocate(bytes));
  if (content == Content::kZeros && bytes > 0) {
    BLASD_RETURN_IF_ERROR(scheduler_.Observe(backend_.Clear(block.get(), bytes)));
  }
  const int64_t missing = content == Content::kAwaited ? shape.length : 0;
  return std::make_shared<DeviceBuffer>(shape, std::move(block), missing);
}

void BufferStore::Publish(std::shared_ptr<DeviceBuffer> buffer) {
  const absl::MutexLock lock(&mutex_);
  const BufferId id = buffer->id;
  buffers_.emplace(id, std::move(buffer));
}

void BufferStore::Withdraw(BufferId id) {
  const absl::MutexLock lock(&mutex_);
  buffers_.erase(id);
}

absl::StatusOr<std::shared_ptr<DeviceBuffer>> BufferStore::Find(BufferId id) const {
  BLASD_ASSIGN_OR_RETURN(std::shared_ptr<DeviceBuffer> buffer, FindAny(id));
  if (!buffer->coverage.complete()) {
    return Fail(Error::kInvalidPointer, "buffer ", id,
                " is unfinished: ", buffer->coverage.missing(), " of its ", buffer->shape.length,
                " elements have not been uploaded");
  }
  return buffer;
}

int64_t BufferStore::size() const {
  const absl::MutexLock lock(&mutex_);
  return std::ssize(buffers_);
}

absl::Status BufferStore::Upload(const BufferRange& range, ChunkReader read, Abandoned abandoned) {
  BLASD_ASSIGN_OR_RETURN(const std::shared_ptr<DeviceBuffer> buffer, FindAny(range.buffer));
  BLASD_ASSIGN_OR_RETURN(const Extent extent, Locate(range, *buffer));
  if (extent.bytes == 0) return Receive(read, nullptr, 0);

  BLASD_ASSIGN_OR_RETURN(const bool in_place,
                         buffer->coverage.Reserve(range.offset, extent.length));
  if (in_place) {
    absl::Status received = Receive(read, extent.address, extent.bytes);
    if (received.ok()) {
      buffer->coverage.Fill(range.offset);
    } else {
      buffer->coverage.Abandon(range.offset);
    }
    return received;
  }

  BLASD_ASSIGN_OR_RETURN(const Block staging, Allocate(extent.bytes));
  BLASD_RETURN_IF_ERROR(Receive(read, staging.get(), extent.bytes));
  return scheduler_.WithAccess({.queue = &buffer->access, .writes = true}, abandoned, [&] {
    return scheduler_.Observe(backend_.Copy(staging.get(), extent.address, extent.bytes));
  });
}

absl::Status BufferStore::Download(const BufferRange& range, ChunkWriter write,
                                   Abandoned abandoned) {
  BLASD_ASSIGN_OR_RETURN(const std::shared_ptr<DeviceBuffer> buffer, Find(range.buffer));
  BLASD_ASSIGN_OR_RETURN(const Extent extent, Locate(range, *buffer));
  return scheduler_.WithAccess({.queue = &buffer->access}, abandoned, [&] {
    std::string chunk;
    for (int64_t sent = 0; sent < extent.bytes; sent += kChunkBytes) {
      chunk.resize(std::min(kChunkBytes, extent.bytes - sent));
      BLASD_RETURN_IF_ERROR(scheduler_.Observe(
          backend_.Read(extent.address + sent, std::as_writable_bytes(std::span(chunk)))));
      BLASD_RETURN_IF_ERROR(write(chunk));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Block> BufferStore::Place(std::span<const std::byte> bytes) {
  BLASD_ASSIGN_OR_RETURN(Block block, Allocate(std::ssize(bytes)));
  BLASD_RETURN_IF_ERROR(scheduler_.Observe(backend_.Write(block.get(), bytes)));
  return block;
}

absl::StatusOr<Block> BufferStore::Allocate(int64_t bytes) {
  absl::StatusOr<Block> block = pool_.Allocate(bytes);
  BLASD_RETURN_IF_ERROR(scheduler_.Observe(block.status()));
  return block;
}

absl::StatusOr<std::shared_ptr<DeviceBuffer>> BufferStore::FindAny(BufferId id) const {
  const absl::ReaderMutexLock lock(&mutex_);
  if (const auto found = buffers_.find(id); found != buffers_.end()) return found->second;
  return Fail(Error::kInvalidPointer, "buffer ", id,
              " does not exist; it may have been freed, or its lease may have ended");
}

// A broken stream can look like a clean end, so only the count of bytes tells them apart.
absl::Status BufferStore::Receive(ChunkReader read, std::byte* device, int64_t bytes) {
  int64_t received = 0;
  while (true) {
    BLASD_ASSIGN_OR_RETURN(const std::span<const std::byte> chunk, read());
    if (chunk.empty()) break;
    if (std::ssize(chunk) > bytes - received) {
      return Fail(Error::kInvalidSize, "data goes on past the ", bytes, " bytes of its range");
    }
    BLASD_RETURN_IF_ERROR(scheduler_.Observe(backend_.Write(device + received, chunk)));
    received += std::ssize(chunk);
  }
  if (received == bytes) return absl::OkStatus();
  return Fail(Error::kInvalidSize, "data ended after ", received, " of the ", bytes,
              " bytes of its range");
}

}  // namespace blasd::server
