// Prints numbers so that they read back exactly, as text or as JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/formats/tensor.h"
#include "cli/layout.h"
#include "cli/stream/operands.h"

namespace blasd::cli {

using Json = nlohmann::ordered_json;

// JSON has no NaN or infinity, so those are the strings "NaN", "Infinity" and "-Infinity".
Json JsonNumber(double number);
// One line of ASCII on stdout.
void PrintJson(const Json& object);

// The shortest text that reads back as the same number.
std::string NumberText(double number);

struct NamedNumbers {
  std::string name;
  formats::Shape shape;
  stream::Array numbers;
  std::vector<TensorCount> tensors;  // In order. Empty if there is no need to name them.
};

// A list has one number a line. A matrix has one row a line, and a blank line parts the matrices of
// a higher rank. If `labelled`, each line begins with the name and a tab, and then with
// the tensor's name and a tab if there are `tensors`.
absl::Status PrintAsText(const std::vector<NamedNumbers>& all, bool labelled);

// {`key`: [{"name": ..., "values": [...]}, ...]} and then the fields of `more`. Values are flat,
// with a "shape" if they have several axes, and a complex one is [re, im]. Any `tensors` are listed
// under that key.
absl::Status PrintAsJson(const char* key, const std::vector<NamedNumbers>& all, const Json& more);

}  // namespace blasd::cli
