#include "tests/service/client_fixture.h"

#include <utility>

#include "tests/support/test_transport.h"

namespace blasd {

void ClientTest::SetUp() {
  SandboxTest::SetUp();
  if (!IsLocalTransport()) return StartAndConnect(Options());
  std::unique_ptr<engine::GatedBackend> backend = Must(engine::GatedBackend::Open());
  gate_ = backend.get();
  local_ = std::make_shared<local::SharedEngine>(
      std::move(backend), local::SharedEngineOptions{.memory_limit = kMemoryLimit});
  client_ = NewClient();
}

void ClientTest::TearDown() {
  if (local_ != nullptr) gate_->Release();
  SandboxTest::TearDown();
}

Client ClientTest::NewClient() const {
  return local_ != nullptr ? local::NewClient(local_) : Must(Client::Connect(address()));
}

}  // namespace blasd
