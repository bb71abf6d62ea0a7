// The shortest way from the caller's own memory to the kernels. It needs the library blasd::local.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/local.h"

namespace blasd {

// An array whose address each run gives.
struct Parameter {
  DType type = DType::kF32;
  int64_t length = 0;
};

// Whether each run asks the GPU if the addresses are its own, which takes 0.25 us for each (H100).
enum class Addresses : bool { kChecked, kTrusted };

// A graph that is planned once for the shapes of its arrays, and then runs on any addresses. A run
// makes no buffer and joins no queue: it is done on the calling thread or, on a GPU, on that
// thread's stream (see StreamScope). So it is not ordered against any client's jobs. Copies share
// the plan, and keep the engine alive. Thread-safe. One for the CPU still works after `fork`.
class DirectGraph {
 public:
  // In `graph`, the buffer with id i + 1 stands for parameters[i]. Outputs that have no destination
  // may take kMaxReplyBytes together.
  static absl::StatusOr<DirectGraph> Make(GraphSpec graph, std::vector<Parameter> parameters,
                                          CheckMode check, const LocalOptions& options = {},
                                          Addresses addresses = Addresses::kChecked);

  // Blocks until the run is done. `addresses` has one for each parameter, as Client::View takes
  // them, and arrays that overlap are treated as views are. `scalars` sets named constants.
  //
  // An InterruptScope ends a long run on the CPU part-way, with some of its writes done. On a GPU
  // it ends only the wait.
  Outcome Run(std::span<void* const> addresses, const std::vector<Constant>& scalars = {}) const;

  // Returns once the run is on the stream, and so tells nothing of its checks or its reply. The
  // memory may then be used, or freed, in that stream's order. On the CPU it is Run.
  //
  // If the stream is being captured, the run goes into that HIP or CUDA graph, with these addresses
  // and scalars. The graph holds all else that it needs, and keeps the engine alive.
  absl::Status Enqueue(std::span<void* const> addresses,
                       const std::vector<Constant>& scalars = {}) const;

 private:
  class Impl;
  explicit DirectGraph(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace blasd
