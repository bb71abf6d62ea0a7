#include "cli/results.h"

#include <cmath>
#include <complex>
#include <cstdio>
#include <iostream>
#include <span>
#include <utility>

#include "blasd/text.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/spelling.h"

namespace blasd::cli {
namespace {

// Prints the text that `append(text, index, number)` makes of each number.
template <typename T, typename Append>
absl::Status PrintEachAs(formats::Store& numbers, const Append& append) {
  return formats::ForEachBlock<T>(numbers, [&](int64_t index, std::span<const T> block) {
    std::string text;
    for (const T& number : block) {
      append(text, index++, number);
      if (text.size() >= BUFSIZ) std::cout << std::exchange(text, "");
    }
    std::cout << text;
    return std::cout ? CheckInterrupt() : FlushResults();
  });
}

// `numbers` has 32 or 64 bits to a real part.
template <typename Append>
absl::Status PrintEach(const stream::Array& numbers, const Append& append) {
  formats::Store& store = *numbers.store;
  const bool wide = IsWide(numbers.type);
  if (IsInteger(numbers.type)) {
    return wide ? PrintEachAs<int64_t>(store, append) : PrintEachAs<int32_t>(store, append);
  }
  if (IsComplex(numbers.type)) {
    return wide ? PrintEachAs<std::complex<double>>(store, append)
                : PrintEachAs<std::complex<float>>(store, append);
  }
  return wide ? PrintEachAs<double>(store, append) : PrintEachAs<float>(store, append);
}

std::string Dump(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace

Json JsonNumber(double number) {
  return std::isfinite(number) ? Json(number) : Json(AsText(number));
}

void PrintJson(const Json& object) { std::cout << Dump(object) << '\n'; }

std::string NumberText(double number) { return AsText(number); }

absl::Status PrintAsText(const std::vector<NamedNumbers>& all, bool labelled) {
  for (const NamedNumbers& each : all) {
    const formats::Shape& shape = each.shape;
    const std::string name = labelled ? Printable(each.name) + '\t' : "";
    std::string label = name;
    auto next_tensor = each.tensors.begin();
    int64_t next_tensor_start = 0;
    const int64_t row = shape.size() < 2 ? 1 : shape.back();
    const int64_t matrix = shape.size() < 3 ? each.numbers.length : row * shape[shape.size() - 2];
    BLASD_RETURN_IF_ERROR(PrintEach(each.numbers, [&](std::string& text, int64_t i, auto number) {
      for (; i == next_tensor_start && next_tensor != each.tensors.end(); ++next_tensor) {
        label = name + Printable(next_tensor->name) + '\t';
        next_tensor_start += next_tensor->count;
      }
      if (i > 0 && i % matrix == 0) text += '\n';
      if (i % row == 0) text += label;
      text += AsText(number);
      text += (i + 1) % row == 0 ? '\n' : '\t';
    }));
  }
  return absl::OkStatus();
}

absl::Status PrintAsJson(const char* key, const std::vector<NamedNumbers>& all, const Json& more) {
  std::cout << '{' << Dump(key) << ":[";
  for (const NamedNumbers& each : all) {
    std::cout << (&each == &all.front() ? "" : ",") << R"({"name":)" << Dump(each.name);
    if (each.shape.size() > 1) std::cout << R"(,"shape":)" << Dump(each.shape);
    Json tensors = Json::array();
    for (const auto& [name, count] : each.tensors) {
      tensors.push_back({{"name", name}, {"count", count}});
    }
    if (!tensors.empty()) std::cout << R"(,"tensors":)" << Dump(tensors);
    std::cout << R"(,"values":[)";
    BLASD_RETURN_IF_ERROR(PrintEach(each.numbers, [](std::string& text, int64_t i, auto number) {
      absl::StrAppend(&text, i == 0 ? "" : ",", AsJson(number));
    }));
    std::cout << "]}";
  }
  std::cout << ']';
  for (const auto& [name, value] : more.items())
    std::cout << ',' << Dump(name) << ':' << Dump(value);
  std::cout << "}\n";
  return absl::OkStatus();
}

}  // namespace blasd::cli
