#include "cli/daemon_commands.h"

#include <cmath>
#include <csignal>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "blasd/address.h"
#include "blasd/text.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/results.h"
#include "conformance/selftest.h"

namespace blasd::cli {
namespace {

absl::StatusOr<server::DaemonOptions> Complete(const ServeOptions& options) {
  server::DaemonOptions daemon = options.daemon;
  if (daemon.listen.empty()) daemon.listen.push_back(DefaultAddress());
  if (options.lease_seconds) {
    if (!std::isfinite(*options.lease_seconds) || *options.lease_seconds <= 0) {
      return Fail(Error::kInvalidValue, "--lease-timeout must be a positive number of seconds");
    }
    daemon.lease_timeout = absl::Seconds(*options.lease_seconds);
  }
  if (daemon.memory_limit.value_or(1) <= 0) {
    return Fail(Error::kInvalidValue, "--memory must be positive");
  }
  for (const std::optional<int>& mask : {daemon.log_layer, daemon.check_numerics}) {
    if (mask && (*mask < 0 || *mask > 7)) {
      return Fail(Error::kInvalidValue, "--log-layer and --check-numerics take 0 to 7, not ",
                  *mask);
    }
  }
  return daemon;
}

absl::Status NoteReady(server::Daemon& daemon, const std::vector<std::string>& addresses) {
  BLASD_ASSIGN_OR_RETURN(const Client client, Client::Connect(daemon.InProcessChannel()));
  BLASD_ASSIGN_OR_RETURN(const DaemonInfo info, client.Info());
  Note(absl::StrCat("serving on the ", info.backend, " (", info.device, ") at ",
                    absl::StrJoin(addresses, ", ")));
  return absl::OkStatus();
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const server::DaemonOptions checked, Complete(options));
  const StopSignal stop;
  std::signal(SIGPIPE, SIG_IGN);  // A log reader that goes away must not take the daemon with it.
  BLASD_ASSIGN_OR_RETURN(const std::unique_ptr<server::Daemon> daemon,
                         server::Daemon::Start(checked));
  BLASD_RETURN_IF_ERROR(NoteReady(*daemon, checked.listen));
  stop.Wait();
  return absl::OkStatus();
}

absl::Status Health(const InquiryOptions& options) {
  BLASD_RETURN_IF_ERROR(CheckHealth(options.session.server));
  if (options.json) {
    PrintJson({{"status", "SERVING"}});
  } else {
    std::cout << "SERVING\n";
  }
  return absl::OkStatus();
}

absl::Status Info(const InquiryOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Session session, Session::Open(options.session));
  if (session.is_in_process()) Note("no daemon is running; this is what a file command would use");
  BLASD_ASSIGN_OR_RETURN(const DaemonInfo info, session.client().Info());
  const Json fields = {{"version", info.version},
                       {"backend", info.backend},
                       {"device", info.device},
                       {"memory_used", info.memory_used},
                       {"memory_limit", info.memory_limit},
                       {"buffers", info.buffers},
                       {"jobs_finished", info.jobs_finished},
                       {"passes", info.passes},
                       {"plan_cache_hits", info.plan_cache_hits},
                       {"graph_cache_hits", info.graph_cache_hits}};
  if (options.json) {
    PrintJson(fields);
    return absl::OkStatus();
  }
  for (const auto& [name, value] : fields.items()) {
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    std::cout << absl::StrFormat("%-18s%s\n", name, Printable(text));
  }
  return absl::OkStatus();
}

absl::Status SelfTest(const SessionOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Session session, Session::Open(options));
  if (conformance::RunSelfTest(session.client(), std::cout)) return absl::OkStatus();
  return Fail(Error::kInternalError, "the self-test failed; please report the output above");
}

}  // namespace blasd::cli
