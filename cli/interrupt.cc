#include "cli/interrupt.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "cli/formats/pending_file.h"

namespace blasd::cli {
namespace {

constexpr std::chrono::seconds kTimeToNotice(1);

std::atomic<int> interrupting_signal = 0;

bool IsIgnored(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

void CleanUpOnInterrupt() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (!IsIgnored(signal)) sigaddset(&signals, signal);  // nohup must keep its meaning.
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A thread, unlike a handler, can take the lock that orders it against a commit.
  std::thread([signals] {
    int signal = 0;
    sigwait(&signals, &signal);
    if (!formats::PendingFile::DiscardAll()) return;
    interrupting_signal = signal;
    std::this_thread::sleep_for(kTimeToNotice);
    DieIfInterrupted();
  }).detach();
}

absl::Status CheckInterrupt() {
  return interrupting_signal == 0 ? absl::OkStatus() : absl::CancelledError("interrupted");
}

void DieIfInterrupted() {
  if (interrupting_signal == 0) return;
  // Dying of the signal, rather than exiting, tells a shell to stop its script too.
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(interrupting_signal);
}

void ReportWriteFailures() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace blasd::cli
