#include "cli/formats/json_text.h"

#include <iconv.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::formats {
namespace {

using nlohmann::json;

// Far above real use, and far below what would exhaust the stack when a value is copied.
constexpr size_t kMaxDepth = 32;
// A value takes some 100 bytes once it is parsed.
constexpr int64_t kMaxValues = int64_t{1} << 20;
// The library quotes the token at fault, which may be megabytes long.
constexpr size_t kMaxMessageBytes = 300;

// A pass of its own, because the library's parser knows no lines, and takes quadratic time once it
// has a callback. It stops at the first fault, or at the field that it is asked to find.
class Inspector final : public json::json_sax_t {
 public:
  Inspector(const std::string& text, const std::string* sought)
      : text_(text), stream_(text), sought_(sought) {}

  // Whether it reached the end.
  bool Run() {
    return json::sax_parse(stream_, this, json::input_format_t::json, /*strict=*/true,
                           /*ignore_comments=*/true);
  }

  const std::string& fault() const { return fault_; }

  // The last byte read may be the line break that ended a number.
  int64_t line() { return 1 + std::count(text_.begin(), text_.begin() + last_read(), '\n'); }

  bool null() override { return Value(); }
  bool boolean(bool /*value*/) override { return Value(); }
  bool number_integer(number_integer_t /*value*/) override { return Value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return Value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return Value(); }
  bool string(string_t& /*value*/) override { return Value(); }
  bool binary(binary_t& /*value*/) override { return Value(); }

  bool start_object(size_t /*size*/) override { return Value() && Enter(); }
  bool start_array(size_t /*size*/) override { return Value() && Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(string_t& key) override {
    Level& level = levels_.back();
    const auto [entry, is_new] = level.keys.insert(key);
    level.key = &*entry;
    return is_new || Refuse("the key \"", key, "\" is given twice in one object");
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const json::exception& error) override {
    // Word processors and web pages put in curly quotes and spaces that do not break.
    const std::string rest = text_.substr(last_read(), 4);
    const size_t bytes = std::countl_one(static_cast<uint8_t>(rest[0]));
    if (const std::string character = rest.substr(0, bytes); bytes > 1 && IsUtf8(character)) {
      return Refuse("the character '", character, "' (", json(character).dump(-1, ' ', true),
                    ") cannot stand here; JSON needs plain quotes and spaces");
    }
    // What comes before the library's first colon is its error number and the position.
    const std::string what = error.what();
    const size_t colon = what.find(": ");
    return Refuse("not valid JSON in UTF-8: ",
                  what.substr(colon == std::string::npos ? what.find(' ') + 1 : colon + 2));
  }

 private:
  // An open object or array.
  struct Level {
    std::set<std::string> keys;
    const std::string* key = nullptr;  // The latest, in an object.
    int64_t values = 0;
  };

  int64_t last_read() {
    return std::max<int64_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in), 1) - 1;
  }

  bool Value() {
    if (!levels_.empty()) ++levels_.back().values;
    if (++values_ > kMaxValues) return Refuse("it has more than ", kMaxValues, " values");
    return sought_ == nullptr || !IsAt(ToAbsl(*sought_));
  }

  bool IsAt(absl::string_view field) const {
    for (const Level& level : levels_) {
      const bool matches =
          level.key == nullptr
              ? absl::ConsumePrefix(&field, absl::StrCat("[", level.values - 1, "]"))
              : (&level == &levels_.front() || absl::ConsumePrefix(&field, ".")) &&
                    absl::ConsumePrefix(&field, *level.key);
      if (!matches) return false;
    }
    return field.empty();
  }

  bool Enter() {
    levels_.emplace_back();
    return levels_.size() <= kMaxDepth ||
           Refuse("values are nested more than ", kMaxDepth, " deep");
  }

  bool Leave() {
    levels_.pop_back();
    return true;
  }

  bool Refuse(const auto&... cause) {
    fault_ = Shorten(absl::StrCat(cause...), kMaxMessageBytes);
    return false;
  }

  const std::string& text_;
  std::istringstream stream_;
  const std::string* sought_;
  std::deque<Level> levels_;  // It never moves them.
  int64_t values_ = 0;
  std::string fault_;
};

}  // namespace

absl::StatusOr<std::string> ReadJsonText(Store& file, int64_t max_bytes) {
  if (file.size() > max_bytes) {
    return Fail(Error::kInvalidSize, "it has ", file.size(), " bytes; the limit for JSON is ",
                max_bytes);
  }
  BLASD_ASSIGN_OR_RETURN(std::string text, file.ReadText(0, file.size()));
  const std::string mark = text.substr(0, 2);
  if (mark != "\xFF\xFE" && mark != "\xFE\xFF") return text;

  std::string converted(text.size() / 2 * 3, '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t in_left = text.size();
  size_t out_left = converted.size();
  const iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) return Fail(Error::kInvalidValue, "it is not valid UTF-16; save it as UTF-8");
  converted.resize(converted.size() - out_left);
  return converted;
}

absl::StatusOr<json> ParseJson(const std::string& text) {
  // The library's errors quote each of these as eight bytes, several times over.
  if (std::ranges::count_if(text, absl::ascii_iscntrl) > kMaxValues) {
    return Fail(Error::kInvalidValue, "it has more than ", kMaxValues,
                " line breaks, tabs or other control characters");
  }
  if (Inspector inspector(text, nullptr); !inspector.Run()) {
    return Fail(Error::kInvalidValue, "line ", inspector.line(), ": ", inspector.fault());
  }
  return json::parse(text, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
}

std::string Locate(const std::string& text, const std::string& field) {
  Inspector inspector(text, &field);
  inspector.Run();
  return absl::StrCat("line ", inspector.line());
}

std::string DumpJson(const json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, json::error_handler_t::replace);
}

}  // namespace blasd::formats
