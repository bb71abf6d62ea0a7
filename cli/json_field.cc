#include "cli/json_field.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "blasd/error.h"
#include "blasd/text.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/json_text.h"

namespace blasd::cli {

JsonField JsonField::Member(const std::string& key) const {
  return {file, value[key], path.empty() ? key : absl::StrCat(path, ".", key)};
}

std::vector<JsonField> JsonField::Items() const {
  if (!value.is_array()) return {*this};
  std::vector<JsonField> items;
  for (const nlohmann::json& item : value) {
    items.push_back({file, item, absl::StrCat(path, "[", items.size(), "]")});
  }
  return items;
}

std::string JsonField::Line() const { return formats::Locate(file, path); }

absl::Status JsonField::Blame(const absl::Status& status) const {
  return WithContext(Line(), path.empty() ? status : Within(path, status));
}

absl::Status JsonField::Refuse(const std::string& cause) const {
  return Blame(Fail(Error::kInvalidValue, cause));
}

absl::Status JsonField::Expected(const std::string& wanted) const {
  constexpr size_t kShown = 60;
  return Refuse(absl::StrCat("got ", Shorten(value.dump(), kShown), "; expected ", wanted));
}

absl::Status JsonField::ExpectObject(const Names& required, Names optional) const {
  optional.insert(optional.begin(), required.begin(), required.end());
  const std::string fields = absl::StrJoin(optional, ", ");
  if (!value.is_object()) return Expected(absl::StrCat("an object with ", fields));
  for (const auto& [key, member] : value.items()) {
    if (std::ranges::count(optional, key) == 0) {
      return Member(key).Refuse(absl::StrCat("no such field here; the fields are ", fields));
    }
  }
  for (const std::string& key : required) {
    if (!Has(key)) return Refuse(absl::StrCat("the field \"", key, "\" is missing"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> JsonField::Text(const char* wanted) const {
  if (!value.is_string()) return Expected(wanted);
  return value.get<std::string>();
}

}  // namespace blasd::cli
