#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "blasd/limits.h"
#include "tests/service/client_fixture.h"

namespace blasd {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using BufferTest = ClientTest;
using BufferOverGrpcTest = DaemonTest;

constexpr int64_t kChunkFloats = kChunkBytes / sizeof(float);

std::span<const std::byte> Bytes(const std::vector<float>& elements) {
  return std::as_bytes(std::span(elements));
}

TEST_F(BufferTest, DataSurvivesTheRoundTripAtEveryChunkEdge) {
  for (const int64_t length : {int64_t{0}, int64_t{1}, kChunkFloats - 1, kChunkFloats,
                               kChunkFloats + 1, 4 * kChunkFloats, 9 * kChunkFloats + 3}) {
    std::vector<float> elements(length);
    std::iota(elements.begin(), elements.end(), 0.5F);
    EXPECT_TRUE(Read(Floats(elements)) == elements) << "length=" << length;
  }
}

// Enough for three streams, which it does not divide among evenly.
constexpr int64_t kLargeFloats = 50 * kChunkFloats + 1;

TEST_F(BufferTest, LargeTransfersKeepEveryElementInItsPlace) {
  std::vector<float> elements(kLargeFloats);
  std::iota(elements.begin(), elements.end(), 0.0F);
  const Buffer x = Floats(elements);
  std::vector<float> rest(kLargeFloats - 5);
  ASSERT_OK(x.Read(5, std::as_writable_bytes(std::span(rest))));
  EXPECT_TRUE(std::equal(rest.begin(), rest.end(), elements.begin() + 5));
  EXPECT_TRUE(Is(x.Read(6, std::as_writable_bytes(std::span(rest))), Error::kInvalidSize,
                 absl::StrCat("range.length is ", rest.size())));
}

TEST_F(BufferTest, ALargeDownloadSeesEachJobWholeOrNotAtAll) {
  const Buffer x = Floats(std::vector<float>(kLargeFloats, 1));
  const std::jthread writer([&](const std::stop_token& stop) {
    Graph ends;
    ends.Axpy(1.0, Piece{.buffer = x.id(), .offset = 1, .n = 2, .inc = 0},
              Piece{.buffer = x.id(), .n = 2, .inc = kLargeFloats - 1});
    while (!stop.stop_requested()) EXPECT_OK(client().Run(ends.spec()).status);
  });
  std::vector<float> seen(kLargeFloats);
  for (int round = 0; round < 8; ++round) {
    ASSERT_OK(x.Read(0, std::as_writable_bytes(std::span(seen))));
    EXPECT_EQ(seen.front(), seen.back());
  }
}

TEST_F(BufferTest, MemoryComesBackWhenABufferGoes) {
  {
    Buffer x = Floats({1, 2});
    EXPECT_EQ(Info().memory_used, 256);
    x = Floats({3});
    EXPECT_EQ(Info().buffers, 1);
    EXPECT_THAT(Read(x), ElementsAre(3));
  }
  EXPECT_EQ(Info().memory_used, 0);
}

TEST_F(BufferTest, ZerosDoNotShowWhatWasThereBefore) {
  Floats(std::vector<float>(1000, 7));
  EXPECT_THAT(Read(Must(client().Zeros(DType::kF32, 1000))), Each(0));
}

TEST_F(BufferTest, ABufferOutlivesItsClient) {
  const Buffer x = Must(NewClient().Upload(std::vector<float>{1, 2}));
  EXPECT_THAT(Read(x), ElementsAre(1, 2));
}

TEST_F(BufferTest, RangesCanBeReadAndWritten) {
  Buffer x = Floats({1, 2, 3, 4});
  ASSERT_OK(x.Write(1, Bytes({8, 9})));
  ASSERT_OK(x.Write(4, {}));
  std::vector<float> tail(2);
  ASSERT_OK(x.Read(2, std::as_writable_bytes(std::span(tail))));
  EXPECT_THAT(tail, ElementsAre(9, 4));
  EXPECT_THAT(Read(x), ElementsAre(1, 8, 9, 4));
}

TEST_F(BufferTest, BadRangesAreRefusedAndChangeNothing) {
  Buffer x = Floats({1, 2, 3});
  const auto sink = [](std::span<const std::byte>) { return absl::OkStatus(); };
  EXPECT_TRUE(Is(x.Write(2, Bytes({8, 9})), Error::kInvalidSize, "range.length is 2"));
  EXPECT_TRUE(Is(x.Write(-1, Bytes({8})), Error::kInvalidSize, "range.offset is -1"));
  EXPECT_TRUE(Is(x.Write(0, Bytes({8}).first(3)), Error::kInvalidSize, "whole number"));
  EXPECT_TRUE(Is(x.Read(1, INT64_MAX, sink), Error::kInvalidSize));
  EXPECT_TRUE(Is(x.Read(0, -1, sink), Error::kInvalidSize));
  EXPECT_TRUE(Is(x.Download<double>().status(), Error::kInvalidValue, "f32, not f64"));
  EXPECT_THAT(Read(x), ElementsAre(1, 2, 3));
}

TEST_F(BufferTest, BadSizesAreRefused) {
  EXPECT_TRUE(Is(client().Zeros(DType::kF32, -1).status(), Error::kInvalidSize));
  EXPECT_TRUE(Is(client().Zeros(DType::kC128, INT64_MAX / 8).status(), Error::kInvalidSize));
  EXPECT_TRUE(Is(client().Zeros(DType::kF16, kMemoryLimit).status(), Error::kMemoryError));
  EXPECT_OK(client().Zeros(DType::kF16, kMemoryLimit / 2).status());
}

TEST_F(BufferTest, AnUnknownTypeIsRefused) {
  const auto unknown = static_cast<DType>(200);
  const auto source = [](std::span<std::byte>) { return absl::OkStatus(); };
  for (const absl::Status& status :
       {client().Zeros(unknown, 1).status(), client().Upload(unknown, Bytes({1})).status(),
        client().Upload(unknown, 1, source).status()}) {
    EXPECT_TRUE(Is(status, Error::kNotImplemented, "type is 200"));
  }
}

TEST_F(BufferTest, CallbacksGetWholeElementsInOrder) {
  std::vector<Partial> partials(2 * kChunkBytes / sizeof(Partial) + 7);
  for (size_t i = 0; i < partials.size(); ++i) partials[i].words.fill(i);
  const std::span<const std::byte> all = std::as_bytes(std::span(partials));
  size_t sent = 0;
  const Buffer x =
      Must(client().Upload(DType::kPartial, std::ssize(partials), [&](std::span<std::byte> chunk) {
        EXPECT_EQ(chunk.size() % sizeof(Partial), 0U);
        std::copy_n(&all[std::exchange(sent, sent + chunk.size())], chunk.size(), chunk.data());
        return absl::OkStatus();
      }));
  std::vector<std::byte> seen;
  ASSERT_OK(x.Read(1, x.length() - 1, [&](std::span<const std::byte> chunk) {
    EXPECT_EQ(chunk.size() % sizeof(Partial), 0U);
    seen.insert(seen.end(), chunk.begin(), chunk.end());
    return absl::OkStatus();
  }));
  EXPECT_TRUE(std::ranges::equal(seen, all.subspan(sizeof(Partial))));
}

TEST_F(BufferTest, AWriteWithNoRoomToBeStagedChangesNothing) {
  Buffer x = Must(client().Zeros(DType::kF32, kMemoryLimit / 4));
  EXPECT_TRUE(Is(x.Write(0, Bytes(std::vector<float>(8 * kChunkFloats, 1))), Error::kMemoryError));
  std::vector<float> first = {-1};
  ASSERT_OK(x.Read(0, std::as_writable_bytes(std::span(first))));
  EXPECT_THAT(first, ElementsAre(0));
}

TEST_F(BufferTest, ASourceThatFailsLeavesNoBuffer) {
  int chunks = 0;
  const auto upload = client().Upload(DType::kF32, 3 * kChunkFloats, [&](std::span<std::byte>) {
    return ++chunks < 3 ? absl::OkStatus() : absl::DataLossError("the file is cut");
  });
  EXPECT_EQ(upload.status(), absl::DataLossError("the file is cut"));
  EXPECT_EQ(Info().memory_used, 0);
}

TEST_F(BufferTest, ASinkThatFailsDoesNotHoldWritersBack) {
  const Buffer x = Must(client().Zeros(DType::kF32, 32 * kChunkFloats));
  const auto full = [](std::span<const std::byte>) { return absl::DataLossError("disk full"); };
  EXPECT_EQ(x.Read(0, x.length(), full), absl::DataLossError("disk full"));
  EXPECT_OK(client().Run(ScaleAndMeasure(x.All(), 2)).status);
}

TEST_F(BufferTest, RowsAndColumnsNeedALengthThatDivides) {
  const Buffer x = Floats({3, 0, 0, 4, 5, 0});
  const auto norms = [&](Piece piece) {
    return client().Run(ScaleAndMeasure(piece, 1)).Reals("norms");
  };
  EXPECT_THAT(Must(norms(x.Columns(3))), ElementsAre(5, 5, 0));
  EXPECT_THAT(Must(norms(x.Rows(2))), ElementsAre(3, 4, 5));
  for (const int64_t row_length : {int64_t{4}, int64_t{7}, int64_t{0}, int64_t{-2}, INT64_MAX}) {
    EXPECT_TRUE(Is(norms(x.Rows(row_length)).status(), Error::kInvalidSize)) << row_length;
    EXPECT_TRUE(Is(norms(x.Columns(row_length)).status(), Error::kInvalidSize)) << row_length;
  }
  EXPECT_THAT(Must(norms(Floats({}).Rows(3))), IsEmpty());
}

TEST_F(BufferOverGrpcTest, ADaemonCannotViewTheCallersMemory) {
  std::vector<float> elements = {1};
  EXPECT_TRUE(Is(client().View(elements).status(), Error::kNotImplemented, "a local client"));
}

}  // namespace
}  // namespace blasd
