#include "server/daemon.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "server/engine/engine.h"
#include "server/engine/known_answers.h"
#include "server/rpc/listener.h"
#include "server/rpc/rpc_server.h"
#include "server/telemetry/call_log.h"
#include "server/telemetry/log_file.h"

namespace blasd::server {
namespace {

// Clients renew three times in each timeout, and that should not keep either end busy.
constexpr absl::Duration kMinLeaseTimeout = absl::Milliseconds(10);

// The rest is left for the driver, the back end's own tables and other programs.
constexpr int64_t kDefaultMemoryPercent = 90;

absl::Status CheckOptions(const DaemonOptions& options) {
  if (options.memory_limit && *options.memory_limit <= 0) {
    return Fail(Error::kInvalidValue, "the memory limit is ", *options.memory_limit,
                "; it must be positive");
  }
  if (options.lease_timeout < kMinLeaseTimeout) {
    return Fail(Error::kInvalidValue, "the lease timeout is ",
                absl::FormatDuration(options.lease_timeout), "; it must be at least ",
                absl::FormatDuration(kMinLeaseTimeout));
  }
  return absl::OkStatus();
}

}  // namespace

// Each uses those above it, and is destroyed before them.
struct Daemon::Parts {
  std::unique_ptr<CallLog> log;
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Engine> engine;
  std::unique_ptr<RpcServer> rpc;
  std::vector<std::unique_ptr<Listener>> listeners;
};

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const DaemonOptions& options) {
  return Start(options, [&] { return OpenBackend(options.backend); });
}

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const DaemonOptions& options,
                                                      BackendOpener open_backend) {
  BLASD_RETURN_IF_ERROR(CheckOptions(options));
#ifdef NDEBUG
  // Debian builds Abseil with this debugging aid on. It sends every lock, gRPC's too, through one
  // global table, and makes each cost three times as much.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#endif
  auto parts = std::make_unique<Parts>();
  // First, so that a second daemon is refused before it touches the device.
  for (const std::string& address : options.listen) {
    BLASD_ASSIGN_OR_RETURN(parts->listeners.emplace_back(), Listener::Claim(address));
  }
  BLASD_ASSIGN_OR_RETURN(parts->log, CallLog::Open(options.log_layer, options.check_numerics));
  BLASD_ASSIGN_OR_RETURN(parts->backend, open_backend());
  BLASD_RETURN_IF_ERROR(KnownAnswers(*parts->backend).Check());

  const int64_t default_limit = parts->backend->info().free_bytes / 100 * kDefaultMemoryPercent;
  // A fault comes from a client's work, so the server exists by then.
  const auto on_fault = [&rpc = parts->rpc](const absl::Status& fault) {
    rpc->ReportNotServing();
    Notice(absl::StrCat(fault.message(), "; no job can run until the daemon is restarted"));
  };
  parts->engine = std::make_unique<Engine>(
      *parts->backend, *parts->log,
      EngineOptions{.memory_limit = options.memory_limit.value_or(default_limit),
                    .lease_timeout = options.lease_timeout,
                    .tenant_limits = options.tenant_limits,
                    .on_fault = on_fault});

  BLASD_ASSIGN_OR_RETURN(parts->rpc, RpcServer::Start(*parts->engine));
  for (const std::unique_ptr<Listener>& listener : parts->listeners) {
    BLASD_RETURN_IF_ERROR(listener->Start(std::bind_front(&RpcServer::Adopt, parts->rpc.get())));
  }
  return std::unique_ptr<Daemon>(new Daemon(std::move(parts)));
}

Daemon::Daemon(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Daemon::~Daemon() {
  parts_->rpc->ReportNotServing();
  parts_->engine->Stop();
  parts_->listeners.clear();
  parts_->rpc->Stop();
}

std::shared_ptr<grpc::Channel> Daemon::InProcessChannel() {
  return parts_->rpc->InProcessChannel();
}

}  // namespace blasd::server
