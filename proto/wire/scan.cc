#include "proto/wire/scan.h"

#include <google/protobuf/io/coded_stream.h>

#include <string>

#include "absl/functional/function_ref.h"
#include "blasd/error.h"
#include "blasd/limits.h"

namespace blasd::wire {
namespace {

// A byte of a packed list becomes eight, in an array that grows by doubling.
constexpr int64_t kMemoryPerByte = 16;
// A piece is a message, a Piece and a Grid at once; a node with nothing in it takes less.
constexpr int64_t kMemoryPerPart = 256;
// Room for a graph's pieces, and as much again for all else.
constexpr int64_t kMaxParts = 2 * kMaxPieces;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  int number;
  uint32_t wire_type;
  uint64_t varint;
  std::string_view content;
};

// Stops, with false, at bytes that are not a field or when `visit` gives false.
bool ForEachField(std::string_view bytes, absl::FunctionRef<bool(const Field&)> visit) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  while (input.CurrentPosition() < std::ssize(bytes)) {
    const uint32_t tag = input.ReadTag();
    Field field{.number = static_cast<int>(tag >> 3), .wire_type = tag & 7};
    uint64_t length = field.wire_type == kFixed64 ? 8 : 4;
    if (field.wire_type == kVarint || field.wire_type == kDelimited) {
      if (!input.ReadVarint64(&field.varint)) return false;
      length = field.wire_type == kDelimited ? field.varint : 0;
    } else if (field.wire_type != kFixed64 && field.wire_type != kFixed32) {
      return false;
    }
    field.content = bytes.substr(input.CurrentPosition(), length);
    if (field.number == 0 || field.content.size() != length) return false;
    if (!input.Skip(static_cast<int>(length)) || !visit(field)) return false;
  }
  return true;
}

// No message of the protocol contains itself, so the depth is small.
// NOLINTNEXTLINE(misc-no-recursion)
bool CountParts(std::string_view bytes, const google::protobuf::Descriptor& type, int64_t& parts) {
  return ForEachField(bytes, [&](const Field& field) {  // NOLINT(misc-no-recursion)
    if (field.wire_type != kDelimited) return true;
    if (++parts > kMaxParts) return false;
    const google::protobuf::FieldDescriptor* known = type.FindFieldByNumber(field.number);
    return known == nullptr || known->message_type() == nullptr ||
           CountParts(field.content, *known->message_type(), parts);
  });
}

}  // namespace

absl::Status Unparsable(const google::protobuf::Descriptor& type) {
  return Fail(Error::kInvalidValue, "the request cannot be parsed as a ",
              std::string(type.full_name()));
}

absl::StatusOr<int64_t> MemoryToServe(std::string_view bytes,
                                      const google::protobuf::Descriptor& type) {
  int64_t parts = 0;
  if (CountParts(bytes, type, parts))
    return std::ssize(bytes) * kMemoryPerByte + parts * kMemoryPerPart;
  if (parts <= kMaxParts) return Unparsable(type);
  return Fail(Error::kInvalidSize, "the request has more than ", kMaxParts,
              " parts; a graph is limited to ", kMaxNodes, " nodes and ", kMaxPieces, " pieces");
}

bool HasFlag(std::string_view bytes, int number) {
  bool set = false;
  ForEachField(bytes, [&](const Field& field) {
    if (field.number == number && field.wire_type == kVarint) set = field.varint != 0;
    return true;
  });
  return set;
}

int CountEntries(std::string_view bytes, int number) {
  int count = 0;
  ForEachField(bytes, [&](const Field& field) {
    if (field.number == number && field.wire_type == kDelimited) ++count;
    return true;
  });
  return count;
}

}  // namespace blasd::wire
