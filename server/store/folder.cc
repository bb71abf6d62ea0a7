#include "server/store/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "blasd/error.h"
#include "blasd/text.h"
#include "server/listeners/descriptor.h"

namespace blasd::server {
namespace {

// A file has at most two such stretches in memory that are not on the disk. More would make the
// sync of every other file wait for them.
constexpr int64_t kWritebackBytes = 8 << 20;

std::atomic<int64_t> disk_calls_begun = 0;
std::atomic<int64_t> disk_calls_ended = 0;

struct DiskCall {
  DiskCall() { ++disk_calls_begun; }
  ~DiskCall() { ++disk_calls_ended; }
};

absl::Status DiskError(const char* action, const std::string& name, int error = errno) {
  return Fail(Error::kStorageError, "cannot ", action, " ", Printable(name), ": ",
              std::generic_category().message(error));
}

class DiskFile final : public File {
 public:
  DiskFile(Descriptor file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  absl::StatusOr<int64_t> Size() override {
    const DiskCall call;
    struct stat facts = {};
    if (fstat(file_.get(), &facts) != 0) return DiskError("inspect", name_);
    return facts.st_size;
  }

  absl::Status Read(int64_t offset, std::span<std::byte> bytes) override {
    const DiskCall call;
    while (!bytes.empty()) {
      const ssize_t got =
          TEMP_FAILURE_RETRY(pread(file_.get(), bytes.data(), bytes.size(), offset));
      if (got <= 0) return DiskError("read", name_, got == 0 ? ENODATA : errno);
      bytes = bytes.subspan(got);
      offset += got;
    }
    return absl::OkStatus();
  }

  absl::Status Append(std::span<const std::byte> bytes) override {
    const DiskCall call;
    while (!bytes.empty()) {
      const ssize_t put = TEMP_FAILURE_RETRY(write(file_.get(), bytes.data(), bytes.size()));
      if (put < 0) return DiskError("write", name_);
      bytes = bytes.subspan(put);
      size_ += put;
    }
    for (; size_ - written_back_ >= kWritebackBytes; written_back_ += kWritebackBytes) {
      BLASD_RETURN_IF_ERROR(WriteBack(written_back_, SYNC_FILE_RANGE_WRITE));
      if (written_back_ == 0) continue;
      BLASD_RETURN_IF_ERROR(
          WriteBack(written_back_ - kWritebackBytes, SYNC_FILE_RANGE_WAIT_BEFORE));
    }
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    const DiskCall call;
    return fdatasync(file_.get()) == 0 ? absl::OkStatus() : DiskError("sync", name_);
  }

 private:
  // An error that this reports is not reported again by Sync.
  absl::Status WriteBack(int64_t offset, unsigned flags) {
    const bool failed = sync_file_range(file_.get(), offset, kWritebackBytes, flags) != 0;
    return failed && errno != ENOSYS ? DiskError("write", name_) : absl::OkStatus();
  }

  const Descriptor file_;
  const std::string name_;
  int64_t size_ = 0;
  int64_t written_back_ = 0;
};

class DiskFolder final : public Folder {
 public:
  DiskFolder(std::string path, Descriptor folder, Descriptor lock)
      : path_(std::move(path)), folder_(std::move(folder)), lock_(std::move(lock)) {}

  absl::StatusOr<std::vector<std::string>> List() override {
    const DiskCall call;
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path_, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return DiskError("list", path_, error.value());
    return names;
  }

  absl::StatusOr<bool> Has(const std::string& name) override {
    const DiskCall call;
    if (faccessat(folder_.get(), name.c_str(), F_OK, 0) == 0) return true;
    if (errno == ENOENT) return false;
    return DiskError("look for", name);
  }

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& name) override {
    const DiskCall call;
    Descriptor file = OpenHere(name, O_RDONLY | O_NONBLOCK);  // A pipe must not block it.
    if (file.get() < 0) return DiskError("open", name);
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    return std::make_unique<DiskFile>(std::move(file), name);
  }

  absl::StatusOr<std::unique_ptr<File>> Create(const std::string& name, int64_t bytes) override {
    const DiskCall call;
    Descriptor file = OpenHere(name, O_WRONLY | O_CREAT | O_EXCL);
    if (file.get() < 0) return DiskError("create", name);
    if (fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, bytes) != 0 &&
        (errno == ENOSPC || errno == EDQUOT)) {
      return DiskError("make room for", name);
    }
    return std::make_unique<DiskFile>(std::move(file), name);
  }

  absl::StatusOr<bool> Rename(const std::string& from, const std::string& to) override {
    const DiskCall call;
    // While it is open, the kernel does not free a large file's blocks under the folder's lock.
    const Descriptor replaced = OpenHere(to, O_PATH);
    if (renameat(folder_.get(), from.c_str(), folder_.get(), to.c_str()) == 0) return true;
    if (errno == ENOENT) return false;
    return DiskError("rename", from);
  }

  absl::Status Remove(const std::string& name) override {
    const DiskCall call;
    if (unlinkat(folder_.get(), name.c_str(), 0) == 0 || errno == ENOENT) return absl::OkStatus();
    return DiskError("remove", name);
  }

  absl::Status Sync() override {
    const DiskCall call;
    return fsync(folder_.get()) == 0 ? absl::OkStatus() : DiskError("sync", "the data folder");
  }

 private:
  Descriptor OpenHere(const std::string& name, int flags) const {
    return Descriptor(openat(folder_.get(), name.c_str(), flags | O_CLOEXEC, 0600));
  }

  const std::string path_;
  const Descriptor folder_;
  const Descriptor lock_;
};

Descriptor OpenDirectory(const std::filesystem::path& path, int flags = 0) {
  return Descriptor(open(path.c_str(), flags | O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// Like `mkdir -p`, but what it makes is private, and outlasts a power cut.
absl::Status MakeDirectories(const std::filesystem::path& path) {
  if (access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  const std::filesystem::path parent = path.has_parent_path() ? path.parent_path() : ".";
  if (parent != path) BLASD_RETURN_IF_ERROR(MakeDirectories(parent));
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return DiskError("create", path);
  const Descriptor above = OpenDirectory(parent);
  return above.get() >= 0 && fsync(above.get()) == 0 ? absl::OkStatus() : DiskError("sync", parent);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Folder>> OpenDataFolder(const std::string& data) {
  const std::filesystem::path path = std::filesystem::path(data) / "buffers";
  BLASD_RETURN_IF_ERROR(MakeDirectories(path));
  Descriptor folder = OpenDirectory(path, O_NOFOLLOW);
  struct stat facts = {};
  if (folder.get() < 0 || fstat(folder.get(), &facts) != 0) return DiskError("open", path);
  if (facts.st_uid != geteuid()) {
    return Fail(Error::kStorageError, Printable(path.string()), " belongs to user ", facts.st_uid,
                ", and the daemon runs as user ", geteuid());
  }
  if (faccessat(folder.get(), ".", W_OK, AT_EACCESS) != 0) return DiskError("write to", path);
  // A copy from a backup, or Kubernetes' fsGroup, may have opened it to others.
  if ((facts.st_mode & 077) != 0 && fchmod(folder.get(), 0700) != 0) {
    return DiskError("set the mode of", path);
  }
  Descriptor lock(openat(folder.get(), "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (lock.get() < 0) return DiskError("create", path / "lock");
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return DiskError("lock", path / "lock");
    return Fail(Error::kStorageError, "another daemon is using ", Printable(data));
  }
  return std::make_unique<DiskFolder>(path, std::move(folder), std::move(lock));
}

DiskActivity ReadDiskActivity() {
  const int64_t ended = disk_calls_ended;
  return {.calls_begun = disk_calls_begun, .calls_ended = ended};
}

}  // namespace blasd::server
