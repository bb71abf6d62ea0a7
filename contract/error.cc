#include "blasd/error.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"

namespace blasd {
namespace {

struct Entry {
  Error error;
  const char* name;
  absl::StatusCode code;
};

constexpr std::array<Entry, 9> kEntries = {{
    {Error::kInvalidHandle, "INVALID_HANDLE", absl::StatusCode::kNotFound},
    {Error::kNotImplemented, "NOT_IMPLEMENTED", absl::StatusCode::kUnimplemented},
    {Error::kInvalidPointer, "INVALID_POINTER", absl::StatusCode::kNotFound},
    {Error::kInvalidSize, "INVALID_SIZE", absl::StatusCode::kOutOfRange},
    {Error::kMemoryError, "MEMORY_ERROR", absl::StatusCode::kResourceExhausted},
    {Error::kInternalError, "INTERNAL_ERROR", absl::StatusCode::kInternal},
    {Error::kInvalidValue, "INVALID_VALUE", absl::StatusCode::kInvalidArgument},
    {Error::kCheckNumericsFail, "CHECK_NUMERICS_FAIL", absl::StatusCode::kFailedPrecondition},
    {Error::kOutcomeUnknown, "OUTCOME_UNKNOWN", absl::StatusCode::kUnknown},
}};

const Entry& EntryOf(Error error) { return *std::ranges::find(kEntries, error, &Entry::error); }

}  // namespace

const char* Name(Error error) { return EntryOf(error).name; }

absl::Status MakeError(Error error, std::string_view cause) {
  const Entry& entry = EntryOf(error);
  return {entry.code, absl::StrCat(entry.name, ": ", ToAbsl(cause))};
}

std::optional<Error> ErrorOf(const absl::Status& status) {
  for (const Entry& entry : kEntries) {
    if (status.code() == entry.code && absl::StartsWith(status.message(), entry.name)) {
      return entry.error;
    }
  }
  return std::nullopt;
}

}  // namespace blasd
