// A place in a JSON file that a person wrote, with the errors that point them to it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace blasd::cli {

struct JsonField {
  using Names = std::vector<std::string>;

  bool Has(const std::string& key) const { return value.contains(key); }
  // It must have the key.
  JsonField Member(const std::string& key) const;
  // The items of a list, or else this field as a list of one.
  std::vector<JsonField> Items() const;

  // "line 7".
  std::string Line() const;
  // `status`, as this field's fault: its cause begins with the line and the path.
  absl::Status Blame(const absl::Status& status) const;
  absl::Status Refuse(const std::string& cause) const;
  absl::Status Expected(const std::string& wanted) const;

  // A misspelt field is refused, since ignoring it would change the answer.
  absl::Status ExpectObject(const Names& required, Names optional) const;
  absl::StatusOr<std::string> Text(const char* wanted) const;

  const std::string& file;  // Its whole text.
  const nlohmann::json& value;
  std::string path;  // As in "nodes[3].x".
};

}  // namespace blasd::cli
