#include "proto/wire/chunk.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <cstdint>

#include "blasd/error.h"
#include "proto/wire/hand_over.h"

namespace blasd::wire {
namespace {

using google::protobuf::io::CodedOutputStream;

// A tag and a length, of up to five bytes each.
struct Header {
  Header(int field, size_t data_size) {
    constexpr uint32_t kLengthDelimited = 2;
    uint8_t* end = CodedOutputStream::WriteTagToArray(field << 3 | kLengthDelimited, bytes.data());
    size = CodedOutputStream::WriteVarint32ToArray(data_size, end) - bytes.data();
  }

  std::array<uint8_t, 10> bytes = {};
  size_t size = 0;
};

}  // namespace

grpc::ByteBuffer MakeChunk(int field, const grpc::Slice& data) {
  NoteSent(data.begin());
  const Header header(field, data.size());
  const std::array slices = {grpc::Slice(header.bytes.data(), header.size), data};
  return {slices.data(), slices.size()};
}

absl::StatusOr<grpc::ByteBuffer> MakeChunk(
    int field, size_t size, absl::FunctionRef<absl::Status(std::span<std::byte>)> fill) {
  auto* bytes = new std::byte[size];
  const grpc::Slice owner(bytes, size,
                          [](void* start) { delete[] static_cast<std::byte*>(start); });
  BLASD_RETURN_IF_ERROR(fill({bytes, size}));
  return MakeChunk(field, owner);
}

bool ChunkView::Open(int field, const grpc::ByteBuffer& message) {
  pieces_.clear();
  if (!message.Dump(&slices_).ok()) return false;
  // Only one header can be right for a message of this size.
  const size_t size = message.Length();
  size_t header_size = 2;
  while (header_size < size && Header(field, size - header_size).size > header_size) ++header_size;
  if (header_size > size) return false;
  const Header header(field, size - header_size);
  if (header.size != header_size) return false;

  size_t matched = 0;
  for (const grpc::Slice& slice : slices_) {
    NoteReceived(slice.begin());
    std::span bytes(slice.begin(), slice.size());
    for (; matched < header.size && !bytes.empty(); bytes = bytes.subspan(1)) {
      if (bytes.front() != header.bytes[matched++]) return false;
    }
    if (!bytes.empty()) pieces_.push_back(std::as_bytes(bytes));
  }
  return true;
}

}  // namespace blasd::wire
