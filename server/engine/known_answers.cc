#include "server/engine/known_answers.h"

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

// Long enough that many lanes must combine their parts.
constexpr int64_t kRowLength = 1000;
constexpr int64_t kRows = 2;

// Each row is zero but for a 3 at its start and a -4 at a peak, so every answer is exact.
struct Trial {
  double alpha;
  std::array<int64_t, kRows> peaks;  // 1-based.
  bool large = false;                // A GPU starts and ends a small job in a way of its own.
};

constexpr std::array kTrials = {Trial{.alpha = 2, .peaks = {70, 1000}},
                                Trial{.alpha = 0.5, .peaks = {515, 2}},
                                Trial{.alpha = 4, .peaks = {3, 999}, .large = true}};

absl::StatusOr<BufferId> UploadRows(Engine& engine, Tenant& tenant, Lease& lease,
                                    const Trial& trial) {
  std::vector<float> rows(kRows * kRowLength);
  for (int64_t row = 0; row < kRows; ++row) {
    rows[row * kRowLength] = 3;
    rows[row * kRowLength + trial.peaks[row] - 1] = -4;
  }
  BLASD_ASSIGN_OR_RETURN(const auto buffer, tenant.buffers().Create({DType::kF32, std::ssize(rows)},
                                                                    Content::kAwaited));
  BLASD_ASSIGN_OR_RETURN(const BufferId id, lease.Adopt(buffer));
  const std::span<const std::byte> bytes = std::as_bytes(std::span(rows));
  HostPieces chunk(&bytes, 1);
  BLASD_RETURN_IF_ERROR(engine.transfers().Upload(
      tenant.buffers(), {.buffer = id}, [&] { return std::exchange(chunk, {}); },
      [] { return false; }));
  return id;
}

absl::Status RunTrial(Engine& engine, Tenant& tenant, Lease& lease, const Trial& trial) {
  BLASD_ASSIGN_OR_RETURN(const BufferId buffer, UploadRows(engine, tenant, lease, trial));
  const Batch x = {{.buffer = buffer, .n = kRowLength, .count = kRows}};
  GraphSpec graph{.nodes = {{.op = Op::kScal, .x = x, .operands = {Constant{.value = trial.alpha}}},
                            {.op = Op::kNrm2, .x = x},
                            {.op = Op::kIamax, .x = x}},
                  .outputs = {{.name = "norms", .node = 1}, {.name = "peaks", .node = 2}}};
  if (trial.large) {
    const int64_t count = kernels::kMaxSmallReplyBytes / sizeof(int64_t);
    graph.nodes.push_back(
        {.op = Op::kIamax, .x = {{.buffer = buffer, .n = 1, .stride = 0, .count = count}}});
    graph.outputs.push_back({.name = "ballast", .node = 3});
  }
  BLASD_ASSIGN_OR_RETURN(
      const auto job,
      engine.Submit(tenant, lease, {.source = WholeGraph{graph, CheckMode::kReport}}));
  job->done.WaitForNotification();

  BLASD_ASSIGN_OR_RETURN(const std::vector<double> norms, job->outcome.Reals("norms"));
  BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> peaks, job->outcome.Integers("peaks"));
  const std::vector<double> right_norms(kRows, 5 * trial.alpha);
  if (norms == right_norms && std::ranges::equal(peaks, trial.peaks)) return absl::OkStatus();
  return Fail(Error::kInternalError, "nrm2 gave ", absl::StrJoin(norms, ", "), " for ",
              absl::StrJoin(right_norms, ", "), ", and iamax ", absl::StrJoin(peaks, ", "), " for ",
              absl::StrJoin(trial.peaks, ", "));
}

}  // namespace

KnownAnswers::KnownAnswers(Backend& backend)
    : device_(backend.info().name),
      engine_(backend, silent_, {.memory_limit = int64_t{4} << 20, .keeps_time = false}) {}

absl::Status KnownAnswers::Check() {
  Tenant& tenant = engine_.tenant("");
  BLASD_ASSIGN_OR_RETURN(const std::shared_ptr<Lease> lease, tenant.CreateLease());
  absl::Status status;
  for (const Trial& trial : kTrials) {
    if (status.ok()) status = RunTrial(engine_, tenant, *lease, trial);
  }
  status.Update(tenant.CloseLease(lease->id()));
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(status.message(), " (", device_, " failed the known-answer check)")};
}

}  // namespace blasd::engine
