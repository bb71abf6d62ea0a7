// For tests of what a client does over either transport.
#pragma once

#include <memory>

#include "client_cpp/local/shared_engine.h"
#include "tests/service/daemon_fixture.h"

namespace blasd {

// Each test has an engine of its own, behind `gate_`. BLASD_TEST_TRANSPORT says whether it is in a
// daemon or local, so a test must not use `daemon_` or address().
class ClientTest : public SandboxTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Another client of that engine.
  Client NewClient() const;

 private:
  std::shared_ptr<local::SharedEngine> local_;
};

}  // namespace blasd
