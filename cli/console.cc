#include "cli/console.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "blasd/text.h"
#include "cli/formats/diagnostic.h"

namespace blasd::cli {

void Note(const std::string& message) {
  std::cerr << absl::StrCat("blasd: ", Printable(message), "\n");
}

absl::Status FlushResults() {
  return std::cout.flush() ? absl::OkStatus() : formats::SystemError("write to stdout");
}

std::string Counted(int64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace blasd::cli
