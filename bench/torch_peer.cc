#include "bench/torch_peer.h"

#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "bench/process.h"

namespace blasd::bench {
namespace {

// It is part of the program, so that the program can be copied to another machine.
constexpr const char* kScript =
#include "torch_peer.py.inc"
    ;

}  // namespace

std::vector<TorchPeer::Mode> TorchPeer::ModesOf(const TorchCase& wanted) const {
  const std::string name = absl::StrCat(wanted.job, ":", wanted.n, ":", Name(wanted.type), ":",
                                        wanted.half_zeros ? "half_zeros" : "dense");
  std::vector<Mode> modes;
  if (settings_.Wants("torch")) modes.push_back({"PyTorch", name + ":eager"});
  if (settings_.Wants("compile") && wanted.compiles) {
    modes.push_back({"torch.compile", name + ":compiled"});
  }
  return modes;
}

void TorchPeer::Request(const TorchCase& wanted) {
  for (const Mode& mode : ModesOf(wanted)) {
    seconds_[mode.argument] = absl::InternalError("the script gave no time");
  }
}

void TorchPeer::Run(Report& report) {
  if (seconds_.empty()) return;
  const std::filesystem::path script = settings_.scratch / "torch_peer.py";
  const std::filesystem::path output = settings_.scratch / "torch_peer.txt";
  std::ofstream(script) << kScript;
  std::vector<std::string> command = settings_.python;
  command.insert(command.end(), {script, settings_.gpu ? "--device=cuda" : "--device=cpu",
                                 absl::StrCat("--bytes=", settings_.operand_bytes()),
                                 absl::StrCat("--shrink=", settings_.shrink),
                                 absl::StrCat("--runs=", settings_.runs)});
  for (const auto& [argument, seconds] : seconds_) command.push_back(argument);

  if (Process(command, output).Wait() == Process::kNotFound) {
    for (auto& [argument, seconds] : seconds_) seconds = absl::UnavailableError("no PyTorch");
    return;
  }
  std::ifstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    double seconds = 0;
    if (parts.first == "version") {
      report.Note("PyTorch", parts.second);
    } else if (absl::SimpleAtod(parts.second, &seconds)) {
      seconds_[parts.first] = seconds;
    } else {
      seconds_[parts.first] = absl::InternalError(parts.second);
    }
  }
}

std::vector<Peer> TorchPeer::Times(const TorchCase& wanted) const {
  std::vector<Peer> peers;
  for (const Mode& mode : ModesOf(wanted)) peers.push_back({mode.peer, seconds_.at(mode.argument)});
  return peers;
}

}  // namespace blasd::bench
