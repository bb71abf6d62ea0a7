#include "cli/formats/diagnostic.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/strings/str_join.h"
#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::formats {

absl::Status SystemError(const char* action) {
  const int number = errno;
  return Fail(Error::kInvalidValue, "cannot ", action, ": ",
              std::generic_category().message(number));
}

std::string Quoted(std::string_view name) {
  constexpr size_t kMaxQuotedBytes = 300;
  return absl::StrCat("'", Shorten(name, kMaxQuotedBytes), "'");
}

std::string FirstFew(const std::vector<std::string>& names, size_t shown) {
  shown = std::min(shown, names.size());
  const std::string first = absl::StrJoin(names.data(), names.data() + shown, ", ");
  return shown == names.size() ? first
                               : absl::StrCat(first, " and ", names.size() - shown, " more");
}

}  // namespace blasd::formats
