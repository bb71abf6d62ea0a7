#include "server/process.h"

#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "blasd/error.h"
#include "server/listeners/connections.h"
#include "server/rpc/rpc_server.h"
#include "server/store/default_folder.h"
#include "server/store/folder.h"

namespace blasd::server {
namespace {

constexpr int kFaultStatus = 2;

// For failed jobs and clients that watch health to get their answers.
constexpr absl::Duration kFaultGrace = absl::Seconds(1);
// Past the drain, for clients to collect results.
constexpr absl::Duration kFetchGrace = absl::Seconds(2);
// Past the drain, a stop ends once it has not touched the disk for this long. That is time for the
// above, for a save to get its data from the device, and for closing connections and the device.
constexpr absl::Duration kStopGrace = absl::Seconds(4);
// In place of that, while it is waiting for the disk.
constexpr absl::Duration kDiskGrace = absl::Seconds(60);

// Malloc keeps what is freed between blocks that are still in use, however much that is, until it
// is told to give it back.
constexpr absl::Duration kTrimPeriod = absl::Seconds(2);

[[noreturn]] void ExitOnceStalled() {
  DiskActivity disk = ReadDiskActivity();
  const auto waits_for_disk = [&] { return disk.calls_begun > disk.calls_ended; };
  for (absl::Duration stalled; stalled < (waits_for_disk() ? kDiskGrace : kStopGrace);) {
    constexpr absl::Duration kStep = absl::Milliseconds(100);
    absl::SleepFor(kStep);
    const DiskActivity before = std::exchange(disk, ReadDiskActivity());
    stalled = disk.calls_ended == before.calls_ended ? stalled + kStep : absl::ZeroDuration();
  }
  Log(LogLevel::kError, waits_for_disk() ? "stopped without the disk, which has not answered"
                                         : "stopped without the device, which has not answered");
  _exit(waits_for_disk() ? kFaultStatus : 0);
}

// Notified at SIGINT or SIGTERM. From `drain_timeout` after that, the process lasts only while
// saving advances.
std::shared_ptr<absl::Notification> WatchSignals(absl::Duration drain_timeout) {
  std::signal(SIGPIPE, SIG_IGN);  // A log reader that goes away must not take the daemon with it.
  std::signal(SIGHUP, SIG_IGN);   // Nor must a closed terminal, or a request to reload,
  std::signal(SIGXFSZ, SIG_IGN);  // or a limit on the size of files.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  auto stop = std::make_shared<absl::Notification>();
  std::thread([signals, stop, drain_timeout] {
    int signal = 0;
    sigwait(&signals, &signal);
    stop->Notify();
    absl::SleepFor(drain_timeout);
    ExitOnceStalled();
  }).detach();
  return stop;
}

// Gives what to call at a device fault. Its thread starts now, since none may be left by then.
std::function<void(const absl::Status&)> ExitAfterAFault() {
  auto fault = std::make_shared<absl::Notification>();
  std::thread([fault] {
    fault->WaitForNotification();
    absl::SleepFor(kFaultGrace);
    Log(LogLevel::kError,
        "exiting after a device fault; unnamed buffers and unsaved writes are lost");
    _exit(kFaultStatus);
  }).detach();
  return [fault](const absl::Status& /*cause*/) { fault->Notify(); };
}

absl::StatusOr<std::string> DataFolderOf(const ProcessOptions& options) {
  if (!options.data.empty()) return options.data == "none" ? "" : options.data;
  absl::StatusOr<std::string> folder = DefaultDataFolder(options.daemon.listen.front());
  if (folder.ok() || ErrorOf(folder.status()) != Error::kStorageError) return folder;
  return NeedsDataFolder(folder.status());
}

// A submitted job's result takes a call of its own, which a client may not have made yet.
void WaitForResultsToBeFetched(const Daemon& daemon) {
  const absl::Time end = absl::Now() + kFetchGrace;
  while (daemon.Read().kept_results > 0 && absl::Now() < end) {
    absl::SleepFor(absl::Milliseconds(10));
  }
}

void LogStart(const DaemonOptions& options, const Readings& readings) {
  if (options.insecure)
    Log(LogLevel::kWarning, "TCP has no TLS, so anyone who reaches it is served");
  Log(LogLevel::kInfo, "serving",
      {{"listen", absl::StrJoin(options.listen, ",")},
       {"backend", readings.info.backend},
       {"device", readings.info.device},
       {"memory_limit", readings.info.memory_limit},
       {"version", readings.info.version},
       {"data", options.data.empty() ? "none" : options.data}});
}

}  // namespace

absl::Status ServeUntilStopped(ProcessOptions options, Daemon::BackendOpener open_backend) {
  const std::shared_ptr<absl::Notification> stop = WatchSignals(options.drain_timeout);
  ConfigureLog(options.log);
  AdoptGrpcLog();
  RaiseDescriptorLimit();
  options.daemon.on_fault = ExitAfterAFault();
  BLASD_ASSIGN_OR_RETURN(options.daemon.data, DataFolderOf(options));
  BLASD_ASSIGN_OR_RETURN(std::unique_ptr<Daemon> daemon,
                         Daemon::Start(options.daemon, open_backend));
  LogStart(options.daemon, daemon->Read());

  while (!stop->WaitForNotificationWithTimeout(kTrimPeriod)) malloc_trim(0);
  const Readings before = daemon->Read();
  Log(LogLevel::kInfo, "draining", {{"jobs", before.queued_jobs + before.running_jobs}});
  if (!daemon->Drain(absl::Now() + options.drain_timeout)) {
    Log(LogLevel::kWarning, "jobs are still running at the deadline");
  }
  WaitForResultsToBeFetched(*daemon);
  daemon->Stop();
  const Readings last = daemon->Read();
  if (options.daemon.data.empty() && last.named_buffers > 0) {
    Log(LogLevel::kWarning, "named buffers end with the daemon",
        {{"named_buffers", last.named_buffers}});
  }
  daemon.reset();
  Log(LogLevel::kInfo, "stopped");
  if (last.unsaved_buffers == 0) return absl::OkStatus();
  return Fail(Error::kStorageError,
              "named buffers that could not be saved: ", last.unsaved_buffers);
}

}  // namespace blasd::server
