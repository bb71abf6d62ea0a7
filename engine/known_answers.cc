#include "engine/known_answers.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "blasd/error.h"

namespace blasd::engine {
namespace {

// Long enough that many GPU threads must combine their parts.
constexpr int64_t kRowLength = 1000;
constexpr int64_t kRows = 2;

// Each row is zero but for a 3 at its start and a -4 at a peak, so every answer is exact.
struct Trial {
  double alpha;
  std::array<int64_t, kRows> peaks;  // 1-based.
  bool large = false;                // The GPU back end launches small and large jobs differently.
};

constexpr std::array kTrials = {Trial{.alpha = 2, .peaks = {70, 1000}},
                                Trial{.alpha = 0.5, .peaks = {515, 2}},
                                Trial{.alpha = 4, .peaks = {3, 999}, .large = true}};

absl::Status UploadRows(Engine& engine, BufferStore& store, BufferId buffer, const Trial& trial) {
  std::vector<float> rows(kRows * kRowLength);
  for (int64_t row = 0; row < kRows; ++row) {
    rows[row * kRowLength] = 3;
    rows[row * kRowLength + trial.peaks[row] - 1] = -4;
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(rows));
  HostPieces chunk(&bytes, 1);
  return engine.transfers().Upload(
      store, {.buffer = buffer}, [&] { return std::exchange(chunk, {}); }, [] { return false; });
}

absl::Status RunTrial(Engine& engine, const Owner& owner, BufferId buffer, const Trial& trial) {
  BLASD_RETURN_IF_ERROR(UploadRows(engine, owner.account().buffers(), buffer, trial));
  const Batch x = {{.buffer = buffer, .n = kRowLength, .count = kRows}};
  GraphSpec graph{.nodes = {{.op = Op::kScal, .x = x, .operands = {Constant{.value = trial.alpha}}},
                            {.op = Op::kNrm2, .x = x},
                            {.op = Op::kIamax, .x = x}},
                  .outputs = {{.name = "norms", .node = 1}, {.name = "peaks", .node = 2}}};
  if (trial.large) {
    const int64_t count = kernels::kMaxSmallReplyBytes / sizeof(int64_t);
    graph.nodes.push_back(
        {.op = Op::kIamax, .x = {{.buffer = buffer, .n = 1, .stride = 0, .count = count}}});
    graph.outputs.push_back({.name = "padding", .node = 3});
  }
  BLASD_ASSIGN_OR_RETURN(const auto job,
                         engine.Submit(owner, {.source = WholeGraph{graph, CheckMode::kReport}}));
  job->done.WaitForNotification();

  BLASD_ASSIGN_OR_RETURN(const std::vector<double> norms, job->outcome.Reals("norms"));
  BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> peaks, job->outcome.Integers("peaks"));
  const std::vector<double> right_norms(kRows, 5 * trial.alpha);
  if (norms == right_norms && std::ranges::equal(peaks, trial.peaks)) return absl::OkStatus();
  return DeviceFault(absl::StrCat(
      "nrm2 gave ", absl::StrJoin(norms, ", "), " for ", absl::StrJoin(right_norms, ", "),
      ", and iamax ", absl::StrJoin(peaks, ", "), " for ", absl::StrJoin(trial.peaks, ", ")));
}

}  // namespace

KnownAnswers::KnownAnswers(Backend& backend)
    : device_(backend.info().name),
      engine_(backend, {.memory_limit = int64_t{4} << 20}),
      owner_(engine_.OpenAccount()) {}

absl::Status KnownAnswers::Check() {
  BufferStore& store = owner_.account().buffers();
  // All are kept until the end, so that each trial's buffer has another address.
  std::vector<BufferId> buffers;
  const absl::Status status = [&] {
    for (const Trial& trial : kTrials) {
      BLASD_ASSIGN_OR_RETURN(
          auto buffer, store.Create({DType::kF32, kRows * kRowLength}, Content::kToBeUploaded));
      BLASD_ASSIGN_OR_RETURN(const BufferId id, store.Publish(std::move(buffer)));
      buffers.push_back(id);
      BLASD_RETURN_IF_ERROR(RunTrial(engine_, owner_, id, trial));
    }
    return absl::OkStatus();
  }();
  for (const BufferId id : buffers) store.Withdraw(id);
  return WithContext(device_ + " failed the known-answer check", status);
}

}  // namespace blasd::engine
