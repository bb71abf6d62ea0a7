// Turns an absl::Status into a blasd.Error. All of these need the GIL.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "blasd/error.h"
#include "client_python/src/module.h"

namespace blasd::python {

// A str, in which bytes that are not UTF-8 are written as \xNN.
nb::str ToStr(std::string_view text);

// The UTF-8 of a str, or the content of bytes. None is empty. Anything else raises INVALID_VALUE,
// which calls it `what`.
std::string FromStr(nb::handle text, const char* what);

// The blasd.Error for a status that is not OK.
nb::object NewError(const absl::Status& status);

// Whether it is a blasd.Error.
bool IsOurError(const nb::python_error& error);

// These throw what the bound function's caller sees as that blasd.Error.
[[noreturn]] void Raise(const absl::Status& status);

template <typename... Parts>
[[noreturn]] void RaiseInvalid(const Parts&... cause) {
  Raise(Fail(Error::kInvalidValue, cause...));
}

inline void OrRaise(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}

template <typename T>
T OrRaise(absl::StatusOr<T> result) {
  if (!result.ok()) Raise(result.status());
  return *std::move(result);
}

}  // namespace blasd::python
