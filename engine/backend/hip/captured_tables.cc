#include "engine/backend/hip/captured_tables.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "blasd/error.h"

namespace blasd::engine::hip {
namespace {

using SharedFlag = std::shared_ptr<std::atomic<bool>>;

// Sets the flag once the graph that is being captured has gone, with its instances and their work.
absl::Status SetAfterGraph([[maybe_unused]] hipStream_t stream,
                           [[maybe_unused]] const SharedFlag& flag) {
#if BLASD_HAS_USER_OBJECTS
  hipStreamCaptureStatus capture = hipStreamCaptureStatusNone;
  hipGraph_t graph = nullptr;
  BLASD_RETURN_IF_ERROR(
      Check(hipStreamGetCaptureInfo_v2(stream, &capture, nullptr, &graph), "looking at a stream"));
  const auto set = [](void* held) {
    const std::unique_ptr<SharedFlag> owner(static_cast<SharedFlag*>(held));
    **owner = true;
  };
  auto held = std::make_unique<SharedFlag>(flag);
  hipUserObject_t object = nullptr;
  BLASD_RETURN_IF_ERROR(
      Check(hipUserObjectCreate(&object, held.get(), set, 1, hipUserObjectNoDestructorSync),
            "adding to a graph"));
  static_cast<void>(held.release());
  const hipError_t error = hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove);
  if (error != hipSuccess) static_cast<void>(hipUserObjectRelease(object, 1));
  return Check(error, "adding to a graph");
#else
  return absl::OkStatus();  // Nothing tells of the graph's end, so its table stays for ever.
#endif
}

}  // namespace

absl::StatusOr<Table> CapturedTables::Take(int64_t bytes, hipStream_t stream,
                                           DirectRunner::Keep keep) {
  Reclaim();
  bytes = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(bytes)));
  const std::lock_guard lock(mutex_);
  auto entry = std::ranges::find_if(entries_, [&](const Entry& each) {
    return each.graph_is_gone == nullptr && each.bytes == bytes;
  });
  if (entry == entries_.end()) {
    BLASD_ASSIGN_OR_RETURN(TableMemory memory, TableMemory::Create(bytes));
    entry = entries_.insert(entry, {.memory = std::move(memory), .bytes = bytes});
  }
  auto flag = std::make_shared<std::atomic<bool>>(false);
  BLASD_RETURN_IF_ERROR(SetAfterGraph(stream, flag));
  entry->graph_is_gone = std::move(flag);
  entry->keep = std::move(keep);
  return Table(entry->memory, /*offset=*/0, bytes);
}

void CapturedTables::Reclaim() {
  std::vector<DirectRunner::Keep> unused;  // Before the lock, so that they are dropped after it.
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (entry.graph_is_gone == nullptr || !*entry.graph_is_gone) continue;
    entry.graph_is_gone = nullptr;
    unused.push_back(std::move(entry.keep));
  }
}

}  // namespace blasd::engine::hip
