// Which of a folder's files are its model.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace blasd::formats {

struct ModelFolder {
  // Goes by the files' names alone. Fails if there are no weights. The error names the folder.
  static absl::StatusOr<ModelFolder> Find(const std::string& folder);

  std::vector<std::string> chosen;
  // Other files that could be read. The shards of an index that was chosen are among them.
  std::vector<std::string> others;
};

}  // namespace blasd::formats
