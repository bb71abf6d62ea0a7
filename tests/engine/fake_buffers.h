// Buffers that are only a type and a length.
#pragma once

#include <cstdint>
#include <vector>

#include "blasd/error.h"
#include "blasd/graph_spec.h"
#include "engine/graph/validate.h"

namespace blasd::engine {

class FakeBuffers {
 public:
  // A new buffer, as `count` rows of `n`.
  Piece Add(int64_t n, int64_t count = 1, DType type = DType::kF32) {
    shapes_.push_back({type, n * count});
    return {.buffer = shapes_.size(), .n = n, .count = count};
  }

  absl::StatusOr<BufferShape> operator()(BufferId id) const {
    if (id == 0 || id > shapes_.size()) return Fail(Error::kInvalidPointer, "no such buffer");
    return shapes_[id - 1];
  }

 private:
  std::vector<BufferShape> shapes_;
};

}  // namespace blasd::engine
