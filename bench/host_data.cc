#include "bench/host_data.h"

#include <sys/mman.h>

#include <random>

#include "bench/timing.h"
#include "blasd/error.h"
#include "conformance/interpreter.h"

namespace blasd::bench {
namespace {

constexpr int64_t kHugePageBytes = 2 << 20;

}  // namespace

HostArray RandomArray(DType type, int64_t length, bool half_zeros, uint64_t seed) {
  HostArray array(type, length);
  InShares(length, kShareElements, [&](int64_t begin, int64_t end) {
    std::mt19937_64 random(begin + length + seed);
    const auto draw = [&] { return static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63; };
    for (int64_t i = begin; i < end; ++i) {
      const Number element = {draw(), IsComplex(type) ? draw() : 0};
      array.Set(i, half_zeros && draw() < 0 ? 0 : element);
    }
  });
  return array;
}

HostMemory::HostMemory(int64_t size)
    : start_(static_cast<std::byte*>(std::aligned_alloc(kHugePageBytes, size)), std::free),
      size_(size) {
  madvise(start_.get(), size_, MADV_HUGEPAGE);
}

absl::StatusOr<HostArray> Download(const Buffer& buffer) {
  HostArray host(buffer.type(), buffer.length());
  BLASD_RETURN_IF_ERROR(buffer.Read(0, host.bytes()));
  return host;
}

absl::StatusOr<std::vector<HostArray>> OutputsOf(const Outcome& outcome, size_t count) {
  BLASD_RETURN_IF_ERROR(outcome.status);
  if (outcome.outputs.size() != count) return absl::DataLossError("an output is missing");
  std::vector<HostArray> arrays;
  for (const Output& output : outcome.outputs) arrays.push_back(conformance::ToArray(output));
  return arrays;
}

}  // namespace blasd::bench
