// A tensor file on its way to the disk.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/pending_file.h"
#include "cli/formats/store.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// The caller fills the tensors in any order, calls Sync, and commits the files. Until then
// whatever is at the path stays as it was.
struct Draft {
  // Fails unless the format that `path` names can hold all of `contents`.
  static absl::StatusOr<Draft> Create(const std::string& path, const Contents& contents);

  absl::Status Sync();

  // For each tensor of the contents, its elements, little-endian and in C order. What has been
  // written can be read back.
  std::vector<StorePtr> tensors;
  std::vector<std::unique_ptr<PendingFile>> files;
  std::function<absl::Status()> pack;  // Set if the tensors are not yet in the files.
};

}  // namespace blasd::formats
