// Keeps the calling program's floating-point mode out of the engine's answers.
#pragma once

#include <cfenv>

namespace blasd::local {

// While it lives, this thread rounds to nearest, keeps subnormals and does not trap. A program may
// have chosen otherwise, if only by linking with -ffast-math. Its threads plan jobs and run the
// short ones, and the engine's own threads inherit the mode of the one that starts them.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    fegetmode(&callers_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { fesetmode(&callers_); }

 private:
  femode_t callers_;
};

}  // namespace blasd::local
