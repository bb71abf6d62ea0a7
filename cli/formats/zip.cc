#include "cli/formats/zip.h"

#include <zip.h>

#include <cstring>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <utility>

#include "cli/formats/checksum.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/scratch.h"

namespace blasd::formats {
namespace {

// libzip holds the directory in memory, at several times its size. This allows 100,000 members.
constexpr int64_t kMaxDirectoryBytes = int64_t{12} << 20;
constexpr uint64_t kMaxDeflateRatio = 1032;   // zlib's own figure.
constexpr uint64_t kMaxOtherRatio = 1 << 21;  // bzip2 packs 45 MB of zeros into 32 bytes.
constexpr int kDeflateLevel = 6;              // NumPy's. libzip's 9 is several times slower.
// A first read may start this far in, past a header, and still count as reading in order.
constexpr int64_t kMaxSkippedBytes = int64_t{128} << 10;

// A store as libzip's source of an archive or of a member. It must outlive the zip_t.
class Source {
 public:
  explicit Source(StorePtr store) : store_(std::move(store)) { zip_error_init(&error_); }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  zip_source_t* Create() { return zip_source_function_create(Serve, this, nullptr); }

  // The store's own failure says more than libzip's account of it.
  const absl::Status& status() const { return status_; }
  int64_t position() const { return position_; }
  void set_read_limit(int64_t bytes) { read_limit_ = bytes; }

 private:
  static zip_int64_t Serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    return static_cast<Source*>(self)->Do(command, {static_cast<std::byte*>(data), length});
  }

  zip_int64_t Do(zip_source_cmd_t command, std::span<std::byte> data) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: {
        zip_stat_t stat;
        zip_stat_init(&stat);
        stat.valid = ZIP_STAT_SIZE;
        stat.size = store_->size();
        std::memcpy(data.data(), &stat, sizeof(stat));
        return sizeof(stat);
      }
      case ZIP_SOURCE_OPEN:
      case ZIP_SOURCE_BEGIN_WRITE:
        return position_ = 0;
      case ZIP_SOURCE_READ:
        data = data.first(std::min(std::ssize(data), store_->size() - position_));
        if ((read_limit_ -= std::ssize(data)) < 0) {
          return Advance(Fail(Error::kInvalidSize, "its directory is past the limit of ",
                              kMaxDirectoryBytes, " bytes"),
                         0);
        }
        return Advance(store_->Read(position_, data), data.size());
      case ZIP_SOURCE_WRITE:
        end_ = std::max(end_, position_ + std::ssize(data));
        return Advance(store_->Write(position_, data), data.size());
      case ZIP_SOURCE_SEEK:
      case ZIP_SOURCE_SEEK_WRITE: {
        const zip_int64_t to =
            zip_source_seek_compute_offset(position_, end_, data.data(), data.size(), &error_);
        if (to >= 0) position_ = to;
        return to < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_TELL:
      case ZIP_SOURCE_TELL_WRITE:
        return position_;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data.data(), data.size());
      default:  // The store's owner closes, commits and frees it.
        return 0;
    }
  }

  zip_int64_t Advance(absl::Status status, size_t bytes) {
    if (status.ok()) {
      position_ += static_cast<int64_t>(bytes);
      return static_cast<zip_int64_t>(bytes);
    }
    status_ = std::move(status);
    zip_error_set(&error_, ZIP_ER_INTERNAL, 0);
    return -1;
  }

  StorePtr store_;
  int64_t position_ = 0;
  int64_t end_ = store_->size();
  int64_t read_limit_ = std::numeric_limits<int64_t>::max();
  zip_error_t error_;
  absl::Status status_;
};

struct Archive {
  explicit Archive(StorePtr store) : source(std::move(store)) {}

  absl::Status Open(int flags) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* handle = source.Create();
    zip.reset(zip_open_from_source(handle, flags, &error));
    if (zip != nullptr) return absl::OkStatus();
    zip_source_free(handle);
    absl::Status failure = Failure(&error);
    zip_error_fini(&error);
    return failure;
  }

  absl::Status Failure(zip_error_t* error) const {
    if (!source.status().ok()) return source.status();
    if (zip_error_code_zip(error) == ZIP_ER_NOZIP) {
      return Fail(Error::kInvalidValue, "the file is cut short, or is not a zip archive");
    }
    return Fail(Error::kInvalidValue, "the zip archive is damaged: ", zip_error_strerror(error));
  }

  absl::Status Failure() const { return Failure(zip_get_error(zip.get())); }

  // Where the bytes of a member that is not compressed begin. libzip tells that only by reading
  // there.
  absl::StatusOr<int64_t> StartOf(const zip_stat_t& stat) const {
    if (stat.size == 0) return 0;
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(zip.get(), stat.index, 0), zip_fclose);
    if (file == nullptr) return Failure();
    std::byte first;
    if (zip_fread(file.get(), &first, 1) != 1) return Failure(zip_file_get_error(file.get()));
    return source.position() - 1;
  }

  std::mutex mutex;  // Members are read on several threads, and libzip's handles share state.
  Source source;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip{nullptr, zip_discard};
};

class CompressedMember final : public Store {
 public:
  CompressedMember(std::shared_ptr<Archive> archive, const zip_stat_t& stat)
      : Store(static_cast<int64_t>(stat.size)), archive_(std::move(archive)), index_(stat.index) {}
  ~CompressedMember() override {
    const std::lock_guard lock(archive_->mutex);
    file_.reset();
  }

 private:
  absl::Status ReadAt(int64_t offset, std::span<std::byte> bytes) override {
    if (unpacked_ != nullptr) return unpacked_->Read(offset, bytes);
    if (file_ == nullptr && offset <= kMaxSkippedBytes) {
      BLASD_RETURN_IF_ERROR(Rewind());
      std::vector<std::byte> skipped(offset);
      BLASD_RETURN_IF_ERROR(ReadNext(skipped));
    }
    if (file_ != nullptr && offset == position_) return ReadNext(bytes);
    BLASD_RETURN_IF_ERROR(Unpack());
    return unpacked_->Read(offset, bytes);
  }

  absl::Status Rewind() {
    const std::lock_guard lock(archive_->mutex);
    position_ = 0;
    file_.reset(zip_fopen_index(archive_->zip.get(), index_, 0));
    return file_ != nullptr ? absl::OkStatus() : archive_->Failure();
  }

  absl::Status ReadNext(std::span<std::byte> bytes) {
    const std::lock_guard lock(archive_->mutex);
    BLASD_RETURN_IF_ERROR(Expect(bytes, std::ssize(bytes)));
    position_ += std::ssize(bytes);
    if (position_ < size()) return absl::OkStatus();
    // Only a read past the end makes libzip compare the checksum.
    std::byte extra;
    BLASD_RETURN_IF_ERROR(Expect({&extra, 1}, 0));
    file_.reset();
    return absl::OkStatus();
  }

  absl::Status Expect(std::span<std::byte> room, int64_t bytes) {
    const zip_int64_t got = zip_fread(file_.get(), room.data(), room.size());
    if (got < 0) return archive_->Failure(zip_file_get_error(file_.get()));
    if (got == bytes) return absl::OkStatus();
    return Fail(Error::kInvalidValue, "the zip archive is damaged: its directory claims ", size(),
                " bytes, and the data has ", got < bytes ? "fewer" : "more");
  }

  absl::Status Unpack() {
    BLASD_ASSIGN_OR_RETURN(StorePtr scratch, Scratch(size()));
    BLASD_RETURN_IF_ERROR(Rewind());
    BLASD_RETURN_IF_ERROR(ForEachBlock<std::byte>(
        *this, [&](int64_t first, auto block) { return scratch->Write(first, block); }));
    unpacked_ = std::move(scratch);
    return absl::OkStatus();
  }

  std::shared_ptr<Archive> archive_;
  zip_uint64_t index_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_{nullptr, zip_fclose};
  int64_t position_ = 0;
  StorePtr unpacked_;
};

// `room` is what the members before this one have left of the archive.
absl::Status CheckMember(const zip_stat_t& stat, uint64_t room) {
  if (stat.encryption_method != ZIP_EM_NONE) return Fail(Error::kNotImplemented, "it is encrypted");
  if (zip_compression_method_supported(stat.comp_method, /*compress=*/0) == 0) {
    return Fail(Error::kNotImplemented, "its compression method is ", stat.comp_method,
                ", which libzip cannot unpack");
  }
  const uint64_t ratio = stat.comp_method == ZIP_CM_STORE     ? 1
                         : stat.comp_method == ZIP_CM_DEFLATE ? kMaxDeflateRatio
                                                              : kMaxOtherRatio;
  if (stat.comp_size > room || stat.size / ratio > stat.comp_size) {
    return Fail(Error::kInvalidValue, "the directory claims ", stat.size,
                " bytes, more than the archive can hold");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<ZipMember>> ReadZip(StorePtr archive, Checksums checksums) {
  uint64_t room = archive->size();
  const auto opened = std::make_shared<Archive>(archive);
  opened->source.set_read_limit(kMaxDirectoryBytes);
  BLASD_RETURN_IF_ERROR(opened->Open(ZIP_RDONLY));
  opened->source.set_read_limit(std::numeric_limits<int64_t>::max());

  std::vector<ZipMember> members;
  for (zip_int64_t i = 0; i < zip_get_num_entries(opened->zip.get(), 0); ++i) {
    zip_stat_t stat;
    if (zip_stat_index(opened->zip.get(), i, 0, &stat) != 0) return opened->Failure();
    const std::string name = stat.name;
    if (name.ends_with('/') && stat.size == 0) continue;
    BLASD_RETURN_IF_ERROR(WithContext(name, CheckMember(stat, room)));
    room -= stat.comp_size;
    if (stat.comp_method != ZIP_CM_STORE) {
      members.push_back({name, true, [opened, stat] {
                           return std::make_shared<CompressedMember>(opened, stat);
                         }});
      continue;
    }
    const absl::StatusOr<int64_t> start = opened->StartOf(stat);
    const auto size = static_cast<int64_t>(stat.size);
    BLASD_RETURN_IF_ERROR(
        WithContext(name, start.ok() ? archive->ExpectAtLeast(*start + size) : start.status()));
    StorePtr bytes = Slice(archive, *start, size);
    if (checksums == Checksums::kVerify) bytes = WithChecksum(std::move(bytes), stat.crc);
    members.push_back({name, false, [bytes] { return bytes; }});
  }
  return members;
}

absl::Status WriteZip(std::span<const ZipMember> members, StorePtr archive) {
  std::deque<Source> sources;
  Archive opened(std::move(archive));
  BLASD_RETURN_IF_ERROR(opened.Open(ZIP_CREATE | ZIP_TRUNCATE));
  zip_t* zip = opened.zip.get();
  for (const ZipMember& member : members) {
    zip_source_t* source = sources.emplace_back(member.open()).Create();
    const zip_int64_t index = zip_file_add(zip, member.name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    const int method = member.compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
    if (index < 0 || zip_set_file_compression(zip, index, method, kDeflateLevel) != 0) {
      return opened.Failure();
    }
  }
  if (zip_close(zip) != 0) {
    for (const Source& source : sources) BLASD_RETURN_IF_ERROR(source.status());
    return opened.Failure();
  }
  std::ignore = opened.zip.release();  // Closing freed it.
  return absl::OkStatus();
}

}  // namespace blasd::formats
