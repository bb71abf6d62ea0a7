#include "blasd/direct_graph.h"

#include <utility>

#include "blasd/error.h"
#include "client_cpp/local/devices.h"
#include "client_cpp/local/float_mode.h"
#include "engine/direct/direct_plan.h"

namespace blasd {

class DirectGraph::Impl {
 public:
  Impl(std::shared_ptr<local::SharedEngine> shared, std::unique_ptr<const engine::DirectPlan> plan)
      : shared_(std::move(shared)), plan_(std::move(plan)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // A forked child must not give back the parent's GPU memory.
  ~Impl() {
    if (shared_->inherited() && is_on_gpu()) static_cast<void>(plan_.release());
  }

  bool is_on_gpu() const { return shared_->direct().is_gpu; }
  const engine::DirectPlan& plan() const { return *plan_; }

  absl::StatusOr<engine::DirectDevice*> Device() const {
    if (!shared_->inherited()) return &shared_->direct();
    if (is_on_gpu()) {
      return absl::FailedPreconditionError("a forked process cannot use its parent's GPU");
    }
    thread_local std::shared_ptr<local::SharedEngine> own;
    if (own == nullptr || own->inherited()) {
      BLASD_ASSIGN_OR_RETURN(own, local::EngineFor("cpu"));
    }
    return &own->direct();
  }

 private:
  const std::shared_ptr<local::SharedEngine> shared_;  // First, so that it outlives the plan.
  std::unique_ptr<const engine::DirectPlan> plan_;
};

absl::StatusOr<DirectGraph> DirectGraph::Make(GraphSpec graph, std::vector<Parameter> parameters,
                                              CheckMode check, const LocalOptions& options,
                                              Addresses addresses) {
  BLASD_ASSIGN_OR_RETURN(auto shared, local::EngineFor(options.device));
  std::vector<engine::BufferShape> shapes;
  shapes.reserve(parameters.size());
  for (const auto& [type, length] : parameters) shapes.push_back({type, length});
  const local::DefaultFloatMode mode;
  BLASD_ASSIGN_OR_RETURN(
      auto plan, engine::DirectPlan::Make(shared->direct(), std::move(graph), std::move(shapes),
                                          check, addresses == Addresses::kChecked));
  return DirectGraph(std::make_shared<const Impl>(std::move(shared), std::move(plan)));
}

Outcome DirectGraph::Run(std::span<void* const> addresses,
                         const std::vector<Constant>& scalars) const {
  const absl::StatusOr<engine::DirectDevice*> device = impl_->Device();
  if (!device.ok()) return {.status = device.status()};
  const local::DefaultFloatMode mode;
  return impl_->plan().RunAndWait(**device, addresses, scalars);
}

absl::Status DirectGraph::Enqueue(std::span<void* const> addresses,
                                  const std::vector<Constant>& scalars) const {
  if (!impl_->is_on_gpu()) return Run(addresses, scalars).status;
  BLASD_ASSIGN_OR_RETURN(engine::DirectDevice* const device, impl_->Device());
  return impl_->plan().RunAndForget(*device, addresses, scalars, impl_);
}

}  // namespace blasd
