#include "engine/backend/hip/runtime.h"

#include "blasd/error.h"
#include "engine/backend/hip/card.h"

namespace blasd::engine::hip {

absl::Status Check(hipError_t error, const char* doing) {
  if (error == hipSuccess) return absl::OkStatus();
  ForgetLastError();
  if (error == hipErrorInvalidHandle || error == hipErrorContextIsDestroyed) {
    return Fail(Error::kInvalidValue, "the stream has been destroyed, or is another device's");
  }
  const std::string cause =
      absl::StrCat("the GPU failed while ", doing, ": ", hipGetErrorString(error));
  return error == hipErrorOutOfMemory ? MakeError(Error::kMemoryError, cause) : DeviceFault(cause);
}

DeviceScope::DeviceScope(int device) {
  int current = device;
  if (hipGetDevice(&current) == hipSuccess && current != device &&
      hipSetDevice(device) == hipSuccess) {
    previous_ = current;
  }
  static_cast<void>(hipThreadExchangeStreamCaptureMode(&capture_mode_));
}

DeviceScope::~DeviceScope() {
  static_cast<void>(hipThreadExchangeStreamCaptureMode(&capture_mode_));
  if (previous_) static_cast<void>(hipSetDevice(*previous_));
}

absl::StatusOr<OwnedStream> NewStream(Priority priority) {
  int least = 0;
  int greatest = 0;
  BLASD_RETURN_IF_ERROR(
      Check(hipDeviceGetStreamPriorityRange(&least, &greatest), "listing its priorities"));
  const int number = priority == Priority::kNormal ? 0
                     : priority == Priority::kLow  ? least
                                                   : greatest;
  hipStream_t stream = nullptr;
  BLASD_RETURN_IF_ERROR(Check(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, number),
                              "creating a stream"));
  return OwnedStream(stream);
}

absl::StatusOr<OwnedEvent> NewEvent(unsigned flags) {
  hipEvent_t event = nullptr;
  BLASD_RETURN_IF_ERROR(
      Check(hipEventCreateWithFlags(&event, flags | kEventReleaseFlag), "creating an event"));
  return OwnedEvent(event);
}

absl::StatusOr<DeviceBytes> NewDeviceBytes(int64_t size) {
  void* bytes = nullptr;
  BLASD_RETURN_IF_ERROR(Check(hipMalloc(&bytes, size), "allocating device memory"));
  return DeviceBytes(static_cast<std::byte*>(bytes));
}

absl::StatusOr<PinnedBytes> NewPinnedBytes(int64_t size, unsigned flags) {
  void* bytes = nullptr;
  BLASD_RETURN_IF_ERROR(Check(hipHostMalloc(&bytes, size, flags), "allocating pinned memory"));
  return PinnedBytes(static_cast<std::byte*>(bytes));
}

}  // namespace blasd::engine::hip
