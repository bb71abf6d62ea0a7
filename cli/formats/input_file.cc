#include "cli/formats/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <utility>

#include "blasd/error.h"
#include "cli/formats/diagnostic.h"

namespace blasd::formats {

static_assert(std::endian::native == std::endian::little);

absl::StatusOr<std::unique_ptr<InputFile>> InputFile::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return SystemError("open it");
  std::unique_ptr<InputFile> file(new InputFile(path, descriptor));

  struct stat status {};
  if (fstat(descriptor, &status) != 0) return SystemError("open it");
  if (!S_ISREG(status.st_mode)) {
    return Fail(Error::kInvalidValue, "it is ",
                S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device", ", not a file");
  }
  file->size_ = status.st_size;
  return file;
}

InputFile::InputFile(std::string path, int descriptor)
    : path_(std::move(path)), descriptor_(descriptor) {}

InputFile::~InputFile() { close(descriptor_); }

absl::Status InputFile::Read(int64_t offset, std::span<std::byte> bytes) const {
  BLASD_RETURN_IF_ERROR(ExpectAtLeast(offset + std::ssize(bytes)));
  while (!bytes.empty()) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor_, bytes.data(), bytes.size(), offset));
    if (got < 0) return SystemError("read it");
    if (got == 0) return Fail(Error::kInvalidValue, "the file shrank while it was being read");
    offset += got;
    bytes = bytes.subspan(got);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> InputFile::ReadText(int64_t offset, int64_t length) const {
  BLASD_RETURN_IF_ERROR(ExpectAtLeast(offset + length));
  std::string text(length, '\0');
  BLASD_RETURN_IF_ERROR(Read(offset, std::as_writable_bytes(std::span(text))));
  return text;
}

absl::StatusOr<uint64_t> InputFile::ReadNumber(int64_t offset, int size) const {
  uint64_t number = 0;
  BLASD_RETURN_IF_ERROR(Read(offset, std::as_writable_bytes(std::span(&number, 1)).first(size)));
  return number;
}

absl::Status InputFile::ExpectSize(int64_t size) const {
  if (size >= size_) return ExpectAtLeast(size);
  return Fail(Error::kInvalidValue, "the header accounts for ", size, " bytes, but the file has ",
              size_);
}

absl::Status InputFile::ExpectAtLeast(int64_t size) const {
  if (size <= size_) return absl::OkStatus();
  return Fail(Error::kInvalidValue, "the file is cut short: it has ", size_,
              " bytes, and its header calls for ", size);
}

}  // namespace blasd::formats
