// An engine's buffer, as a store.
#pragma once

#include <utility>

#include "blasd/buffer.h"
#include "cli/formats/store.h"
#include "cli/stream/operands.h"

namespace blasd::stream {

// Jobs use the buffer where it is, rather than reading and writing this.
class Resident final : public formats::Store {
 public:
  explicit Resident(Buffer buffer)
      : Store(buffer.length() * SizeOf(buffer.type())), buffer_(std::move(buffer)) {}

  // Null unless `store` is one of these.
  static Buffer* BufferOf(const formats::StorePtr& store) {
    auto* resident = dynamic_cast<Resident*>(store.get());
    return resident == nullptr ? nullptr : &resident->buffer_;
  }

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    return buffer_.Read(offset / SizeOf(buffer_.type()), bytes);
  }
  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes) override {
    return buffer_.Write(offset / SizeOf(buffer_.type()), bytes);
  }

  Buffer buffer_;
};

// Whether jobs can work on the array where it is.
inline bool StaysResident(const Array& array) {
  return Resident::BufferOf(array.store) != nullptr && array.target == nullptr;
}

// Each goes through `store` in order from `offset`, and `store` must outlive it.
inline ChunkSource SourceAt(formats::Store& store, int64_t offset) {
  return [&store, offset](std::span<std::byte> chunk) mutable {
    return store.Read(std::exchange(offset, offset + std::ssize(chunk)), chunk);
  };
}

inline ChunkSink SinkAt(formats::Store& store, int64_t offset) {
  return [&store, offset](std::span<const std::byte> chunk) mutable {
    return store.Write(std::exchange(offset, offset + std::ssize(chunk)), chunk);
  };
}

}  // namespace blasd::stream
