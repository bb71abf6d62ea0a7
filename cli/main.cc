#include <malloc.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_split.h"
#include "blasd/error.h"
#include "cli/bench/flags.h"
#include "cli/console.h"
#include "cli/daemon_flags.h"
#include "cli/file_flags.h"
#include "cli/flags.h"
#include "cli/interrupt.h"

namespace {

constexpr int kDataFailedCheck = 1;
constexpr int kOtherError = 2;

// By default malloc hands the memory of each tile and each gRPC message back to the system, and
// faults it in again for the next. That costs about a third of the time of a check or an upload.
// Each arena keeps its own, and by default there are eight arenas for each core.
void KeepFreedMemory() {
  constexpr int kBytes = 32 << 20;
  constexpr int kArenas = 16;
  mallopt(M_MMAP_THRESHOLD, kBytes);
  mallopt(M_TRIM_THRESHOLD, kBytes);
  mallopt(M_ARENA_MAX, kArenas);
}

// A bench line may come quoted, as one argument.
std::vector<std::string> Arguments(int argc, const char* const* argv) {
  std::vector<std::string> words;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (i == 2 && std::string_view(argv[1]) == "bench" && !word.starts_with("--server=")) {
      const std::vector<std::string> line =
          absl::StrSplit(word, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
      words.insert(words.end(), line.begin(), line.end());
    } else {
      words.push_back(word);
    }
  }
  return words;
}

absl::Status Run(int argc, const char* const* argv) {
  blasd::cli::CommandLine line("Fused level-1 BLAS on a GPU or CPU, for files and as a daemon.",
                               BLASD_VERSION);
  AddFileCommands(line);
  AddDaemonCommands(line);
  AddBenchCommand(line);
  BLASD_ASSIGN_OR_RETURN(const blasd::cli::Command command, line.Parse(Arguments(argc, argv)));
  BLASD_RETURN_IF_ERROR(command());
  return blasd::cli::FlushResults();
}

}  // namespace

int main(int argc, char** argv) {
  KeepFreedMemory();
  const absl::Status status = Run(argc, argv);
  blasd::cli::DieIfInterrupted();
  if (status.ok()) return 0;
  blasd::cli::NoteError(status);
  return blasd::ErrorOf(status) == blasd::Error::kCheckNumericsFail ? kDataFailedCheck
                                                                    : kOtherError;
}
