#include "cli/formats/json_text.h"

#include <set>
#include <vector>

#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::formats {
namespace {

using nlohmann::json;

// Far above real use, and far below what would exhaust the stack when a value is copied.
constexpr size_t kMaxDepth = 32;
// The library quotes the token at fault, which may be megabytes long.
constexpr size_t kMaxMessageBytes = 300;

// A pass of its own, because the library's parser takes quadratic time once it has a callback.
class Inspector final : public json::json_sax_t {
 public:
  const std::string& fault() const { return fault_; }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

  bool start_object(size_t /*size*/) override { return Enter(); }
  bool start_array(size_t /*size*/) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(string_t& key) override {
    if (keys_.back().insert(key).second) return true;
    fault_ = absl::StrCat("the key \"", key, "\" is given twice in one object");
    return false;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const json::exception& error) override {
    fault_ = error.what();
    fault_.erase(0, fault_.find(' ') + 1);  // The library's own error number.
    return false;
  }

 private:
  bool Enter() {
    keys_.emplace_back();
    if (keys_.size() <= kMaxDepth) return true;
    fault_ = absl::StrCat("values are nested more than ", kMaxDepth, " deep");
    return false;
  }

  bool Leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;  // Of each open object or array.
  std::string fault_;
};

}  // namespace

absl::StatusOr<json> ParseJson(const std::string& text) {
  Inspector inspector;
  if (!json::sax_parse(text, &inspector, json::input_format_t::json, /*strict=*/true,
                       /*ignore_comments=*/true)) {
    return Fail(Error::kInvalidValue,
                "not valid JSON in UTF-8: ", Shorten(inspector.fault(), kMaxMessageBytes));
  }
  return json::parse(text, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
}

}  // namespace blasd::formats
