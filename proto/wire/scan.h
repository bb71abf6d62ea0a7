// Looks at a message's bytes before they are parsed. Two bytes on the wire can become an object of
// a hundred, so the size of a request does not bound the memory that it takes.
#pragma once

#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace blasd::wire {

// INVALID_VALUE, for bytes that are not a message of `type`.
absl::Status Unparsable(const google::protobuf::Descriptor& type);

// A bound on the host memory that `bytes` take once parsed as `type`, decoded and validated.
// INVALID_SIZE if they hold more lists and strings than any request within the limits. It is safe
// on any bytes, and allocates nothing.
absl::StatusOr<int64_t> MemoryToServe(std::string_view bytes,
                                      const google::protobuf::Descriptor& type);

// Whether the message sets its bool field `number`.
bool HasFlag(std::string_view bytes, int number);

// The length of the message's list of messages `number`.
int CountEntries(std::string_view bytes, int number);

}  // namespace blasd::wire
