#include "tests/hip_stand_in/device.h"

#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/hip_stand_in/block.h"

namespace blasd::stand_in {
namespace {

// What hipMalloc promises.
constexpr size_t kAllocationAlignment = 256;

int WaveWidthFromEnvironment() {
  const char* width = std::getenv("BLASD_TEST_WAVE_WIDTH");
  return width == nullptr ? 64 : std::stoi(width);
}

}  // namespace

Device::Device() { Reset(); }

Device& Device::Get() {
  // Never destroyed, since a back end with static lifetime may call it at exit.
  static Device& device = *new Device;
  return device;
}

void Device::Reset(Defect defect) {
  const std::lock_guard lock(mutex_);
  defect_ = defect;
  counts_ = {};
  failing_call_ = -1;
  failed_call_.clear();
  fault_.clear();
  streams_.clear();
  for (int device = 0; device < kDevices; ++device) streams_.push_back({device});
  allocations_.clear();
  block_ = std::make_unique<Block>(WaveWidthFromEnvironment());
}

void Device::FailCall(int64_t successes, hipError_t error) {
  const std::lock_guard lock(mutex_);
  failing_call_ = counts_.calls + successes;
  failure_ = error;
}

std::string Device::failed_call() {
  const std::lock_guard lock(mutex_);
  return failed_call_;
}

Counts Device::counts() {
  const std::lock_guard lock(mutex_);
  return counts_;
}

std::string Device::fault() {
  const std::lock_guard lock(mutex_);
  return fault_;
}

void Device::Hold(hipStream_t stream, bool held) {
  const std::lock_guard lock(mutex_);
  stream->held = held;
}

hipError_t Device::Call(absl::FunctionRef<hipError_t()> body, std::source_location call) {
  return CallAlways([&](hipError_t error) { return error == hipSuccess ? body() : error; }, call);
}

hipError_t Device::CallAlways(absl::FunctionRef<hipError_t(hipError_t)> body,
                              std::source_location call) {
  const std::lock_guard lock(mutex_);
  hipError_t error = hipSuccess;
  if (defect_ == Defect::kAbsent) error = hipErrorInvalidDevice;
  if (!fault_.empty()) error = hipErrorLaunchFailure;
  if (counts_.calls++ == failing_call_) {
    error = failure_;
    failed_call_ = call.function_name();
  }
  return body(error);
}

hipError_t Device::Fault(const std::string& message) {
  if (fault_.empty()) {
    fault_ = message;
    // A test on the far side of a daemon sees only the error code.
    std::cerr << "HIP stand-in: " << message << '\n';
  }
  return hipErrorLaunchFailure;
}

bool Device::IsBarredByCapture() const {
  return capture_mode != hipStreamCaptureModeRelaxed &&
         std::ranges::any_of(streams_, [](const auto& each) { return each.capture != nullptr; });
}

size_t Device::FreeBytes() const {
  size_t free = kMemoryBytes;
  for (const auto& [address, allocation] : allocations_) {
    if (allocation.space == Space::kDevice) free -= allocation.bytes;
  }
  return free;
}

hipError_t Device::Allocate(Space space, size_t bytes, void** memory) {
  if (IsBarredByCapture()) return hipErrorStreamCaptureUnsupported;
  if (space == Space::kDevice && bytes > FreeBytes()) return hipErrorOutOfMemory;
  if (posix_memalign(memory, kAllocationAlignment, bytes) != 0) return hipErrorOutOfMemory;
  std::fill_n(static_cast<std::byte*>(*memory), bytes, kDirt);
  allocations_.emplace(reinterpret_cast<uintptr_t>(*memory),
                       Allocation{space, current, bytes, {*memory, std::free}});
  ++counts_.handles;
  return hipSuccess;
}

hipError_t Device::Free(Space space, void* memory) {
  if (IsBarredByCapture()) return hipErrorStreamCaptureUnsupported;
  // HIP waits for the whole device before it frees anything.
  AdvanceAll();
  const auto found = allocations_.find(reinterpret_cast<uintptr_t>(memory));
  if (found == allocations_.end() || found->second.space != space) {
    return Fault("freed memory that was not allocated");
  }
  allocations_.erase(found);
  --counts_.handles;
  return hipSuccess;
}

bool Device::Holds(Space space, const void* memory, size_t bytes) const {
  const auto address = reinterpret_cast<uintptr_t>(memory);
  const auto next = allocations_.upper_bound(address);
  if (next == allocations_.begin()) return false;
  const auto& [start, allocation] = *std::prev(next);
  return allocation.space == space && address - start + bytes <= allocation.bytes;
}

std::optional<int> Device::OwnerOf(const void* address) const {
  if (!Holds(Space::kDevice, address, 1)) return std::nullopt;
  return std::prev(allocations_.upper_bound(reinterpret_cast<uintptr_t>(address)))->second.device;
}

hipStream_t Device::Find(hipStream_t stream) {
  const auto found = std::ranges::find_if(streams_, [&](const ihipStream_t& each) {
    return each.device == current && (stream == nullptr || stream == &each);
  });
  return found != streams_.end() ? &*found : nullptr;
}

void Device::AdvanceAll() {
  for (ihipStream_t& stream : streams_) Advance(&stream);
}

hipStream_t Device::NewStream() {
  ++counts_.handles;
  return &streams_.emplace_back(ihipStream_t{current});
}

void Device::DeleteStream(hipStream_t stream) {
  Advance(stream);
  streams_.remove_if([&](const ihipStream_t& other) { return &other == stream; });
  --counts_.handles;
}

hipError_t Device::Advance(hipStream_t stream, size_t limit) {
  for (; limit > 0 && !stream->pending.empty() && fault_.empty(); --limit) {
    const std::function<void()> operation = std::move(stream->pending.front());
    stream->pending.pop_front();
    counts_.last_priority = stream->priority;
    operation();
  }
  return fault_.empty() ? hipSuccess : hipErrorLaunchFailure;
}

void Device::RunGrid(const std::function<void()>& kernel, dim3 grid, dim3 block,
                     size_t shared_bytes) {
  if (defect_ == Defect::kSkipsKernels) return;
  ++counts_.unreleased_grids;
  std::vector<uint32_t> order(size_t{grid.x} * grid.y);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random_);
  gridDim = grid;
  blockDim = block;
  for (const uint32_t index : order) {
    if (!fault_.empty()) return;
    blockIdx = {index % grid.x, index / grid.x};
    const absl::Status status = block_->Run(kernel, block.x, shared_bytes);
    if (!status.ok()) Fault(absl::StrCat("in block ", index, ", ", status.message()));
  }
}

}  // namespace blasd::stand_in
