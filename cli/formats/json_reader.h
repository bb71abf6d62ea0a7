// Reads JSON from first to last without making a tree of it. A .safetensors header or an index can
// have 100 MB, and the JSON library needs several times a text's size even to refuse it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace blasd::formats {

// The safetensors library's limit.
inline constexpr int64_t kMaxHeaderJsonBytes = 100'000'000;

// Safe on any bytes. Each Read takes the next value. If that is of another kind, it is skipped, and
// the result is false or empty. After a fault nothing more is read, and status() says why.
class JsonReader {
 public:
  // `text` must outlive this.
  explicit JsonReader(std::string_view text) : text_(text) {}

  // Each call of `read` must take one value.
  bool ReadObject(absl::FunctionRef<void(std::string key)> read);
  bool ReadArray(absl::FunctionRef<void()> read);
  std::optional<std::string> ReadString();
  std::optional<uint64_t> ReadUnsigned();
  // Takes the value only if it is null.
  bool TakeNull() { return Take("null"); }
  // Gives the value's text.
  std::string_view Skip();

  // A fault of the caller's finding. The first fault is the one that is kept.
  void Refuse(const std::string& cause);
  const absl::Status& status() const { return status_; }
  // Also fails if anything follows what has been read.
  absl::Status Finish();
  // Where the reading stopped, from 1.
  int64_t line() const;

 private:
  // The next character that is not white space, or 0 at the end and after a fault.
  char Peek();
  bool Take(std::string_view token);
  void Expected(const char* what);
  bool ReadList(char open, std::string_view close, absl::FunctionRef<void()> read);
  void ReadEscape(std::string& text);
  char32_t ReadCodeUnit();
  void SkipNumber();

  std::string_view text_;
  size_t at_ = 0;
  int depth_ = 0;
  absl::Status status_;
};

}  // namespace blasd::formats
