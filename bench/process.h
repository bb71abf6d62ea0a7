// The other programs that the benchmark starts.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/settings.h"
#include "blasd/client.h"

namespace blasd::bench {

// The path of a program that was built with this one.
std::string Sibling(const std::string& name);

// A child. It is sent SIGTERM, and waited for, when this is destroyed; it also ends with the thread
// that started it.
class Process {
 public:
  // What a shell gives for a command that it cannot find.
  static constexpr int kNotFound = 127;

  // Its stdout goes to the file `output`.
  explicit Process(std::vector<std::string> command,
                   const std::filesystem::path& output = "/dev/null");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  bool Running();
  // Its exit status, or 128 plus the signal that ended it.
  int Wait();

  int64_t ResidentBytes() const;
  absl::StatusOr<double> CpuSeconds() const;

 private:
  void Reap(int options);

  pid_t pid_;
  std::optional<int> exit_status_;
};

// Returns once `server` accepts connections at the Unix socket `path`, or has ended.
absl::Status AwaitListening(Process& server, const std::filesystem::path& path);

// `blasd serve` on a private socket, and a client of it.
struct RemoteDaemon {
  static absl::StatusOr<RemoteDaemon> Start(const Settings& settings);

  std::string address;
  std::unique_ptr<Process> process;
  Client client;
};

}  // namespace blasd::bench
