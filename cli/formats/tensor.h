// What a file's header says that it holds.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/formats/element_type.h"

namespace blasd::formats {

using Shape = std::vector<int64_t>;

struct Tensor {
  std::string name;
  ElementType type;
  Shape shape;        // Any product of its sizes fits in 64 bits.
  int64_t bytes = 0;  // Of the elements alone.

  // How the file stores it. Only its format looks at these.
  int64_t offset = 0;
  bool big_endian = false;
  bool fortran_order = false;

  int64_t length() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
  }
};

struct Contents {
  std::vector<Tensor> tensors;  // In the order of their data.
  std::map<std::string, std::string> metadata;
};

inline std::string ToText(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

}  // namespace blasd::formats
