#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "blasd/text.h"
#include "cli/formats/diagnostic.h"

namespace blasd::cli {
namespace {

void Replace(const std::string& text, bool is_status) {
  static std::mutex mutex;
  static size_t status_width = 0;
  const std::lock_guard lock(mutex);
  const size_t width = std::exchange(status_width, is_status ? text.size() : 0);
  std::cerr << (width == 0 ? "" : absl::StrCat("\r", std::string(width, ' '), "\r")) + text;
}

}  // namespace

void Note(const std::string& message) {
  Replace(absl::StrCat("blasd: ", Printable(message), "\n"), /*is_status=*/false);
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

std::string Counted(int64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace blasd::cli
