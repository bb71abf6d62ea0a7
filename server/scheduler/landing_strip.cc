#include "server/scheduler/landing_strip.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "server/scheduler/spin.h"

namespace blasd::server {
namespace {

// More would wait longer for a helper than they take to end.
constexpr int64_t kLandedPerHelper = 2;

}  // namespace

void LandingStrip::Land(Ticket ticket, absl::StatusOr<RunResult> result) {
  {
    const BriefLock lock(&mutex_);
    if (std::ssize(landed_) < kLandedPerHelper * helpers_) {
      landed_.push_back({ticket, std::move(result)});
      has_landed_ = true;
      return;
    }
  }
  complete_(ticket, std::move(result));
}

bool LandingStrip::HelpOnce() {
  std::optional<Landed> oldest;
  {
    const BriefLock lock(&mutex_);
    if (landed_.empty()) return false;
    oldest = std::move(landed_.front());
    landed_.pop_front();
    has_landed_ = !landed_.empty();
  }
  complete_(oldest->ticket, std::move(oldest->result));
  return true;
}

bool LandingStrip::HelpUntil(absl::FunctionRef<bool()> ready) {
  static const bool kOn = Tune("TUNE_HELP", 1) != 0;
  if (!kOn) return SpinUntil(ready);
  if (ready()) return true;
  {
    const BriefLock lock(&mutex_);
    ++helpers_;
  }
  const bool is_ready = SpinUntil([&] {
    while (!ready() && has_landed_ && HelpOnce()) {
    }
    return ready();
  });
  std::vector<Landed> left;  // The last helper takes what no other will.
  {
    const BriefLock lock(&mutex_);
    if (--helpers_ == 0 && !landed_.empty()) {
      std::ranges::move(landed_, std::back_inserter(left));
      landed_.clear();
      has_landed_ = false;
    }
  }
  for (Landed& landed : left) complete_(landed.ticket, std::move(landed.result));
  return is_ready;
}

}  // namespace blasd::server
