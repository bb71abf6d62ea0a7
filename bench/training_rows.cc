#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "bench/harness.h"
#include "bench/scripts.h"
#include "bench/suites.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

struct TrainingRow {
  const char* id;
  const char* title;
  const char* name;  // Of its case in training_times.py.
  // The least that PyTorch's time may be over ours, or else the most that ours may be over the
  // floor.
  Target target;
};

std::vector<TrainingRow> TrainingRows() {
  return {
      {"T1", "clip GPT-2's gradients", "clip:gpt2", Target::AtLeast(2.5)},
      {"T1", "unscale and clip GPT-2's gradients", "unscale:gpt2", Target::AtLeast(2.5)},
      {"T2", "clip LoRA's 448 gradients", "clip:lora", Target::AtLeast(6)},
      {"T3", "clip 1.2 billion bf16 elements", "clip:llama", Target::AtMost(1.2)},
      {"T3", "1.2 billion bf16 elements, nothing to clip", "within:llama", Target::AtLeast(4)},
      {"T4", "stats of GPT-2's gradients", "stats:gpt2", Target::AtLeast(15)},
  };
}

// A clip reads its bytes twice, and writes them once.
absl::StatusOr<double> FloorOfClip(const Settings& settings, const std::string& bytes_text) {
  int64_t bytes = 0;
  if (!absl::SimpleAtoi(bytes_text, &bytes)) return absl::InternalError("Python gave no size");
  BLASD_ASSIGN_OR_RETURN(Harness harness, Harness::Create(settings));
  BLASD_RETURN_IF_ERROR(harness.Use(DType::kF32));
  BLASD_ASSIGN_OR_RETURN(const ByteTimes byte_times, harness.bare_device().MeasureByteTimes());
  return byte_times.Floor(2 * bytes, bytes);
}

}  // namespace

void RunTrainingRows(const Settings& settings, Report& report) {
  std::vector<TrainingRow> rows = TrainingRows();
  std::erase_if(rows, [&](const TrainingRow& row) { return !report.Wants({row.id, row.title}); });
  if (rows.empty()) return;
  std::vector<std::string> arguments = {settings.gpu ? "--device=cuda" : "--device=cpu",
                                        absl::StrCat("--shrink=", kGiB / settings.operand_bytes())};
  if (settings.Wants("torch")) arguments.emplace_back("--torch");
  for (const TrainingRow& row : rows) arguments.emplace_back(row.name);
  const ScriptOutput times = ScriptOutput::Of(settings, "training_times.py", arguments);

  for (const TrainingRow& row : rows) {
    const std::string name = row.name;
    const absl::StatusOr<double> seconds = times.Seconds(name + "/blasd");
    if (absl::IsUnavailable(seconds.status())) {
      report.Note(absl::StrCat(row.id, ", ", row.title), "left out, for want of PyTorch");
      continue;
    }
    report.Add({row.id, row.title}, [&]() -> absl::StatusOr<Figure> {
      Figure figure{.peers = {{"PyTorch", times.Seconds(name + "/torch")}}};
      BLASD_ASSIGN_OR_RETURN(figure.value, seconds);
      if (!row.target.is_minimum) {
        BLASD_ASSIGN_OR_RETURN(figure.floor, FloorOfClip(settings, times.Text(name + "/bytes")));
      }
      if (settings.gpu && figure.ratio()) figure.target = row.target;
      return figure;
    });
  }
}

}  // namespace blasd::bench
