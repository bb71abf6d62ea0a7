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
#include "cli/formats/store.h"

namespace blasd::formats {

using Shape = std::vector<int64_t>;

struct Tensor {
  std::string name;
  ElementType type;
  Shape shape;        // Any product of its sizes fits in 64 bits.
  int64_t bytes = 0;  // Of the elements alone.

  // Gives the elements, little-endian and in C order, however the file has them. The store may
  // hold scratch space, so drop it after use. It may outlive the tensor.
  std::function<StorePtr()> open;

  // What a copy keeps, if its format can.
  size_t shard = 0;
  bool deflated = false;

  int64_t length() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
  }
};

using Metadata = std::map<std::string, std::string>;

struct Contents {
  std::vector<Tensor> tensors;                    // In the order of their data.
  std::vector<Metadata> metadata = {Metadata()};  // Of each shard. A plain file is one.
  std::string index_fields = "{}";  // What an index file says besides its weight_map, as JSON.
};

inline std::string ToText(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

}  // namespace blasd::formats
