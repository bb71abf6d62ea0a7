// What one run of the benchmark was asked to do.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace blasd::bench {

inline constexpr int64_t kMiB = int64_t{1} << 20;
inline constexpr int64_t kGiB = int64_t{1} << 30;

// Which cells of the grid are run.
struct GridChoice {
  std::vector<std::string> jobs;   // Empty for all.
  std::vector<std::string> types;  // Empty for all.
  std::vector<std::string> shapes = {"3",    "8",   "25",   "64",    "96",   "200",
                                     "384",  "768", "1000", "1536",  "3072", "50257",
                                     "cols", "mid", "inc2", "random"};
  uint32_t seed = 0;  // Of the random widths, the data and the items that are verified.
};

struct Settings {
  bool gpu = false;
  int runs = 0;        // Of each job that takes a millisecond or so.
  int64_t shrink = 1;  // Divides every size. A power of two.
  std::vector<std::string> peers;
  std::vector<std::string> python;  // The command that starts an interpreter.
  std::filesystem::path scratch;    // A private folder that lasts for the run.
  GridChoice grid;

  bool Wants(const std::string& peer) const { return std::ranges::count(peers, peer) > 0; }
  const char* backend() const { return gpu ? "gpu" : "cpu"; }
  int64_t operand_bytes() const { return (gpu ? kGiB : 256 * kMiB) / shrink; }
};

}  // namespace blasd::bench
