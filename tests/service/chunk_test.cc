#include "proto/wire/chunk.h"

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "blasd/v1/service.pb.h"
#include "proto/wire/runtime.h"

namespace blasd::wire {
namespace {

constexpr int kField = v1::UploadRequest::kDataFieldNumber;

// What ChunkView finds in `message`, when that arrives in two slices.
std::optional<std::string> DataOf(const std::string& message, size_t cut) {
  KeepGrpcRunning();
  const std::array slices = {grpc::Slice(message.substr(0, cut)), grpc::Slice(message.substr(cut))};
  ChunkView view;
  if (!view.Open(kField, grpc::ByteBuffer(slices.data(), slices.size()))) return std::nullopt;
  std::string data;
  for (const auto& piece : view.pieces()) {
    data.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  }
  return data;
}

TEST(Chunks, AreProtobufsOwnBytesAtEachLengthOfHeader) {
  KeepGrpcRunning();
  for (const size_t size : {0, 1, 126, 127, 128, 129, 16383, 16384, 1 << 20, 1 << 21}) {
    v1::UploadRequest request;
    for (request.set_data(""); request.data().size() < size;) {
      request.mutable_data()->push_back(static_cast<char>(request.data().size() % 251));
    }
    const std::string message = request.SerializeAsString();
    grpc::Slice made;
    ASSERT_TRUE(MakeChunk(kField, grpc::Slice(request.data())).DumpToSingleSlice(&made).ok());
    EXPECT_TRUE(std::string(made.begin(), made.end()) == message) << size;
    for (size_t cut = 0; cut <= std::min<size_t>(6, message.size()); ++cut) {
      EXPECT_TRUE(DataOf(message, cut) == request.data()) << size << " cut at " << cut;
    }
  }
}

TEST(Chunks, AnyOtherMessageIsLeftToTheParser) {
  for (const char* message :
       {"", "\x12", "\x12\x02x", "\x12\x01xy", "\x0a\x01x", "\x12\x01x\x12\x01y"}) {
    EXPECT_EQ(DataOf(message, 0), std::nullopt) << message;
  }
}

}  // namespace
}  // namespace blasd::wire
