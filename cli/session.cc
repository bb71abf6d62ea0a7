#include "cli/session.h"

#include <optional>
#include <utility>

#include "cli/console.h"

namespace blasd::cli {
namespace {

absl::Status WarnOfOtherBackend(const Client& client, engine::BackendChoice choice) {
  if (choice == engine::BackendChoice::kAuto) return absl::OkStatus();
  BLASD_ASSIGN_OR_RETURN(const DaemonInfo info, client.Info());
  if (IsOtherBackend(info, choice)) {
    Note(absl::StrCat("warning: --backend has no effect; the daemon runs on the ", info.backend));
  }
  return absl::OkStatus();
}

}  // namespace

bool IsOtherBackend(const DaemonInfo& info, engine::BackendChoice choice) {
  return choice != engine::BackendChoice::kAuto &&
         info.backend != (choice == engine::BackendChoice::kGpu ? "gpu" : "cpu");
}

absl::StatusOr<Session> Session::Open(const SessionOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const std::optional<std::string> address, FindDaemon(options.server));
  if (address) return Connect(options);
  BLASD_ASSIGN_OR_RETURN(std::unique_ptr<server::Daemon> daemon,
                         server::Daemon::Start({.backend = {.choice = options.backend}}));
  BLASD_ASSIGN_OR_RETURN(Client client, Client::Connect(daemon->InProcessChannel()));
  return Session(std::move(daemon), std::move(client));
}

absl::StatusOr<Session> Session::Connect(const SessionOptions& options) {
  BLASD_ASSIGN_OR_RETURN(Client client, Client::Connect(options.server, {.certs = options.certs}));
  BLASD_RETURN_IF_ERROR(WarnOfOtherBackend(client, options.backend));
  return Session(nullptr, std::move(client));
}

Session::Session(std::unique_ptr<server::Daemon> daemon, Client client)
    : daemon_(std::move(daemon)), client_(std::move(client)) {}

}  // namespace blasd::cli
