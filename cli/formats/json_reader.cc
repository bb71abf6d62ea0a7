#include "cli/formats/json_reader.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::formats {
namespace {

constexpr int kMaxJsonDepth = 32;

void AppendUtf8(std::string& text, char32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((more == 0 ? 0 : 0xFF80 >> more) | code >> (6 * more));
  for (int i = more; i-- > 0;) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

}  // namespace

bool JsonReader::ReadObject(absl::FunctionRef<void(std::string)> read) {
  return ReadList('{', "}", [&] {
    if (Peek() != '"') return Expected("a key");
    std::optional<std::string> key = ReadString();
    if (!Take(":")) return Expected("a colon");
    read(*std::move(key));
  });
}

bool JsonReader::ReadArray(absl::FunctionRef<void()> read) { return ReadList('[', "]", read); }

bool JsonReader::ReadList(char open, std::string_view close, absl::FunctionRef<void()> read) {
  if (Peek() != open) {
    Skip();
    return false;
  }
  ++at_;
  if (++depth_ > kMaxJsonDepth) {
    Refuse(absl::StrCat("values are nested more than ", kMaxJsonDepth, " deep"));
  } else if (!Take(close)) {
    do {
      read();
    } while (Take(","));
    if (!Take(close)) Expected("a comma or a closing bracket");
  }
  --depth_;
  return true;
}

std::optional<std::string> JsonReader::ReadString() {
  if (Peek() != '"') {
    Skip();
    return std::nullopt;
  }
  size_t end = ++at_;
  bool is_plain = true;
  for (; end < text_.size() && text_[end] != '"'; ++end) {
    const auto byte = static_cast<uint8_t>(text_[end]);
    if (byte < ' ') break;
    is_plain &= byte < 0x80 && byte != '\\';
    if (byte == '\\') ++end;
  }
  if (end >= text_.size() || text_[end] != '"') {
    Expected("a string that ends on its line");
    return std::nullopt;
  }
  const std::string_view spelling = text_.substr(at_, end - at_);
  if (is_plain) {
    at_ = end + 1;
    return std::string(spelling);
  }
  if (!IsUtf8(spelling)) Expected("UTF-8");
  std::string text;
  text.reserve(spelling.size());
  while (at_ < end && status_.ok()) {
    const char next = text_[at_++];
    next == '\\' ? ReadEscape(text) : text.push_back(next);
  }
  if (!status_.ok()) return std::nullopt;
  ++at_;
  return text;
}

void JsonReader::ReadEscape(std::string& text) {
  const char letter = text_[at_++];
  if (const size_t index = std::string_view("\"\\/bfnrt").find(letter);
      index != std::string::npos) {
    return text.push_back("\"\\/\b\f\n\r\t"[index]);
  }
  if (letter != 'u') return Expected("an escape");
  char32_t code = ReadCodeUnit();
  if (code >> 10 == 0xD800 >> 10 && text_.substr(at_).starts_with("\\u")) {
    at_ += 2;
    const char32_t low = ReadCodeUnit();
    if (low >> 10 == 0xDC00 >> 10) code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
  }
  if (code >= 0xD800 && code <= 0xDFFF) return Expected("a pair of surrogates");
  AppendUtf8(text, code);
}

char32_t JsonReader::ReadCodeUnit() {
  const std::string_view digits = text_.substr(at_, 4);
  uint16_t unit = 0;
  const char* end = std::from_chars(digits.begin(), digits.end(), unit, 16).ptr;
  at_ += end - digits.begin();
  if (end - digits.begin() != 4) Expected("four hexadecimal digits");
  return unit;
}

std::optional<uint64_t> JsonReader::ReadUnsigned() {
  const std::string_view digits = Skip();
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return end == digits.end() && error == std::errc() ? std::optional(number) : std::nullopt;
}

std::string_view JsonReader::Skip() {
  const char first = Peek();
  const size_t start = at_;
  if (first == '-' || (first >= '0' && first <= '9')) {
    SkipNumber();
  } else if (first == '"') {
    ReadString();
  } else if (first == '[') {
    ReadArray([this] { Skip(); });
  } else if (first == '{') {
    ReadObject([this](const std::string& /*key*/) { Skip(); });
  } else if (!Take("true") && !Take("false") && !TakeNull()) {
    Expected("a value");
  }
  return text_.substr(start, at_ - start);
}

void JsonReader::SkipNumber() {
  const auto take = [this](char low, char high) {
    const bool is_there = at_ < text_.size() && text_[at_] >= low && text_[at_] <= high;
    at_ += is_there ? 1 : 0;
    return is_there;
  };
  const auto take_digits = [&] {
    if (!take('0', '9')) Expected("a digit");
    while (take('0', '9')) continue;
  };
  take('-', '-');
  if (!take('0', '0')) take_digits();
  if (take('.', '.')) take_digits();
  if (take('e', 'e') || take('E', 'E')) {
    if (!take('+', '+')) take('-', '-');
    take_digits();
  }
}

char JsonReader::Peek() {
  for (; at_ < text_.size() && status_.ok(); ++at_) {
    const char next = text_[at_];
    if (next != ' ' && next != '\n' && next != '\r' && next != '\t') return next;
  }
  return 0;
}

bool JsonReader::Take(std::string_view token) {
  if (Peek() != token.front() || !text_.substr(at_).starts_with(token)) return false;
  at_ += token.size();
  return true;
}

void JsonReader::Expected(const char* what) {
  if (status_.ok()) Refuse(absl::StrCat("not valid JSON: expected ", what, " at byte ", at_));
}

void JsonReader::Refuse(const std::string& cause) {
  status_.Update(Fail(Error::kInvalidValue, cause));
}

absl::Status JsonReader::Finish() {
  Peek();
  if (at_ < text_.size()) Expected("the end");
  return status_;
}

int64_t JsonReader::line() const { return 1 + std::ranges::count(text_.substr(0, at_), '\n'); }

}  // namespace blasd::formats
