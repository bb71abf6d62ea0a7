#include "tests/store/memory_folder.h"

#include <utility>

#include "blasd/error.h"

namespace blasd::server {

class MemoryFolder::MemoryFile final : public File {
 public:
  MemoryFile(MemoryFolder& folder, std::shared_ptr<Inode> inode)
      : folder_(folder), inode_(std::move(inode)) {}

  absl::StatusOr<int64_t> Size() override {
    BLASD_RETURN_IF_ERROR(folder_.Begin(FileCall::kSize));
    return std::ssize(inode_->bytes);
  }

  absl::Status Read(int64_t offset, std::span<std::byte> bytes) override {
    BLASD_RETURN_IF_ERROR(folder_.Begin(FileCall::kRead));
    const size_t got =
        inode_->bytes.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset);
    return got == bytes.size() ? absl::OkStatus() : Fail(Error::kStorageError, "past the end");
  }

  absl::Status Append(std::span<const std::byte> bytes) override {
    BLASD_RETURN_IF_ERROR(folder_.Begin(FileCall::kAppend));
    const absl::MutexLock lock(&folder_.mutex_);
    inode_->bytes.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    inode_->synced = false;
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    BLASD_RETURN_IF_ERROR(folder_.Begin(FileCall::kSyncFile));
    const absl::MutexLock lock(&folder_.mutex_);
    inode_->synced = true;
    return absl::OkStatus();
  }

 private:
  MemoryFolder& folder_;
  const std::shared_ptr<Inode> inode_;
};

void MemoryFolder::Change::ApplyTo(Directory& directory) const {
  directory.erase(from);
  if (!to.empty()) directory[to] = inode;
}

int MemoryFolder::unsynced() const {
  const absl::MutexLock lock(&mutex_);
  return static_cast<int>(unsynced_.size());
}

std::unique_ptr<MemoryFolder> MemoryFolder::AfterPowerCut(uint64_t kept) const {
  const absl::MutexLock lock(&mutex_);
  auto left = std::make_unique<MemoryFolder>();
  left->names_ = synced_names_;
  for (size_t i = 0; i < unsynced_.size(); ++i) {
    if ((kept >> i % 64 & 1) != 0) unsynced_[i].ApplyTo(left->names_);
  }
  for (auto& [name, inode] : left->names_) {
    const size_t size = inode->bytes.size() / (inode->synced ? 1 : 2);
    inode = std::make_shared<Inode>(Inode{inode->bytes.substr(0, size), true});
  }
  left->synced_names_ = left->names_;
  return left;
}

std::vector<std::string> MemoryFolder::Names() const {
  const absl::MutexLock lock(&mutex_);
  std::vector<std::string> names;
  for (const auto& [name, inode] : names_) names.push_back(name);
  return names;
}

absl::StatusOr<std::vector<std::string>> MemoryFolder::List() {
  BLASD_RETURN_IF_ERROR(Begin(FileCall::kList));
  return Names();
}

absl::StatusOr<bool> MemoryFolder::Has(const std::string& name) {
  BLASD_RETURN_IF_ERROR(Begin(FileCall::kList));
  const absl::MutexLock lock(&mutex_);
  return names_.contains(name);
}

absl::StatusOr<std::unique_ptr<File>> MemoryFolder::Open(const std::string& name) {
  BLASD_RETURN_IF_ERROR(Begin(FileCall::kOpen));
  const absl::MutexLock lock(&mutex_);
  if (!names_.contains(name)) return Fail(Error::kStorageError, "there is no file ", name);
  return std::make_unique<MemoryFile>(*this, names_[name]);
}

absl::StatusOr<std::unique_ptr<File>> MemoryFolder::Create(const std::string& name,
                                                           int64_t /*bytes*/) {
  BLASD_RETURN_IF_ERROR(Begin(FileCall::kCreate));
  const absl::MutexLock lock(&mutex_);
  Make({.to = name, .inode = std::make_shared<Inode>()});
  return std::make_unique<MemoryFile>(*this, names_[name]);
}

absl::StatusOr<bool> MemoryFolder::Rename(const std::string& from, const std::string& to) {
  BLASD_RETURN_IF_ERROR(Begin(FileCall::kRename));
  const absl::MutexLock lock(&mutex_);
  if (!names_.contains(from)) return false;
  Make({from, to, names_[from]});
  return true;
}

absl::Status MemoryFolder::Remove(const std::string& name) {
  BLASD_RETURN_IF_ERROR(Begin(FileCall::kRemove));
  const absl::MutexLock lock(&mutex_);
  Make({.from = name});
  return absl::OkStatus();
}

absl::Status MemoryFolder::Sync() {
  BLASD_RETURN_IF_ERROR(Begin(FileCall::kSyncFolder));
  const absl::MutexLock lock(&mutex_);
  synced_names_ = names_;
  unsynced_.clear();
  return absl::OkStatus();
}

absl::Status MemoryFolder::Begin(FileCall call) const {
  return before(call) ? absl::OkStatus() : Fail(Error::kStorageError, "the test's disk failed");
}

void MemoryFolder::Make(const Change& change) {
  change.ApplyTo(names_);
  unsynced_.push_back(change);
}

}  // namespace blasd::server
