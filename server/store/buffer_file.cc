#include "server/store/buffer_file.h"

#include <openssl/sha.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "blasd/error.h"
#include "blasd/limits.h"

namespace blasd::server {
namespace {

static_assert(std::endian::native == std::endian::little, "Files hold numbers as memory does.");

constexpr std::string_view kMagic = "blasdbuf";
constexpr uint32_t kFormatVersion = 1;
constexpr size_t kKeyDigits = 32;
constexpr std::array<const char*, 3> kSuffixes = {".current", ".stale", ".draft"};  // By FileState.

constexpr int64_t kChecksumBytes = sizeof(uint64_t);
constexpr int64_t kHeaderAlignment = 64;
// One read of this size gets nearly every header whole.
constexpr int64_t kUsualHeaderBytes = 1 << 10;
// These bound what a reader allocates before it has checked anything.
constexpr int64_t kMaxHeaderBytes = 1 << 20;
constexpr int64_t kMaxBlockBytes = 64 << 20;
// Past any disk, and so far from the end of int64 that no size worked out from it overflows.
constexpr int64_t kMaxDataBytes = int64_t{1} << 56;

// The start of every file.
struct FixedHeader {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t header_bytes;
  int64_t saved_micros;
  int64_t length;
  int64_t request_id_bytes;
  uint32_t type;
  uint32_t block_bytes;
  uint32_t dimensions;
  uint32_t unused;
};
static_assert(sizeof(FixedHeader) == 56);

template <typename Bytes>
uint64_t Checksum(const Bytes& bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

template <typename T>
void PutValue(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void PutText(std::string& bytes, const std::string& text) {
  PutValue(bytes, static_cast<uint32_t>(text.size()));
  bytes += text;
}

// Each takes something off the front of `bytes`. False if they end too soon.
template <typename T>
bool TakeValue(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof(value)) return false;
  std::memcpy(&value, bytes.data(), sizeof(value));
  bytes.remove_prefix(sizeof(value));
  return true;
}

bool TakeText(std::string_view& bytes, std::string& text) {
  uint32_t size = 0;
  if (!TakeValue(bytes, size) || bytes.size() < size) return false;
  text = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return true;
}

// Takes the checksum off the end of `bytes`, and gives it if it is that of the rest.
std::optional<uint64_t> TakeChecksum(std::string_view& bytes, uint64_t seed) {
  std::string_view end = bytes.substr(bytes.size() - kChecksumBytes);
  bytes.remove_suffix(kChecksumBytes);
  uint64_t stored = 0;
  TakeValue(end, stored);
  return stored == Checksum(bytes, seed) ? std::optional(stored) : std::nullopt;
}

}  // namespace

std::string Sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString(digest);
}

std::string KeyOf(const std::string& tenant, const std::string& name) {
  std::string both;
  PutText(both, tenant);
  PutText(both, name);
  return Sha256(both).substr(0, kKeyDigits);
}

std::optional<FileName> FileName::Parse(const std::string& text) {
  const std::string key = text.substr(0, kKeyDigits);
  const auto* suffix = std::ranges::find(kSuffixes, text.substr(key.size()));
  if (suffix == kSuffixes.end() || !std::ranges::all_of(key, absl::ascii_isxdigit)) {
    return std::nullopt;
  }
  return FileName{key, static_cast<FileState>(suffix - kSuffixes.begin())};
}

std::string FileName::Text() const { return key + kSuffixes[static_cast<size_t>(state)]; }

absl::Status BufferWriter::Begin(const FileHeader& header,
                                 const std::vector<std::string>& request_ids) {
  block_bytes_ = ChunkBytesOf(header.type);
  bytes_left_ = header.data_bytes();
  for (const std::string& id : request_ids) PutText(request_ids_, id);

  std::string rest;
  for (const int64_t extent : header.shape) PutValue(rest, extent);
  PutText(rest, header.tenant);
  PutText(rest, header.name);
  const auto size = [&] { return sizeof(FixedHeader) + rest.size() + kChecksumBytes; };
  while (size() % kHeaderAlignment != 0) rest += '\0';
  FixedHeader fixed{.version = kFormatVersion,
                    .header_bytes = static_cast<uint32_t>(size()),
                    .saved_micros = absl::ToUnixMicros(header.saved),
                    .length = header.length,
                    .request_id_bytes = std::ssize(request_ids_),
                    .type = static_cast<uint32_t>(InfoOf(header.type).wire),
                    .block_bytes = static_cast<uint32_t>(block_bytes_),
                    .dimensions = static_cast<uint32_t>(header.shape.size())};
  kMagic.copy(fixed.magic.data(), fixed.magic.size());

  std::string bytes;
  PutValue(bytes, fixed);
  bytes += rest;
  seed_ = Checksum(bytes, 0);
  PutValue(bytes, seed_);
  return file_.Append(std::as_bytes(std::span(bytes)));
}

absl::Status BufferWriter::Add(std::span<const std::byte> block) {
  if (std::ssize(block) != std::min(block_bytes_, bytes_left_)) {
    return Fail(Error::kInternalError, "a block to save has ", block.size(), " bytes");
  }
  bytes_left_ -= std::ssize(block);
  PutValue(checksums_, Checksum(block, seed_));
  return file_.Append(block);
}

absl::Status BufferWriter::End() {
  std::string trailer = checksums_ + request_ids_;
  PutValue(trailer, Checksum(trailer, seed_));
  return file_.Append(std::as_bytes(std::span(trailer)));
}

absl::StatusOr<BufferReader> BufferReader::Open(Folder& folder, const FileName& name) {
  BufferReader reader;
  reader.name_ = name;
  BLASD_ASSIGN_OR_RETURN(reader.file_, folder.Open(name.Text()));
  BLASD_RETURN_IF_ERROR(reader.ReadHeader());
  return reader;
}

absl::Status BufferReader::ReadHeader() {
  BLASD_ASSIGN_OR_RETURN(size_, file_->Size());
  BLASD_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(0, std::min(size_, kUsualHeaderBytes)));
  std::string_view rest = bytes;
  FixedHeader fixed{};
  if (!bytes.starts_with(kMagic) || !TakeValue(rest, fixed)) return Damaged("it has no header");
  header_bytes_ = fixed.header_bytes;
  if (header_bytes_ < kHeaderAlignment || header_bytes_ > std::min(size_, kMaxHeaderBytes)) {
    return Damaged("its header is cut short");
  }
  if (header_bytes_ > std::ssize(bytes)) {
    BLASD_ASSIGN_OR_RETURN(bytes, ReadBytes(0, header_bytes_));
  }
  rest = std::string_view(bytes).substr(0, header_bytes_);
  const std::optional<uint64_t> checksum = TakeChecksum(rest, 0);
  if (!checksum) return Damaged("its header does not match its checksum");
  seed_ = *checksum;

  const auto* type = std::ranges::find(kTypes, static_cast<int>(fixed.type), &TypeInfo::wire);
  if (fixed.version != kFormatVersion || type == std::end(kTypes)) {
    return Fail(Error::kNotImplemented, "a later release wrote the file ", name_.Text(),
                ", in format version ", fixed.version, " and with type ", fixed.type);
  }
  header_ = {.type = type->type,
             .length = fixed.length,
             .saved = absl::FromUnixMicros(fixed.saved_micros)};
  block_bytes_ = fixed.block_bytes;
  request_id_bytes_ = fixed.request_id_bytes;
  rest.remove_prefix(sizeof(fixed));
  bool whole = true;
  while (whole && header_.shape.size() < fixed.dimensions) {
    whole = TakeValue(rest, header_.shape.emplace_back());
  }
  if (!whole || !TakeText(rest, header_.tenant) || !TakeText(rest, header_.name) ||
      header_.length < 0 || header_.length > kMaxDataBytes / type->bytes || request_id_bytes_ < 0 ||
      block_bytes_ == 0 || block_bytes_ > kMaxBlockBytes) {
    return Damaged("its header makes no sense");
  }
  if (KeyOf(header_.tenant, header_.name) != name_.key) return Damaged("it is another buffer's");
  return absl::OkStatus();
}

absl::Status BufferReader::CheckSize() const {
  const int64_t before_ids = header_bytes_ + header_.data_bytes() + (blocks() + 1) * kChecksumBytes;
  if (size_ - before_ids == request_id_bytes_) return absl::OkStatus();
  return Damaged(absl::StrCat("its size, ", size_, " bytes, is not what its header says"));
}

absl::StatusOr<std::vector<std::string>> BufferReader::ReadRequestIds() {
  BLASD_RETURN_IF_ERROR(CheckSize());
  BLASD_ASSIGN_OR_RETURN(const std::string trailer,
                         ReadBytes(header_bytes_ + header_.data_bytes(),
                                   (blocks() + 1) * kChecksumBytes + request_id_bytes_));
  std::string_view rest = trailer;
  if (!TakeChecksum(rest, seed_)) return Damaged("its trailer does not match its checksum");
  checksums_.resize(blocks());
  for (uint64_t& checksum : checksums_) TakeValue(rest, checksum);
  std::vector<std::string> ids;
  while (!rest.empty()) {
    if (!TakeText(rest, ids.emplace_back())) return Damaged("its trailer makes no sense");
  }
  return ids;
}

absl::StatusOr<std::span<const std::byte>> BufferReader::NextBlock() {
  const int64_t offset = next_block_ * block_bytes_;
  block_.resize(std::min(block_bytes_, header_.data_bytes() - offset));
  BLASD_RETURN_IF_ERROR(file_->Read(header_bytes_ + offset, block_));
  if (Checksum(block_, seed_) == checksums_[next_block_++]) return block_;
  return Damaged(absl::StrCat("its data from byte ", offset, " on does not match its checksum"));
}

absl::StatusOr<std::string> BufferReader::ReadBytes(int64_t offset, int64_t count) {
  std::string bytes(count, '\0');
  BLASD_RETURN_IF_ERROR(file_->Read(offset, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

absl::Status BufferReader::Damaged(const std::string& cause) const {
  return Fail(
      Error::kDataLoss, "the file ", name_.Text(), " is damaged: ", cause,
      ". Restore it from a backup and recover the buffer, or else remove or replace the buffer");
}

}  // namespace blasd::server
