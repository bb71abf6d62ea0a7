// Validation and planning take a job's buffers to share no memory. Views can share it, so those
// that do are joined into one buffer, and the job is validated again.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/buffers/buffer_store.h"
#include "engine/graph/validate.h"
#include "engine/plan/plan.h"

namespace blasd::engine {

// A job that is valid if its buffers share no memory. The spans are in the order of its graph's.
struct UnjoinedJob {
  const GraphSpec& spec;
  CheckMode check;
  const Plan& plan;
  std::span<const BufferId> ids_in_spec;
  std::span<const BufferId> ids;  // Others than those, where a prepared graph's are swapped.
  std::span<const std::shared_ptr<DeviceBuffer>> buffers;
};

struct JoinedJob {
  Graph graph;  // It takes the same scalars as before.
  // Joined views go by the id of one of them that is written.
  std::vector<BufferId> ids;
  std::vector<std::shared_ptr<DeviceBuffer>> buffers;
};

// Empty if the job writes no view that overlaps another of its buffers. It is refused if it would
// be on one buffer, or if such views differ in type or overlap by part of an element.
absl::StatusOr<std::optional<JoinedJob>> JoinViews(const UnjoinedJob& job);

}  // namespace blasd::engine
