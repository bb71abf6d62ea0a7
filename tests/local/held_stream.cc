#include "tests/local/held_stream.h"

#include "absl/synchronization/notification.h"
#include "gtest/gtest.h"

#ifdef BLASD_GPU_CUDA
// NOLINTBEGIN(readability-identifier-naming): the names are HIP's.
#define hipStreamAddCallback cudaStreamAddCallback
// NOLINTEND(readability-identifier-naming)
#endif

namespace blasd {

std::shared_ptr<void> HoldStream(hipStream_t stream) {
  const auto wait = [](hipStream_t /*stream*/, hipError_t /*error*/, void* data) {
    const std::unique_ptr<absl::Notification> released(static_cast<absl::Notification*>(data));
    // A call that waits for the stream then fails its test, rather than hang it.
    released->WaitForNotificationWithTimeout(absl::Seconds(20));
  };
  auto* released = new absl::Notification;
  EXPECT_EQ(hipStreamAddCallback(stream, wait, released, 0), hipSuccess);
  return {released, [](absl::Notification* notification) { notification->Notify(); }};
}

}  // namespace blasd
