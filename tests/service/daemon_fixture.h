// A daemon of its own for each test, on a socket in a folder of its own.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "blasd/client.h"
#include "gmock/gmock.h"
#include "server/daemon.h"
#include "tests/engine/gated_backend.h"
#include "tests/engine/status_matchers.h"

namespace blasd {

// Sets up the folder and a clean environment, and starts no daemon.
class SandboxTest : public ::testing::Test {
 protected:
  static constexpr int64_t kMemoryLimit = int64_t{64} << 20;

  void SetUp() override;
  void TearDown() override;

  // Until the test ends.
  void SetVariable(const std::string& name, const std::string& value);

  // Listens at address(), with kMemoryLimit.
  server::DaemonOptions Options() const;
  std::string address() const { return "unix:" + (folder_ / "blasd.sock").string(); }

  // These set `daemon_`, `gate_` and, the second, `client_`.
  absl::Status Start(const server::DaemonOptions& options);
  void StartAndConnect(const server::DaemonOptions& options);
  void Stop();

  const Client& client() const { return *client_; }
  DaemonInfo Info() const { return Must(client().Info()); }

  Buffer Floats(const std::vector<float>& elements) const {
    return Must(client().Upload(elements));
  }
  static std::vector<float> Read(const Buffer& buffer) { return Must(buffer.Download<float>()); }

  std::filesystem::path folder_;
  std::unique_ptr<server::Daemon> daemon_;
  engine::GatedBackend* gate_ = nullptr;
  std::optional<Client> client_;

 private:
  std::map<std::string, std::optional<std::string>> saved_variables_;
};

class DaemonTest : public SandboxTest {
 protected:
  void SetUp() override;
};

// x *= alpha, and x's norms as the output "norms".
GraphSpec ScaleAndMeasure(const Vectors& x, double alpha);

// Returns once `condition` holds. It fails the test only after so long that it never would.
void WaitUntil(const std::function<bool()>& condition);

}  // namespace blasd
