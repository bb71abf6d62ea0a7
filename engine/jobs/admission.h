// Takes a job through validation and planning, up to where it can be queued.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/explanation.h"
#include "engine/account/owner.h"
#include "engine/jobs/job.h"
#include "engine/observer.h"

namespace blasd::engine {

struct Admitted {
  std::shared_ptr<const PlannedGraph> planned;
  bool plan_reused = false;
  std::shared_ptr<const Operands> operands;
  std::vector<Constant> scalars;
};

// Thread-safe, and safe on any input. All that it makes is charged to the account.
class Admission {
 public:
  Admission(Observer& observer, CheckMode default_check)
      : observer_(observer), default_check_(default_check) {}

  absl::StatusOr<Admitted> Admit(const Owner& owner, const JobSource& source) const;
  absl::StatusOr<std::shared_ptr<const Prepared>> Prepare(Account& account,
                                                          const WholeGraph& graph) const;
  absl::StatusOr<Explanation> Explain(Account& account, const WholeGraph& graph) const;

 private:
  using Buffers = std::vector<std::shared_ptr<DeviceBuffer>>;

  absl::StatusOr<Admitted> AdmitWhole(Account& account, const WholeGraph& graph) const;
  absl::StatusOr<Admitted> AdmitRun(Account& account, const Prepared& prepared,
                                    const Bindings& bindings) const;
  // Gives `admitted` another plan and other operands, if it writes views that overlap.
  absl::StatusOr<Admitted> WithViewsJoined(Account& account, const GraphSpec& spec,
                                           std::span<const BufferId> ids_in_spec,
                                           Admitted admitted) const;
  // Fills `held` to match Inputs::buffers.
  absl::StatusOr<ValidJob> Check(Account& account, const WholeGraph& graph, Buffers& held) const;
  // Sets only `planned` and `plan_reused`.
  absl::StatusOr<Admitted> PlanFor(Account& account, Graph graph) const;
  void ReportGraph(Account& account, const GraphSpec& spec) const;

  Observer& observer_;
  const CheckMode default_check_;
};

}  // namespace blasd::engine
