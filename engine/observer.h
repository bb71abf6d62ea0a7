// How an engine tells its host program what happens, for logs and metrics.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "blasd/graph_spec.h"
#include "blasd/outcome.h"

namespace blasd::engine {

// Calls come on any thread, several at once, with none of the engine's locks held. Each delays the
// job that it is about. This base class ignores them all.
class Observer {
 public:
  // Empty for a buffer that cannot be used.
  using TypeLookup = absl::FunctionRef<std::optional<DType>(BufferId)>;

  virtual ~Observer() = default;

  // Whether to call OnGraph, which makes each prepared graph keep a copy of its request. The answer
  // must not change.
  virtual bool wants_graphs() const { return false; }
  // A job's graph, before validation. A prepared graph comes with that run's bindings in place.
  virtual void OnGraph(const GraphSpec& /*graph*/, TypeLookup /*type_of*/) {}

  // An accepted job has ended, `latency` after it was submitted. A repeat of it is not reported.
  virtual void OnJobEnd(const Outcome& /*outcome*/, absl::Duration /*latency*/) {}

  // Called once, at the first device fault. All work fails from then on.
  virtual void OnDeviceFault(const absl::Status& /*fault*/) {}
};

}  // namespace blasd::engine
