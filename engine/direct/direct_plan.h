// A graph that runs on bare addresses, with no buffers and no place in the scheduler.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "blasd/outcome.h"
#include "engine/backend/direct_runner.h"
#include "engine/buffers/buffer_store.h"
#include "engine/graph/validate.h"
#include "engine/plan/plan.h"

namespace blasd::engine {

// Where direct runs go. It must outlive them.
struct DirectDevice {
  DirectRunner& runner;
  BufferStore& store;  // For scratch.
  const bool is_gpu;
  std::atomic<int64_t> queued_scratch = 0;  // Bytes, in runs that nobody waits for.
};

// Thread-safe. On a GPU it holds device memory, so it must not outlive the device that it ran on.
// On the CPU it holds nothing of the device's, and takes no lock.
class DirectPlan {
 public:
  // In `spec`, the buffer with id i + 1 stands for parameters[i]. With `checks_memory`, each run
  // asks a GPU whether the addresses are its own.
  static absl::StatusOr<std::unique_ptr<const DirectPlan>> Make(DirectDevice& device,
                                                                GraphSpec spec,
                                                                std::vector<BufferShape> parameters,
                                                                CheckMode check,
                                                                bool checks_memory);

  // These use the thread's current_caller_stream. Only the first waits for a GPU.
  Outcome RunAndWait(DirectDevice& device, std::span<void* const> addresses,
                     const std::vector<Constant>& scalars) const;
  // If the stream is being captured, the graph holds `owner`, which must keep the device alive.
  absl::Status RunAndForget(DirectDevice& device, std::span<void* const> addresses,
                            const std::vector<Constant>& scalars, DirectRunner::Keep owner) const;

 private:
  // The plan for one alignment of the parameters, or for one way in which they overlap.
  struct Variant {
    ValidJob valid;
    Plan plan;
    Allocation resident_image;
  };
  using VariantPtr = std::shared_ptr<const Variant>;

  struct Bound {
    VariantPtr variant;
    Run run;
    Allocation scratch;

    // What must stay on the device until the run ends. It counts in the device's queued scratch.
    DirectRunner::Keep TakeMemory(DirectDevice& device);
  };

  DirectPlan(GraphSpec spec, std::vector<BufferShape> parameters, CheckMode check,
             bool checks_memory);

  static absl::StatusOr<VariantPtr> MakeVariant(DirectDevice& device, ValidJob valid);
  // `skews` has a byte for each parameter, or is empty if they are all zero.
  absl::StatusOr<VariantPtr> PlanFor(DirectDevice& device, const std::string& skews) const;
  absl::StatusOr<VariantPtr> FindVariant(DirectDevice& device, const std::string& skews) const
      ABSL_LOCKS_EXCLUDED(mutex_);
  // Gives `bound` another variant and other addresses, if it writes parameters that overlap.
  absl::Status JoinOverlaps(DirectDevice& device, Bound& bound) const;
  absl::StatusOr<Bound> Bind(DirectDevice& device, std::span<void* const> addresses,
                             const std::vector<Constant>& scalars) const;

  const GraphSpec spec_;
  const std::vector<BufferShape> parameters_;
  const CheckMode check_;
  const bool checks_memory_;
  VariantPtr aligned_;

  mutable absl::Mutex mutex_;
  mutable absl::flat_hash_map<std::string, VariantPtr> skewed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace blasd::engine
