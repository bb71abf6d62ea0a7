// A folder in memory, whose calls a test can watch or fail, and which can lose power.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/store/folder.h"

namespace blasd::server {

enum class FileCall : uint8_t {
  kList,
  kOpen,
  kSize,
  kRead,
  kCreate,
  kAppend,
  kSyncFile,
  kRename,
  kRemove,
  kSyncFolder
};

// Thread-safe, but for `before` and `Content`.
class MemoryFolder final : public Folder {
 public:
  // Called before each call, with no lock held. If it gives false, the call fails and does nothing.
  std::function<bool(FileCall)> before = [](FileCall) { return true; };

  // The changes to names since the last sync.
  int unsynced() const;
  // What a power cut would leave, if the disk had made just the changes with a bit in `kept`. Of a
  // file that was not synced, half is left.
  std::unique_ptr<MemoryFolder> AfterPowerCut(uint64_t kept) const;
  std::string& Content(const std::string& name) { return names_.at(name)->bytes; }
  std::vector<std::string> Names() const;

  absl::StatusOr<std::vector<std::string>> List() override;
  absl::StatusOr<bool> Has(const std::string& name) override;
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& name) override;
  absl::StatusOr<std::unique_ptr<File>> Create(const std::string& name, int64_t bytes) override;
  absl::StatusOr<bool> Rename(const std::string& from, const std::string& to) override;
  absl::Status Remove(const std::string& name) override;
  absl::Status Sync() override;

 private:
  class MemoryFile;
  struct Inode {
    std::string bytes;
    bool synced = false;
  };
  using Directory = std::map<std::string, std::shared_ptr<Inode>>;
  // Either name may be empty.
  struct Change {
    void ApplyTo(Directory& directory) const;

    std::string from;
    std::string to;
    std::shared_ptr<Inode> inode;
  };

  absl::Status Begin(FileCall call) const;
  void Make(const Change& change);

  mutable absl::Mutex mutex_;
  Directory names_;
  Directory synced_names_;
  std::vector<Change> unsynced_;
};

}  // namespace blasd::server
