// Reads a header of unknown length from first to last, in few reads of its store.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "cli/formats/store.h"

namespace blasd::formats {

// Lengths may come from the file. After a fault every call gives zero or nothing, and status() says
// why, so a parser need only look before it trusts a result, and in each loop.
class Cursor {
 public:
  // `store` must outlive this.
  explicit Cursor(Store& store) : store_(store) {}

  // An unsigned number of at most 8 bytes.
  uint64_t Little(int bytes);
  uint64_t Big(int bytes);
  // Takes `length` bytes, and gives the first `kept` of them.
  std::string Text(uint64_t length, uint64_t kept);
  void Skip(uint64_t length);

  int64_t position() const { return position_; }
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

  // A fault of the caller's finding. The first fault is the one that is kept.
  void Refuse(const auto&... cause) {
    if (ok()) status_ = Fail(Error::kInvalidValue, cause...);
  }

 private:
  // The next `length` bytes, which last until the next call.
  std::string_view Take(uint64_t length);

  Store& store_;
  int64_t position_ = 0;
  std::string buffer_;
  int64_t buffer_end_ = 0;  // In the store.
  absl::Status status_;
};

}  // namespace blasd::formats
