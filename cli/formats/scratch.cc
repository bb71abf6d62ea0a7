#include "cli/formats/scratch.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <mutex>
#include <utility>

#include "cli/formats/diagnostic.h"
#include "cli/formats/disk_file.h"

namespace blasd::formats {
namespace {

constexpr int64_t kMaxMemoryBytes = int64_t{32} << 20;

std::atomic<int64_t> memory_in_use = 0;

class InMemory final : public Store {
 public:
  // `size` has been added to `memory_in_use`.
  explicit InMemory(int64_t size) : Store(size), bytes_(size) {}
  ~InMemory() override { memory_in_use -= size(); }

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    std::memcpy(bytes.data(), &bytes_[offset], bytes.size());
    return absl::OkStatus();
  }
  absl::Status WriteAt(int64_t offset, std::span<const std::byte> bytes) override {
    std::memcpy(&bytes_[offset], bytes.data(), bytes.size());
    return absl::OkStatus();
  }

  std::vector<std::byte> bytes_;
};

// One file for all, since there may be more stores than a process can have descriptors.
absl::StatusOr<StorePtr> OnDisk(const std::string& folder, int64_t size) {
  static std::mutex mutex;
  static std::weak_ptr<DiskFile> shared;
  const std::lock_guard lock(mutex);
  std::shared_ptr<DiskFile> file = shared.lock();
  if (file == nullptr) {
    std::string path = folder + "/blasd-XXXXXX";
    const int descriptor = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor < 0) return SystemError("create it");
    unlink(path.c_str());
    shared = file = std::make_shared<DiskFile>(descriptor, std::numeric_limits<int64_t>::max());
  }
  const int64_t start = lseek(file->descriptor(), 0, SEEK_END);
  if (ftruncate(file->descriptor(), start + size) != 0) return SystemError("write it");
  const auto give_back = [file, start, size](Store* /*file*/) {
    fallocate(file->descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, size);
  };
  return Slice(StorePtr(file.get(), give_back), start, size);
}

}  // namespace

absl::StatusOr<StorePtr> Scratch(int64_t size) {
  for (int64_t used = memory_in_use; size <= kMaxMemoryBytes - used;) {
    if (memory_in_use.compare_exchange_weak(used, used + size))
      return std::make_shared<InMemory>(size);
  }
  // /tmp is often memory.
  const char* variable = std::getenv("TMPDIR");
  const std::string folder = variable != nullptr && *variable != '\0' ? variable : "/var/tmp";
  const std::string place = absl::StrCat("a temporary file in ", folder, " ($TMPDIR moves it)");
  absl::StatusOr<StorePtr> store = OnDisk(folder, size);
  if (!store.ok()) return WithContext(place, store.status());
  return Labelled(place, *std::move(store));
}

}  // namespace blasd::formats
