#include "proto/wire/bytes.h"

#include <cstdint>

namespace blasd::wire {

grpc::ByteBuffer ToBytes(const google::protobuf::Message& message) {
  grpc::Slice slice(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return {&slice, 1};
}

bool FromBytes(const grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  const grpc::Slice slice = Flatten(bytes);
  return message.ParseFromArray(slice.begin(), static_cast<int>(slice.size()));
}

grpc::Slice Flatten(const grpc::ByteBuffer& bytes) {
  grpc::Slice slice;
  if (!bytes.TrySingleSlice(&slice).ok()) bytes.DumpToSingleSlice(&slice);
  return slice;
}

}  // namespace blasd::wire
