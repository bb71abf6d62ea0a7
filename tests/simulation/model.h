// What jobs mean, one after another, in plain loops.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "blasd/graph_spec.h"

namespace blasd::engine {

inline constexpr int64_t kModelLength = 32;
inline constexpr int64_t kModelRowLength = 16;

// A buffer of f64, as the retired jobs have left it.
struct ModelBuffer {
  BufferId id = 0;
  std::vector<double> elements = std::vector<double>(kModelLength);
  uint64_t lease = 0;  // Zero once it has a name.
  std::string name;
  bool alive = true;
  int jobs = 0;  // That use it, and are not retired.
};

// Each does something and then gives y's peaks. All the arithmetic is exact or one rounding, and a
// write that is lost, doubled or out of order changes the result.
struct ModelJob {
  enum class Kind : uint8_t {
    kRead,
    kScal,     // y *= alpha
    kAxpy,     // y += alpha * x
    kCopy,     // y = x
    kScratch,  // y *= -1 if its peak is above alpha: a value that crosses from pass to pass.
    kLarge,    // Reads one row so often that the job is large, and its output overflows.
  };

  bool writes() const { return kind != Kind::kRead && kind != Kind::kLarge; }
  bool reads_x() const { return kind == Kind::kAxpy || kind == Kind::kCopy; }

  // Its one constant, if it has one, is named "alpha".
  GraphSpec Spec() const;
  // Changes y, and gives the output "peaks".
  std::vector<double> Apply() const;

  Kind kind = Kind::kRead;
  double alpha = 1;  // A power of two, with either sign.
  std::shared_ptr<ModelBuffer> x;
  std::shared_ptr<ModelBuffer> y;
};

}  // namespace blasd::engine
