// `blasd serve` on a device that breaks when told to, so that the shipped daemon needs no such
// hook.
//
//   breakable_daemon LISTEN METRICS HEALTH_LISTEN HEALTH_TIMEOUT DRAIN_TIMEOUT
//
// It obeys these lines on stdin, and echoes each once it has:
//   hold, release   runs hang from the one to the other
//   fault           the device fails; a GPU really does
//   lie             the device gives wrong answers
#include <unistd.h>

#include <cstdio>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "blasd/error.h"
#include "server/process.h"
#include "tests/engine/gated_backend.h"
#include "tests/operating/wild_kernel.h"

namespace blasd::server {
namespace {

void Fault(engine::GatedBackend& gate) {
#ifdef BLASD_HAS_GPU
  if (gate.info().backend == "gpu") return RunWildKernel();
#endif
  gate.Break();
}

// It reads the descriptor itself, since exit would wait for the lock of a stream that is being
// read.
void Obey(engine::GatedBackend* gate) {
  std::string line;
  for (char next = 0; read(STDIN_FILENO, &next, 1) == 1;) {
    if (next != '\n') {
      line += next;
      continue;
    }
    if (line == "hold") gate->Hold();
    if (line == "release") gate->Release();
    if (line == "fault") Fault(*gate);
    if (line == "lie") gate->FreezeScalars();
    std::puts(std::exchange(line, "").c_str());
    std::fflush(stdout);
  }
}

absl::Status Serve(const std::vector<std::string>& words) {
  ProcessOptions options;
  if (words.size() != 5 || !absl::ParseDuration(words[3], &*options.daemon.health_timeout) ||
      !absl::ParseDuration(words[4], &options.drain_timeout)) {
    return absl::InvalidArgumentError("see the top of breakable_daemon.cc for its arguments");
  }
  options.daemon.listen = {words[0]};
  options.daemon.metrics = words[1];
  options.daemon.health_listen = words[2];
  options.log.format = LogFormat::kJson;
  return ServeUntilStopped(options, []() -> absl::StatusOr<std::unique_ptr<engine::Backend>> {
    BLASD_ASSIGN_OR_RETURN(std::unique_ptr<engine::GatedBackend> gate,
                           engine::GatedBackend::Open());
    std::thread(Obey, gate.get()).detach();
    return gate;
  });
}

}  // namespace
}  // namespace blasd::server

int main(int argc, char** argv) {
  const absl::Status status = blasd::server::Serve({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
