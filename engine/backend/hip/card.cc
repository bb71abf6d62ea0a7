#include "engine/backend/hip/card.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "blasd/error.h"
#include "engine/backend/cards.h"
#include "engine/backend/gpu_backend.h"
#include "engine/backend/hip/runtime.h"
#include "kernels/geometry.h"
#include "kernels/hip/kernels.h"

namespace blasd::engine {
namespace hip {
namespace {

#ifdef BLASD_GPU_CUDA

constexpr const char* kVendor = "NVIDIA";

std::string TargetOf(const hipDeviceProp_t& card) {
  return absl::StrCat("sm_", card.major, card.minor);
}

std::string OptionFor(const std::string& target) {
  return absl::StrCat("-DCMAKE_CUDA_ARCHITECTURES=", target.substr(target.find('_') + 1));
}

// The last is from a driver that is too old to compile the PTX of another target.
bool MeansNoCode(hipError_t error) {
  return error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction ||
         error == cudaErrorUnsupportedPtxVersion;
}

bool FlagEndsRun(const std::string& /*target*/) { return true; }

#else

constexpr const char* kVendor = "AMD";

// The name goes on with the card's modes, as in "gfx90a:sramecc+:xnack-".
std::string TargetOf(const hipDeviceProp_t& card) {
  const std::string name = card.gcnArchName;
  return name.substr(0, name.find(':'));
}

std::string OptionFor(const std::string& target) {
  return absl::StrCat("-DCMAKE_HIP_ARCHITECTURES=", target);
}

bool MeansNoCode(hipError_t error) {
  return error == hipErrorNoBinaryForGpu || error == hipErrorInvalidDeviceFunction;
}

// Only on these does __threadfence_system() write the L2 cache back, with buffer_wbl2.
bool FlagEndsRun(const std::string& target) {
  return target == "gfx90a" || target == "gfx942" || target == "gfx950";
}

#endif

std::string NoCodeFor(const std::string& target) {
  return absl::StrCat("this build has no code for ", target, ", only for ", BLASD_GPU_TARGETS,
                      "; build it with ", OptionFor(target), " and a toolkit that knows ", target);
}

// Before 5.3, HIP aborts the process in its first call if it has no code for a card. So the driver
// is asked first, unless the user has told HIP to take the card for another.
absl::Status CheckBeforeRuntimeStarts() {
#if defined(HIP_VERSION) && HIP_VERSION < 50300000
  const std::vector<std::string> targets = AmdTargets();
  const auto is_built = [](const std::string& target) {
    return absl::StrContains(BLASD_GPU_TARGETS, target);
  };
  if (!targets.empty() && std::ranges::none_of(targets, is_built) &&
      std::getenv("HSA_OVERRIDE_GFX_VERSION") == nullptr) {
    return absl::NotFoundError(NoCodeFor(targets.front()));
  }
#endif
  return absl::OkStatus();
}

}  // namespace

absl::Status AllowSharedBytes([[maybe_unused]] const void* kernel, [[maybe_unused]] size_t bytes) {
#ifdef BLASD_GPU_CUDA
  // The limit belongs to the kernel, and so all threads raise it to the same value.
  if (bytes > 48 << 10) {
    return Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      kernels::kMaxSharedBytes),
                 "asking for shared memory");
  }
#endif
  return absl::OkStatus();
}

absl::StatusOr<Card> DescribeCard(int device) {
  hipDeviceProp_t properties{};
  BLASD_RETURN_IF_ERROR(Check(hipGetDeviceProperties(&properties, device), "describing itself"));
  const std::string target = TargetOf(properties);
  // Any question about a kernel makes the runtime look for its code.
  int blocks = 0;
  const hipError_t error = hipOccupancyMaxActiveBlocksPerMultiprocessor(
      &blocks, reinterpret_cast<void*>(kernels::CopyInKernel()), kernels::kBlockThreads, 0);
  if (MeansNoCode(error)) {
    ForgetLastError();
    return Fail(Error::kInternalError, "gpu:", device, ", ", properties.name,
                ", cannot be used: ", NoCodeFor(target), ", or choose the cpu back end");
  }
  BLASD_RETURN_IF_ERROR(Check(error, "loading its kernels"));
  return Card{properties.name, properties.multiProcessorCount, FlagEndsRun(target)};
}

}  // namespace hip

// With no card, counting is the only call whose error says so.
absl::StatusOr<int> CountGpus() {
  BLASD_RETURN_IF_ERROR(hip::CheckBeforeRuntimeStarts());
  const auto none = [](const char* reason) {
    return absl::NotFoundError(absl::StrCat(reason, " (this build is for ", hip::kVendor, ")"));
  };
  int count = 0;
  const hipError_t error = hipGetDeviceCount(&count);
  if (error == hipErrorNoDevice || (error == hipSuccess && count == 0)) {
    return none("the driver sees no device");
  }
  // This error means either a driver that is too old, which is reported, or no driver at all.
  int version = 0;
  if (error == hipErrorInsufficientDriver && hipDriverGetVersion(&version) == hipSuccess &&
      version == 0) {
    return none("no driver is installed");
  }
  BLASD_RETURN_IF_ERROR(hip::Check(error, "counting devices"));
  return count;
}

}  // namespace blasd::engine
