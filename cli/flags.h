// How a command declares itself and its flags. It keeps CLI11, which is slow to compile, out of
// every file but flags.cc.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's own.
class App;
class Option;
}  // namespace CLI

namespace blasd::cli {

// A flag that has been declared, to say more about.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag Required();
  Flag Excludes(const std::string& flag);
  // Lets one value hold several, as in a,b.
  Flag SplitAtCommas();
  // What --help calls the value, and the heading that it lists the flag under.
  Flag Called(const std::string& type);
  Flag Under(const std::string& heading);

 private:
  CLI::Option* option_;
};

// One command's flags. `names` is "-o,--output", or "FILE" for an argument that has no flag.
// Targets must outlive the parsing, and keep their values when their flags are absent.
class Flags {
 public:
  explicit Flags(CLI::App* app) : app_(app) {}

  // Each of the command's flags, such as --foo-bar, comes from $BLASD_FOO_BAR when it is absent.
  void AllFromEnvironment();

  // `parse` returns whether the text is a `type`.
  Flag Value(const std::string& names, const std::string& type, const std::string& help,
             std::function<bool(const std::string&)> parse);

  Flag Switch(const std::string& names, bool& target, const std::string& help);
  Flag Text(const std::string& names, std::string& target, const std::string& type,
            const std::string& help);
  // Each occurrence takes one value, so that the flag can come before FILE.
  Flag Repeated(const std::string& names, std::vector<std::string>& target, const std::string& type,
                const std::string& help);
  // Each occurrence takes every value up to the next flag.
  Flag List(const std::string& names, std::vector<std::string>& target, const std::string& type,
            const std::string& help);
  // Bytes, as in 4096, 512MiB or 8G. Zero is refused.
  Flag Size(const std::string& names, std::function<void(int64_t)> take, const std::string& help);
  template <typename Target>
  Flag Size(const std::string& names, Target& target, const std::string& help) {
    return Size(names, std::function([&target](int64_t bytes) { target = bytes; }), help);
  }

  // CLI11's own conversions read 010 as octal, and round a decimal twice.
  template <typename T, typename Target>
  Flag Number(const std::string& names, Target& target, const std::string& help) {
    constexpr bool kIsReal = std::is_floating_point_v<T>;
    return Value(names, kIsReal ? "X" : "N", help, [&target](const std::string& text) {
      T number{};
      if constexpr (kIsReal) {
        if (!absl::SimpleAtod(text, &number)) return false;
      } else {
        if (!absl::SimpleAtoi(text, &number)) return false;
      }
      target = number;
      return true;
    });
  }

  template <typename T, typename Target>
  Flag Choice(const std::string& names, Target& target,
              const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
    const auto name = [](std::string* out, const auto& choice) { *out += choice.first; };
    return Value(names, absl::StrJoin(choices, "|", name), help,
                 [choices, &target](const std::string& text) {
                   const auto found =
                       std::ranges::find(choices, text, &std::pair<std::string, T>::first);
                   if (found != choices.end()) target = found->second;
                   return found != choices.end();
                 });
  }

 private:
  CLI::App* app_;
};

using Command = std::function<absl::Status()>;

class CommandLine {
 public:
  CommandLine(const std::string& summary, const std::string& version);
  ~CommandLine();

  // Declares a command. `run` gets the options that the caller goes on to bind its flags to.
  // `example` is what follows "blasd NAME" in the command's --help.
  template <typename Options, typename Run>
  std::pair<Flags, Options&> Add(const std::string& name, const std::string& summary,
                                 const std::string& example, Run run) {
    const auto options = std::make_shared<Options>();
    return {Declare(name, summary, example, [options, run] { return run(*options); }), *options};
  }

  // What the arguments after the program's name ask for. Asking for help is a command too.
  absl::StatusOr<Command> Parse(const std::vector<std::string>& arguments);

 private:
  Flags Declare(const std::string& name, const std::string& summary, const std::string& example,
                Command command);

  std::unique_ptr<CLI::App> app_;
  Command chosen_;
};

}  // namespace blasd::cli
