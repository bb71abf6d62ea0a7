// The messages that carry a transfer's bytes, made and taken apart without copying them. Protobuf
// would copy each byte once at either end.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/slice.h>

#include <cstddef>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace blasd::wire {

// The trailing metadata of a download. Two downloads of a buffer that have the same value saw the
// same content.
inline constexpr const char* kVersionKey = "blasd-version";

// A message that has `data` in its bytes field number `field`, and nothing else.
grpc::ByteBuffer MakeChunk(int field, const grpc::Slice& data);

// The same, with `size` new bytes that are aligned for any element.
absl::StatusOr<grpc::ByteBuffer> MakeChunk(
    int field, size_t size, absl::FunctionRef<absl::Status(std::span<std::byte>)> fill);

// The data of such a message, in the pieces that it arrived in.
class ChunkView {
 public:
  // False for any other message, which then has to be parsed.
  bool Open(int field, const grpc::ByteBuffer& message);

  // None is empty. They last until the next Open.
  std::span<const std::span<const std::byte>> pieces() const { return pieces_; }

 private:
  std::vector<grpc::Slice> slices_;
  std::vector<std::span<const std::byte>> pieces_;
};

}  // namespace blasd::wire
