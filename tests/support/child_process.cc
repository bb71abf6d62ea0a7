#include "tests/support/child_process.h"

#include <cstdio>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace blasd::testing {
namespace {

std::string Quote(const std::string& word) {
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
}

}  // namespace

ChildResult RunChild(const std::string& program,
                     const std::map<std::string, std::string>& variables) {
  std::string command;
  for (const auto& [name, value] : variables)
    absl::StrAppend(&command, name, "=", Quote(value), " ");
  absl::StrAppend(&command, Quote(program), " 2>&1");
  FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return {false, "cannot start " + command};
  ChildResult result;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) {
    result.output.push_back(static_cast<char>(c));
  }
  result.succeeded = pclose(pipe) == 0;
  return result;
}

std::string BesideThisProgram(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

}  // namespace blasd::testing
