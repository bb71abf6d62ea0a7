// Prints numbers so that they read back exactly, as text or as JSON.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "blasd/outcome.h"

namespace blasd::cli {

using Json = nlohmann::ordered_json;

// JSON has no NaN or infinity, so those are the strings "NaN", "Infinity" and "-Infinity".
Json JsonNumber(double number);
// An array of the output's numbers. A complex one is [re, im].
Json JsonNumbers(const Output& output);
// One line of ASCII on stdout.
void PrintJson(const Json& object);

// The shortest text that reads back as the same number.
std::string NumberText(double number);
// One number a line on stdout, each after `label` and a tab unless `label` is empty.
void PrintNumbers(const std::string& label, const Output& output);

}  // namespace blasd::cli
