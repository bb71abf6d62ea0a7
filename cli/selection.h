// Which of a file's tensors a command works on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/tensor_file.h"

namespace blasd::cli {

// What becomes of a tensor whose type blasd cannot read.
enum class Unreadable : uint8_t {
  kSkipAmongOthers,
  kRefuse,  // For an answer about the whole file, which would be wrong without that tensor.
  kSkip,
};

struct SelectionRules {
  bool writes = false;
  Unreadable unreadable = Unreadable::kSkipAmongOthers;
};

// Both point into the file, and are in the order of their names, with layer 2 before layer 10.
struct Selection {
  std::vector<const formats::Tensor*> tensors;
  std::vector<const formats::Tensor*> skipped;  // Integer or unreadable.

  std::vector<std::string> SkippedNames() const;
};

// Each pattern is a name or a glob, and must match; with none, every tensor does. An integer
// tensor is skipped among others, but not when it is alone or named in full.
absl::StatusOr<Selection> Select(const formats::TensorFile& file,
                                 const std::vector<std::string>& patterns, SelectionRules rules);

// Lists the skipped tensors on stderr.
void NoteSkipped(const formats::TensorFile& file, const Selection& selection);

}  // namespace blasd::cli
