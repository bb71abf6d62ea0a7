// The numerics report of a streamed graph, as one job over all the data would have given it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "blasd/outcome.h"

namespace blasd::stream {

inline bool IsBad(const Finding& finding) { return finding.first_nonfinite.has_value(); }

class Report {
 public:
  // Only findings of these checks count. A tile's job makes others, since it cannot know what an
  // earlier phase has checked.
  explicit Report(const std::vector<Finding>& checks);

  // Adds the finding of a tile that starts at `start` in its batch.
  void Add(Finding finding, ElementIndex start);

  // Of the checks made so far, in program order, outputs last.
  std::vector<Finding> Findings() const;

 private:
  using Key = std::tuple<bool, uint32_t, Side, std::string>;
  static Key KeyOf(const Finding& f) {
    return {f.side == Side::kOutput, f.node, f.side, f.operand};
  }

  std::map<Key, std::optional<Finding>> findings_;
};

}  // namespace blasd::stream
