// What `blasd check` prints.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/formats/tensor.h"

namespace blasd::cli {

struct Figures {
  const formats::Tensor* tensor = nullptr;
  double nrm2 = 0;
  double amax = 0;
  int64_t nan = 0;
  int64_t inf = 0;
  int64_t zero = 0;
  int64_t subnormal = 0;
  // Both are among the tensor's elements, in C order.
  std::optional<int64_t> first_nonfinite;
  std::optional<int64_t> first_nan;
};

struct CheckReport {
  void PrintAsJson() const;
  // A row for each tensor, and then a summary.
  void PrintAsTable() const;

  // "2 NaN and 0 Inf in 1 tensor", or empty if every element is finite.
  std::string Faults() const;

  std::vector<Figures> tensors;
  double nrm2 = 0;
  std::vector<std::string> skipped;
};

}  // namespace blasd::cli
