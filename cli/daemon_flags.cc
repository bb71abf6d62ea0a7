#include "cli/daemon_flags.h"

#include "cli/daemon_commands.h"
#include "cli/session_flags.h"

namespace blasd::cli {
namespace {

void AddServe(CommandLine& line) {
  auto [flags, options] = line.Add<ServeOptions>("serve", "Run the daemon until SIGINT or SIGTERM",
                                                 "--backend gpu --memory 8GiB", Serve);
  server::DaemonOptions& daemon = options.daemon;
  flags.Repeated("--listen", daemon.listen, "unix:PATH", "Repeats; else the default socket");
  AddBackend(flags, daemon.backend.choice, "auto takes the CPU only when there is no GPU");
  flags.Size("--memory", daemon.memory_limit, "The pool; else most of the device");
  flags
      .Number<double>("--lease-timeout", options.lease_seconds,
                      "Free a silent client's buffers after this; else 300")
      .Called("SECONDS");
  flags.Switch("--plain-launches", daemon.backend.plain_launches, "Do not use HIP graphs");
  flags.Number<int>("--log-layer", daemon.log_layer,
                    "Sum of 1 trace, 2 bench, 4 profile; else $ROCBLAS_LAYER");
  flags.Number<int>("--check-numerics", daemon.check_numerics,
                    "Sum of 1 log all, 2 log bad, 4 fail; else $ROCBLAS_CHECK_NUMERICS");
}

void AddInquiries(CommandLine& line) {
  auto [health, health_options] =
      line.Add<InquiryOptions>("health", "Exit 0 if the daemon is SERVING", "", Health);
  AddServer(health, health_options.session);
  AddJson(health, health_options.json);

  auto [info, info_options] =
      line.Add<InquiryOptions>("info", "Print the device, memory and counters", "--json", Info);
  AddSession(info, info_options.session);
  AddJson(info, info_options.json);

  auto [selftest, session] = line.Add<SessionOptions>(
      "selftest", "Check a device's answers against known ones", "--backend gpu", SelfTest);
  AddSession(selftest, session);
}

}  // namespace

void AddDaemonCommands(CommandLine& line) {
  AddServe(line);
  AddInquiries(line);
}

}  // namespace blasd::cli
