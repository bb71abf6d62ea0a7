#include "cli/formats/pending_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <random>
#include <set>
#include <utility>

#include "blasd/error.h"
#include "cli/formats/diagnostic.h"

namespace blasd::formats {
namespace {

struct Registry {
  std::mutex mutex;
  std::set<std::string> paths;
  bool discarded = false;
  bool committed = false;
};

// Never destroyed, since an interrupt may come while the process exits.
Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

std::string Beside(const std::string& target, const std::string& name) {
  return std::filesystem::path(target).replace_filename(name);
}

}  // namespace

absl::StatusOr<std::unique_ptr<PendingFile>> PendingFile::Create(const std::string& target) {
  struct stat old {};
  const bool replaces = lstat(target.c_str(), &old) == 0 && !S_ISLNK(old.st_mode);
  if (replaces && !S_ISREG(old.st_mode)) {
    return Fail(Error::kInvalidValue, target, ": cannot replace it, since it is not a file");
  }
  const std::string path =
      Beside(target, absl::StrCat(".blasd-", absl::Hex(std::random_device()()), ".tmp"));

  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.discarded) return absl::CancelledError("interrupted");
  std::FILE* stream = std::fopen(path.c_str(), "wbxe");
  if (stream == nullptr) return Within(target, SystemError("create it"));
  registry.paths.insert(path);
  // A private file stays private. File systems that have no modes refuse, and lose nothing.
  if (replaces) fchmod(fileno(stream), old.st_mode & ACCESSPERMS);
  return std::unique_ptr<PendingFile>(new PendingFile(target, path, stream));
}

PendingFile::PendingFile(std::string target, std::string path, std::FILE* stream)
    : target_(std::move(target)), path_(std::move(path)), stream_(stream) {}

PendingFile::~PendingFile() {
  std::fclose(stream_);
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.paths.erase(path_) > 0) unlink(path_.c_str());
}

absl::Status PendingFile::Append(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) == bytes.size()) return absl::OkStatus();
  return Within(target_, SystemError("write it"));
}

absl::Status PendingFile::Sync() {
  if (std::fflush(stream_) == 0 && fsync(fileno(stream_)) == 0) return absl::OkStatus();
  return Within(target_, SystemError("write it"));
}

absl::Status PendingFile::Commit() {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.discarded) return absl::CancelledError("interrupted");
  if (std::rename(path_.c_str(), target_.c_str()) != 0) {
    return Within(target_, SystemError("replace it"));
  }
  registry.paths.erase(path_);
  registry.committed = true;

  // Makes the new name last. The target has changed by now, so a failure cannot be an error.
  if (const int folder = open(Beside(target_, ".").c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return absl::OkStatus();
}

bool PendingFile::DiscardAll() {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.committed) return false;
  for (const std::string& path : std::exchange(registry.paths, {})) unlink(path.c_str());
  registry.discarded = true;
  return true;
}

}  // namespace blasd::formats
