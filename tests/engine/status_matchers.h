// Assertions on statuses.
#pragma once

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "blasd/error.h"
#include "gtest/gtest.h"

namespace blasd {

inline ::testing::AssertionResult IsOk(const absl::Status& status) {
  return status.ok() ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << status;
}

// Whether `status` is `error`, with a message that has `cause` in it.
inline ::testing::AssertionResult Is(const absl::Status& status, Error error,
                                     const std::string& cause = "") {
  if (ErrorOf(status) == error && status.message().find(cause) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << status;
}

// The value of `result`. Without one the test ends, by an exception that GoogleTest reports.
template <typename T>
T Must(absl::StatusOr<T> result) {
  return std::move(result).value();
}

}  // namespace blasd

#define EXPECT_OK(status) EXPECT_TRUE(::blasd::IsOk(status))
#define ASSERT_OK(status) ASSERT_TRUE(::blasd::IsOk(status))
