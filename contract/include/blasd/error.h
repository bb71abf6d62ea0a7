// blasd's statuses, carried in absl::Status.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace blasd {

// The numbers are rocBLAS's, but for the last, which it has no need of.
enum class Error : uint8_t {
  kInvalidHandle = 1,
  kNotImplemented = 2,
  kInvalidPointer = 3,
  kInvalidSize = 4,
  kMemoryError = 5,
  kInternalError = 6,
  kInvalidValue = 11,
  kCheckNumericsFail = 13,
  kOutcomeUnknown = 100,  // The job may have run. Do not submit it again under another id.
};

// "INVALID_VALUE" and so on.
const char* Name(Error error);

// A status with the error's gRPC code, whose message is its name, a colon and `cause`.
absl::Status MakeError(Error error, std::string_view cause);

// The same, with a cause joined as by absl::StrCat.
template <typename... Parts>
absl::Status Fail(Error error, const Parts&... cause) {
  return MakeError(error, absl::StrCat(cause...));
}

// Empty for OK and for what keeps gRPC's own meaning: cancellation, deadlines, a full queue and a
// daemon that cannot be reached.
std::optional<Error> ErrorOf(const absl::Status& status);

// How a daemon that is stopping refuses a job, or ends one that had not started. Any other
// UNAVAILABLE is a lost connection.
inline absl::Status Stopping() { return absl::UnavailableError("the daemon is stopping"); }

// How a stream that stops on failure refuses the jobs behind one that failed.
inline absl::Status Skipped() { return absl::AbortedError("an earlier job on the stream failed"); }

// Debian's Abseil has a string_view of its own.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace blasd

// Returns from the calling function if `expression` is not an OK absl::Status.
#define BLASD_RETURN_IF_ERROR(expression)                               \
  do {                                                                  \
    if (absl::Status blasd_status = (expression); !blasd_status.ok()) { \
      return blasd_status;                                              \
    }                                                                   \
  } while (false)

// Moves the value of an absl::StatusOr into `target`, or returns its error.
#define BLASD_ASSIGN_OR_RETURN(target, expression) \
  BLASD_ASSIGN_OR_RETURN_VIA(BLASD_PASTE(blasd_result_, __LINE__), target, expression)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define BLASD_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return std::move(result).status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define BLASD_PASTE(a, b) BLASD_PASTE_EXPANDED(a, b)
#define BLASD_PASTE_EXPANDED(a, b) a##b
