// Converts between a message and the bytes that gRPC carries.
#pragma once

#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>

namespace blasd::wire {

grpc::ByteBuffer ToBytes(const google::protobuf::Message& message);

// False if `bytes` are not such a message.
bool FromBytes(const grpc::ByteBuffer& bytes, google::protobuf::Message& message);

// All of `bytes` in one slice, which is a copy only if they were in several.
grpc::Slice Flatten(const grpc::ByteBuffer& bytes);

}  // namespace blasd::wire
