#include "cli/results.h"

#include <array>
#include <charconv>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstring>
#include <iostream>

#include "blasd/text.h"

namespace blasd::cli {
namespace {

template <typename T, typename Visitor>
void ForEachAs(const Output& output, const Visitor& visit) {
  for (int64_t i = 0; i < output.count; ++i) {
    T number;
    std::memcpy(&number, &output.data[i * sizeof(T)], sizeof(T));
    visit(number);
  }
}

// No command asks for a 16-bit output.
template <typename Visitor>
void ForEach(const Output& output, const Visitor& visit) {
  if (output.type == DType::kF32) ForEachAs<float>(output, visit);
  if (output.type == DType::kF64) ForEachAs<double>(output, visit);
  if (output.type == DType::kC64) ForEachAs<std::complex<float>>(output, visit);
  if (output.type == DType::kC128) ForEachAs<std::complex<double>>(output, visit);
  if (output.type == DType::kI32) ForEachAs<int32_t>(output, visit);
  if (output.type == DType::kI64) ForEachAs<int64_t>(output, visit);
}

const char* NonfiniteName(double number) {
  if (std::isnan(number)) return "NaN";
  return number > 0 ? "Infinity" : "-Infinity";
}

Json AsJson(std::integral auto number) { return number; }
Json AsJson(std::floating_point auto number) { return JsonNumber(number); }
template <typename T>
Json AsJson(std::complex<T> number) {
  return Json::array({JsonNumber(number.real()), JsonNumber(number.imag())});
}

std::string AsText(std::integral auto number) { return std::to_string(number); }
std::string AsText(std::floating_point auto number) {
  if (!std::isfinite(number)) return NonfiniteName(number);
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}
template <typename T>
std::string AsText(std::complex<T> number) {
  const std::string imaginary = AsText(number.imag());
  return AsText(number.real()) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
}

}  // namespace

Json JsonNumber(double number) {
  return std::isfinite(number) ? Json(number) : Json(NonfiniteName(number));
}

Json JsonNumbers(const Output& output) {
  Json numbers = Json::array();
  ForEach(output, [&](auto number) { numbers.push_back(AsJson(number)); });
  return numbers;
}

void PrintJson(const Json& object) {
  std::cout << object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << '\n';
}

std::string NumberText(double number) { return AsText(number); }

void PrintNumbers(const std::string& label, const Output& output) {
  const std::string prefix = label.empty() ? "" : Printable(label) + '\t';
  ForEach(output, [&](auto number) { std::cout << prefix << AsText(number) << '\n'; });
}

}  // namespace blasd::cli
