// Bounds how much of one thing an account holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace blasd::engine {

class Quota;

struct Refund {
  void operator()(Quota* quota) const;

  int64_t amount = 0;
};

// An amount taken from a quota, which gets it back when this goes. It must not outlive the quota.
using Charge = std::unique_ptr<Quota, Refund>;

// Thread-safe, and never blocks.
class Quota {
 public:
  // Running out of a kMemory quota is MEMORY_ERROR. Running out of a kCount one, such as the places
  // in a queue, is a plain RESOURCE_EXHAUSTED.
  enum class Kind : uint8_t { kMemory, kCount };

  // `unit` and `holder` are literals, for the refusal: "the account has 9 bytes of device memory".
  Quota(Kind kind, const char* unit, int64_t limit, const char* holder = "the account")
      : kind_(kind), unit_(unit), holder_(holder), limit_(limit) {}

  absl::StatusOr<Charge> Take(int64_t amount = 1);

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }

 private:
  friend Refund;

  const Kind kind_;
  const char* const unit_;
  const char* const holder_;
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace blasd::engine
