// Which of the client's transports the tests use.
#pragma once

#include <cstdlib>
#include <string>

#include "gtest/gtest.h"

namespace blasd {

// BLASD_TEST_TRANSPORT is "grpc" (the default) or "local".
inline bool IsLocalTransport() {
  const char* variable = std::getenv("BLASD_TEST_TRANSPORT");
  const std::string name = variable != nullptr ? variable : "grpc";
  EXPECT_TRUE(name == "grpc" || name == "local") << "BLASD_TEST_TRANSPORT is " << name;
  return name == "local";
}

}  // namespace blasd
