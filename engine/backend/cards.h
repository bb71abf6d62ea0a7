// What Linux shows of the machine's GPUs, whether or not a vendor's runtime can use them. These
// read a few files under `root`, which only a test changes. They are thread-safe, and cannot fail.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace blasd::engine {

// The distinct targets of the cards that AMD's driver has, such as "gfx942".
std::vector<std::string> AmdTargets(const std::filesystem::path& root = "/");

// Sentences that say whose GPUs the machine has, and what keeps this user from them, if that shows.
// Empty if it has none.
std::string DescribeCards(const std::filesystem::path& root = "/");

}  // namespace blasd::engine
