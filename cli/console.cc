#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <mutex>
#include <optional>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "blasd/error.h"
#include "blasd/text.h"
#include "cli/formats/diagnostic.h"

namespace blasd::cli {
namespace {

struct Stderr {
  std::mutex mutex;
  size_t status_width = 0;
  std::optional<std::string> held_notes;
};

// Never destroyed, since another thread may write while the process exits.
Stderr& TheStderr() {
  static auto* const stream = new Stderr;
  return *stream;
}

void Replace(const std::string& text, bool is_status) {
  Stderr& stream = TheStderr();
  const std::lock_guard lock(stream.mutex);
  if (!is_status && stream.held_notes) {
    *stream.held_notes += text;
    return;
  }
  const size_t width = std::exchange(stream.status_width, is_status ? text.size() : 0);
  std::cerr << (width == 0 ? "" : absl::StrCat("\r", std::string(width, ' '), "\r")) + text;
}

}  // namespace

void Note(const std::string& message) {
  Replace(absl::StrCat("blasd: ", Printable(message), "\n"), /*is_status=*/false);
}

void NoteError(const absl::Status& status) {
  const std::optional<Error> error = ErrorOf(status);
  const std::string name = error ? Name(*error) : absl::StatusCodeToString(status.code());
  Note(absl::StrCat(name, ": ", CauseOf(status)));
}

void HoldNotes() {
  Stderr& stream = TheStderr();
  const std::lock_guard lock(stream.mutex);
  if (!stream.held_notes) stream.held_notes.emplace();
}

void EndHoldingNotes(bool print) {
  Stderr& stream = TheStderr();
  std::unique_lock lock(stream.mutex);
  const std::optional<std::string> notes = std::exchange(stream.held_notes, std::nullopt);
  lock.unlock();
  if (print && notes) Replace(*notes, /*is_status=*/false);
}

void ShowStatus(const std::string& line) {
  // A line that wraps could not be erased.
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  Replace(window.ws_col == 0 ? line : line.substr(0, window.ws_col - 1), /*is_status=*/true);
}

absl::Status FlushResults() {
  return std::cout.flush() ? absl::OkStatus() : formats::SystemError("write to stdout");
}

void DiscardResults() {
  static std::stringbuf nowhere;
  std::cout.rdbuf(&nowhere);
}

std::string Counted(int64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace blasd::cli
