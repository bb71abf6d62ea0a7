#include "cli/formats/pending_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <random>
#include <set>
#include <tuple>
#include <utility>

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

absl::StatusOr<std::unique_ptr<PendingFile>> PendingFile::Create(const std::string& target,
                                                                 const std::string& header,
                                                                 int64_t data_bytes) {
  struct stat old {};
  const bool replaces = lstat(target.c_str(), &old) == 0 && !S_ISLNK(old.st_mode);
  if (replaces && !S_ISREG(old.st_mode)) {
    return Fail(Error::kInvalidValue, target, ": cannot replace it, since it is not a file");
  }
  const std::string path =
      Beside(target, absl::StrCat(".blasd-", absl::Hex(std::random_device()()), ".tmp"));

  Registry& registry = TheRegistry();
  std::unique_lock lock(registry.mutex);
  if (registry.discarded) return absl::CancelledError("interrupted");
  // Created with the old file's mode, so that a private file is never readable by others.
  const mode_t mode = replaces ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) return WithContext(target, SystemError("create it"));
  registry.paths.insert(path);
  lock.unlock();
  if (replaces) {
    // Only root can give a file away, and some file systems have no owners or modes.
    std::ignore = fchown(descriptor, -1, old.st_gid);
    fchmod(descriptor, mode);
    std::ignore = fchown(descriptor, old.st_uid, -1);
  }

  const int64_t size = std::ssize(header) + data_bytes;
  std::unique_ptr<PendingFile> file(
      new PendingFile(target, path, std::make_shared<DiskFile>(descriptor, size)));
  if (ftruncate(descriptor, size) != 0) return WithContext(target, SystemError("write it"));
  BLASD_RETURN_IF_ERROR(file->store()->Write(0, std::as_bytes(std::span(header))));
  return file;
}

PendingFile::PendingFile(std::string target, std::string path, std::shared_ptr<DiskFile> file)
    : target_(std::move(target)), path_(std::move(path)), file_(std::move(file)) {}

PendingFile::~PendingFile() {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.paths.erase(path_) > 0 && !in_place_) unlink(path_.c_str());
}

absl::Status PendingFile::Sync() {
  if (fsync(file_->descriptor()) == 0) return absl::OkStatus();
  return WithContext(target_, SystemError("write it"));
}

absl::Status PendingFile::CommitAll(std::span<const std::unique_ptr<PendingFile>> files,
                                    const std::function<absl::Status()>& last_step) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.discarded) return absl::CancelledError("interrupted");
  absl::Status status;
  for (const std::unique_ptr<PendingFile>& file : files) {
    if (status.ok()) status = file->TakePlace(/*revocably=*/last_step || file != files.back());
  }
  if (status.ok() && last_step) status = last_step();
  for (const std::unique_ptr<PendingFile>& file : files) {
    status.ok() ? file->Confirm() : file->Revoke();
  }
  registry.committed = status.ok();
  return status;
}

absl::Status PendingFile::TakePlace(bool revocably) {
  if (revocably) {
    // With a hard link the target never goes missing, but not every file system has those.
    const std::string backup = path_ + ".old";
    if (link(target_.c_str(), backup.c_str()) == 0 ||
        std::rename(target_.c_str(), backup.c_str()) == 0) {
      backup_ = backup;
    } else if (errno != ENOENT) {
      return WithContext(target_, SystemError("replace it"));
    }
  }
  in_place_ = std::rename(path_.c_str(), target_.c_str()) == 0;
  return in_place_ ? absl::OkStatus() : WithContext(target_, SystemError("replace it"));
}

void PendingFile::Revoke() {
  if (backup_.empty()) {
    if (in_place_) unlink(target_.c_str());
  } else if (std::rename(backup_.c_str(), target_.c_str()) == 0) {
    unlink(backup_.c_str());  // Renaming one link over another of the same file leaves both.
  }
}

void PendingFile::Confirm() {
  if (!backup_.empty()) unlink(backup_.c_str());
  // Makes the rename durable. A failure is ignored, since the target has already changed.
  if (const int folder = open(Beside(target_, ".").c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    fsync(folder);
    close(folder);
  }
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
