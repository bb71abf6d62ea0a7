// Takes a tenant's job through validation and planning, up to where it can be queued.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/explanation.h"
#include "server/engine/job.h"
#include "server/engine/tenant.h"
#include "server/telemetry/call_log.h"

namespace blasd::engine {

struct Admitted {
  std::shared_ptr<const PlannedGraph> planned;
  bool plan_reused = false;
  std::shared_ptr<const Operands> operands;
  std::vector<Constant> scalars;
};

// Thread-safe, and safe on any input. All that it makes is charged to the tenant.
class Admission {
 public:
  Admission(server::CallLog& log, int64_t max_work) : log_(log), max_work_(max_work) {}

  absl::StatusOr<Admitted> Admit(Tenant& tenant, const Lease& lease, const JobSource& source) const;
  absl::StatusOr<std::shared_ptr<const Prepared>> Prepare(Tenant& tenant,
                                                          const WholeGraph& graph) const;
  absl::StatusOr<Explanation> Explain(Tenant& tenant, const WholeGraph& graph) const;

 private:
  using Buffers = std::vector<std::shared_ptr<DeviceBuffer>>;

  absl::StatusOr<Admitted> AdmitWhole(Tenant& tenant, const WholeGraph& graph) const;
  absl::StatusOr<Admitted> AdmitRun(Tenant& tenant, const Prepared& prepared,
                                    const Bindings& bindings) const;
  // Fills `held` to match Inputs::buffers.
  absl::StatusOr<ValidJob> Check(Tenant& tenant, const WholeGraph& graph, Buffers& held) const;
  // Sets the plan alone.
  absl::StatusOr<Admitted> PlanFor(Tenant& tenant, Graph graph) const;
  void LogCalls(Tenant& tenant, const GraphSpec& spec) const;

  server::CallLog& log_;
  const int64_t max_work_;
};

}  // namespace blasd::engine
