#include "cli/formats/cursor.h"

#include <endian.h>

#include <algorithm>
#include <span>

namespace blasd::formats {

uint64_t Cursor::Little(int bytes) {
  uint64_t number = 0;
  int shift = 0;
  for (const char byte : Take(bytes)) {
    number |= uint64_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  return number;
}

uint64_t Cursor::Big(int bytes) { return be64toh(Little(bytes)) >> (64 - 8 * bytes); }

std::string Cursor::Text(uint64_t length, uint64_t kept) {
  std::string text(Take(std::min(length, kept)));
  Skip(length - text.size());
  return text;
}

void Cursor::Skip(uint64_t length) {
  if (length > static_cast<uint64_t>(store_.size() - position_)) {
    Refuse("the file is cut short: ", length, " bytes should follow byte ", position_, " of ",
           store_.size());
  }
  if (ok()) position_ += static_cast<int64_t>(length);
}

std::string_view Cursor::Take(uint64_t length) {
  constexpr int64_t kReadBytes = int64_t{64} << 10;
  const int64_t start = position_;
  Skip(length);
  if (ok() && position_ > buffer_end_) {
    // What is left stays, so that a compressed store is read in order.
    const int64_t from = std::max(start, buffer_end_);
    buffer_.erase(0, buffer_.size() - (from - start));
    buffer_end_ = std::min(position_ + kReadBytes, store_.size());
    buffer_.resize(buffer_end_ - start);
    status_ =
        store_.Read(from, std::as_writable_bytes(std::span(buffer_)).last(buffer_end_ - from));
  }
  if (!ok()) return {};
  return std::string_view(buffer_).substr(buffer_.size() - (buffer_end_ - start), length);
}

}  // namespace blasd::formats
