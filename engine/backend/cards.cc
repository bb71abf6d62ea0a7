#include "engine/backend/cards.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <fstream>
#include <set>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace blasd::engine {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> EntriesOf(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

std::string FirstWordOf(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

// The PCI ids of the makers of the display controllers and processing accelerators.
std::set<std::string> GpuMakers(const fs::path& root) {
  std::set<std::string> makers;
  for (const fs::path& device : EntriesOf(root / "sys/bus/pci/devices")) {
    const std::string kind = FirstWordOf(device / "class");
    if (kind.starts_with("0x03") || kind.starts_with("0x12")) {
      makers.insert(FirstWordOf(device / "vendor"));
    }
  }
  return makers;
}

bool IsListed(const fs::path& file) {
  std::error_code error;
  return fs::exists(fs::symlink_status(file, error));
}

}  // namespace

std::vector<std::string> AmdTargets(const fs::path& root) {
  std::set<std::string> targets;
  for (const fs::path& node : EntriesOf(root / "sys/class/kfd/kfd/topology/nodes")) {
    std::ifstream properties(node / "properties");
    std::string key;
    for (uint64_t value = 0; properties >> key >> value;) {
      // It is 90010 for gfx90a, and 0 for a CPU.
      if (key != "gfx_target_version" || value == 0) continue;
      targets.insert(absl::StrFormat("gfx%d%x%x", value / 10000, value / 100 % 100, value % 100));
    }
  }
  return {targets.begin(), targets.end()};
}

std::string DescribeCards(const fs::path& root) {
  const std::set<std::string> makers = GpuMakers(root);
  const fs::path kfd = root / "dev/kfd";
  std::vector<std::string> sentences;
  if (makers.contains("0x10de") || IsListed(root / "dev/nvidiactl")) {
    sentences.emplace_back("This machine has an NVIDIA GPU.");
  }
  if (makers.contains("0x1002") || IsListed(kfd)) {
    const std::string targets = absl::StrJoin(AmdTargets(root), ", ");
    sentences.push_back(absl::StrCat("This machine has an AMD GPU",
                                     targets.empty() ? "." : absl::StrCat(" (", targets, ").")));
    if (!IsListed(kfd)) {
      sentences.emplace_back("/dev/kfd is missing: load the amdgpu driver, or pass the device in.");
    } else if (faccessat(AT_FDCWD, kfd.c_str(), R_OK | W_OK, AT_EACCESS) != 0) {
      sentences.push_back(absl::StrCat(
          "/dev/kfd cannot be opened (", std::generic_category().message(errno),
          "): add this user to its group, which is usually render, and log in again."));
    }
  }
  return absl::StrJoin(sentences, " ");
}

}  // namespace blasd::engine
