// A command's connection: to a daemon if there is one, else to the same service in this process.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "blasd/client.h"
#include "server/daemon.h"

namespace blasd::cli {

struct SessionOptions {
  std::string server;  // Empty: $BLASD_SERVER, or else a default socket.
  std::string certs;   // Empty: $BLASD_CERTS.
  engine::BackendChoice backend = engine::BackendChoice::kAuto;  // If there is no daemon.
};

// Buffers and jobs made through a session must be destroyed before it.
class Session {
 public:
  // Falls back to this process only if no daemon was named, and none listens on a default socket.
  static absl::StatusOr<Session> Open(const SessionOptions& options);
  // For work that must outlast this process. With no daemon running, it is an error.
  static absl::StatusOr<Session> Connect(const SessionOptions& options);

  const Client& client() const { return client_; }
  bool is_in_process() const { return daemon_ != nullptr; }

 private:
  Session(std::unique_ptr<server::Daemon> daemon, Client client);

  std::unique_ptr<server::Daemon> daemon_;  // First, so that it outlives the client.
  Client client_;
};

// Whether the user asked for one back end, and the daemon runs on the other.
bool IsOtherBackend(const DaemonInfo& info, engine::BackendChoice choice);

}  // namespace blasd::cli
