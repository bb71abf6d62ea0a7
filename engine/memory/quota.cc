#include "engine/memory/quota.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "blasd/error.h"

namespace blasd::engine {

void Refund::operator()(Quota* quota) const { quota->used_ -= amount; }

absl::StatusOr<Charge> Quota::Take(int64_t amount) {
  int64_t used = used_;
  while (amount <= limit_ - used) {
    if (used_.compare_exchange_weak(used, used + amount)) return Charge(this, {.amount = amount});
  }
  const std::string cause = absl::StrCat("no room for ", amount, " more: ", holder_, " has ", used,
                                         " ", unit_, ", and its limit is ", limit_);
  return kind_ == Kind::kMemory ? MakeError(Error::kMemoryError, cause)
                                : absl::ResourceExhaustedError(cause);
}

}  // namespace blasd::engine
