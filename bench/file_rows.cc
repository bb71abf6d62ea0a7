#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "bench/process.h"
#include "bench/scripts.h"
#include "bench/suites.h"

namespace blasd::bench {
namespace {

// As file_times.py names them.
constexpr std::array kFileKinds = {
    "npy f32",          "npz f32",         "fvecs f32", "ivecs i32", "bvecs u8", "safetensors f32",
    "safetensors bf16", "safetensors fp8", "pt f32",    "pt bf16",   "gguf f16", "gguf q8_0"};
constexpr int64_t kManyTensors = 100'000;

// `commands` share one set of files, which takes longer to write than to time.
void AddFileRows(const Settings& settings, Report& report, const std::string& id,
                 const std::string& kind, const std::string& size, const std::string& title,
                 const std::vector<std::string>& commands, double speedup) {
  const auto row_of = [&](const std::string& command) {
    return RowName{id, absl::StrCat(command, ", ", title)};
  };
  std::vector<std::string> arguments = {Sibling("blasd"), kind, size};
  const size_t fixed = arguments.size();
  for (const std::string& command : commands) {
    if (report.Wants(row_of(command))) arguments.push_back(command);
  }
  if (arguments.size() == fixed) return;
  const ScriptOutput output = ScriptOutput::Of(settings, "file_times.py", arguments);
  if (absl::IsUnavailable(output.Seconds(arguments.back()).status())) {
    return report.Note(absl::StrCat(id, " ", title), "left out, since --python lacks its library");
  }
  for (const std::string& command : commands) {
    report.Add(row_of(command), [&]() -> absl::StatusOr<Figure> {
      BLASD_ASSIGN_OR_RETURN(const double seconds, output.Seconds(command));
      return Figure{.value = seconds,
                    .unit = {"ms", 1e3},
                    .peers = {{"script", output.Seconds(command + "_script")}},
                    .target = Target::AtLeast(speedup)};
    });
  }
}

}  // namespace

void RunFileRows(const Settings& settings, Report& report) {
  for (const char* kind : kFileKinds) {
    AddFileRows(settings, report, "F1", kind, absl::StrCat("--bytes=", kGiB / settings.shrink),
                absl::StrCat("1 GiB of ", kind), {"check", "diff"}, 4);
  }
  AddFileRows(settings, report, "F2", "safetensors f32",
              absl::StrCat("--tensors=", kManyTensors / settings.shrink), "100,000 small tensors",
              {"check"}, 2);
}

}  // namespace blasd::bench
