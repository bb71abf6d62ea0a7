#include "engine/direct/direct_plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <numeric>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "blasd/error.h"
#include "blasd/limits.h"
#include "engine/jobs/join_views.h"

namespace blasd::engine {
namespace {

// One array has at most eight alignments.
constexpr size_t kMaxSkewedVariants = 16;
// A loop that outruns the GPU waits for it once its queued runs hold this much scratch.
constexpr int64_t kMaxQueuedScratch = int64_t{256} << 20;

std::span<std::byte> BytesAt(void* address, const BufferShape& shape) {
  return {static_cast<std::byte*>(address), static_cast<size_t>(shape.length * SizeOf(shape.type))};
}

struct AddressRange {
  uintptr_t begin;
  uintptr_t end;
  bool written;
};
using AddressRanges = absl::InlinedVector<AddressRange, 8>;

// A long list gets a radix sort, on the bytes in which its addresses differ. They come in no order,
// so comparing them would spend most of its time on mispredicted branches.
void SortByBegin(AddressRanges& ranges) {
  if (ranges.size() < 64) {
    std::ranges::sort(ranges, {}, &AddressRange::begin);
    return;
  }
  uintptr_t differing = 0;
  for (const AddressRange& range : ranges) differing |= range.begin ^ ranges.front().begin;
  AddressRanges sorted(ranges.size());
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    differing &= ~(uintptr_t{0xff} << shift);
    std::array<uint32_t, 256> starts = {};
    for (const AddressRange& range : ranges) ++starts[range.begin >> shift & 0xff];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    AddressRange* const to = sorted.data();
    for (const AddressRange& range : ranges) to[starts[range.begin >> shift & 0xff]++] = range;
    ranges.swap(sorted);
  }
}

bool WritesAnOverlap(const Graph& graph, const Plan& plan, std::span<std::byte* const> addresses) {
  AddressRanges ranges;
  ranges.reserve(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    const std::span bytes = BytesAt(addresses[i], graph.buffers[i]);
    if (bytes.empty()) continue;
    const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
    ranges.push_back({begin, begin + bytes.size(), plan.first_write[i].has_value()});
  }
  if (std::ranges::none_of(ranges, &AddressRange::written)) return false;
  SortByBegin(ranges);
  uintptr_t end = 0;
  uintptr_t written_end = 0;
  for (const AddressRange& range : ranges) {
    if (range.begin < (range.written ? end : written_end)) return true;
    end = std::max(end, range.end);
    if (range.written) written_end = end;
  }
  return false;
}

// What a run needs on the device until it ends.
struct RunMemory {
  RunMemory(std::shared_ptr<const void> image, Allocation scratch, std::atomic<int64_t>& total)
      : image(std::move(image)), scratch(std::move(scratch)), total(total) {
    total += bytes();
  }
  RunMemory(const RunMemory&) = delete;
  RunMemory& operator=(const RunMemory&) = delete;
  ~RunMemory() { total -= bytes(); }

  int64_t bytes() const { return scratch.get_deleter().charge.get_deleter().amount; }

  const std::shared_ptr<const void> image;
  const Allocation scratch;
  std::atomic<int64_t>& total;
};

// What a captured run needs for as long as its graph lives.
struct CapturedMemory {
  std::shared_ptr<const void> owner;  // First, so that the pool outlives the rest.
  std::shared_ptr<const void> image;
  Allocation scratch;
};

}  // namespace

DirectRunner::Keep DirectPlan::Bound::TakeMemory(DirectDevice& device) {
  if (scratch == nullptr && variant->resident_image == nullptr) return nullptr;
  return std::make_shared<RunMemory>(variant, std::move(scratch), device.queued_scratch);
}

DirectPlan::DirectPlan(GraphSpec spec, std::vector<BufferShape> parameters, CheckMode check,
                       bool checks_memory)
    : spec_(std::move(spec)),
      parameters_(std::move(parameters)),
      check_(check),
      checks_memory_(checks_memory) {}

absl::StatusOr<std::unique_ptr<const DirectPlan>> DirectPlan::Make(
    DirectDevice& device, GraphSpec spec, std::vector<BufferShape> parameters, CheckMode check,
    bool checks_memory) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    const absl::Status status = CheckShape(parameters[i]);
    if (!status.ok()) return Within(absl::StrCat("parameters[", i, "]"), status);
  }
  std::unique_ptr<DirectPlan> plan(
      new DirectPlan(std::move(spec), std::move(parameters), check, checks_memory));
  BLASD_ASSIGN_OR_RETURN(plan->aligned_, plan->PlanFor(device, ""));
  return plan;
}

Outcome DirectPlan::RunAndWait(DirectDevice& device, std::span<void* const> addresses,
                               const std::vector<Constant>& scalars) const {
  absl::StatusOr<Bound> bound = Bind(device, addresses, scalars);
  if (!bound.ok()) return {.status = bound.status()};
  const absl::StatusOr<RunResult> result =
      device.runner.RunAndWait(bound->run, current_caller_stream, bound->TakeMemory(device));
  if (!result.ok()) return {.status = result.status()};
  const auto& [graph, inputs] = bound->variant->valid;
  Outcome outcome =
      ReadOutcome(graph, bound->variant->plan, inputs.buffers, result->checks, result->reply);
  outcome.stats.plan_cache_hit = true;
  outcome.stats.device_seconds = result->device_seconds;
  return outcome;
}

absl::Status DirectPlan::RunAndForget(DirectDevice& device, std::span<void* const> addresses,
                                      const std::vector<Constant>& scalars,
                                      DirectRunner::Keep owner) const {
  BLASD_ASSIGN_OR_RETURN(const bool is_captured, device.runner.IsCaptured(current_caller_stream));
  if (!is_captured && device.queued_scratch > kMaxQueuedScratch) {
    BLASD_RETURN_IF_ERROR(device.runner.AwaitDevice());
  }
  BLASD_ASSIGN_OR_RETURN(Bound bound, Bind(device, addresses, scalars));
  if (!is_captured) {
    return device.runner.RunAndForget(bound.run, current_caller_stream, bound.TakeMemory(device));
  }
  return device.runner.Capture(bound.run, current_caller_stream,
                               std::make_shared<CapturedMemory>(CapturedMemory{
                                   std::move(owner), bound.variant, std::move(bound.scratch)}));
}

absl::StatusOr<DirectPlan::VariantPtr> DirectPlan::MakeVariant(DirectDevice& device,
                                                               ValidJob valid) {
  auto variant = std::make_shared<Variant>();
  variant->plan = MakePlan(valid.graph);
  variant->valid = std::move(valid);
  if (!variant->plan.overflow_buffers.empty()) {
    return FailAt(Error::kInvalidSize, "outputs", " take more than ", kMaxReplyBytes,
                  " bytes; give the large ones a destination");
  }
  const std::vector<std::byte>& image = variant->plan.program.image;
  if (device.is_gpu && std::ssize(image) > kernels::kMaxSmallImageBytes) {
    BLASD_ASSIGN_OR_RETURN(variant->resident_image, device.store.CopyToDevice(image));
  }
  return variant;
}

absl::StatusOr<DirectPlan::VariantPtr> DirectPlan::PlanFor(DirectDevice& device,
                                                           const std::string& skews) const {
  const auto lookup = [&](BufferId id) -> absl::StatusOr<BufferShape> {
    if (id == 0 || id > parameters_.size()) {
      return Fail(Error::kInvalidPointer, "there is no parameter ", id, "; they count from 1 to ",
                  parameters_.size());
    }
    BufferShape shape = parameters_[id - 1];
    if (!skews.empty()) shape.skew = skews[id - 1];
    return shape;
  };
  BLASD_ASSIGN_OR_RETURN(ValidJob valid, Validate(spec_, check_, lookup));
  return MakeVariant(device, std::move(valid));
}

absl::StatusOr<DirectPlan::VariantPtr> DirectPlan::FindVariant(DirectDevice& device,
                                                               const std::string& skews) const {
  if (skews.empty()) return aligned_;
  const absl::MutexLock lock(&mutex_);
  if (const auto found = skewed_.find(skews); found != skewed_.end()) return found->second;
  BLASD_ASSIGN_OR_RETURN(VariantPtr variant, PlanFor(device, skews));
  if (skewed_.size() == kMaxSkewedVariants) skewed_.clear();
  return skewed_[skews] = std::move(variant);
}

absl::Status DirectPlan::JoinOverlaps(DirectDevice& device, Bound& bound) const {
  const VariantPtr apart = bound.variant;
  const auto& [graph, inputs] = apart->valid;
  std::vector<std::byte*>& addresses = bound.run.buffers;
  if (addresses.size() < 2 || !WritesAnOverlap(graph, apart->plan, addresses)) {
    return absl::OkStatus();
  }
  std::vector<std::shared_ptr<DeviceBuffer>> views;
  views.reserve(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    views.push_back(std::make_shared<DeviceBuffer>(
        graph.buffers[i].type,
        std::make_shared<View>(View{BytesAt(addresses[i], graph.buffers[i])}),
        /*read_only=*/false, device.is_gpu));
  }
  BLASD_ASSIGN_OR_RETURN(
      std::optional<JoinedJob> joined,
      JoinViews({spec_, check_, apart->plan, inputs.buffers, inputs.buffers, views}));
  if (!joined) return absl::OkStatus();
  addresses.clear();
  for (const auto& buffer : joined->buffers) addresses.push_back(buffer->address());
  BLASD_ASSIGN_OR_RETURN(
      bound.variant,
      MakeVariant(device, {std::move(joined->graph), {std::move(joined->ids), inputs.scalars}}));
  return absl::OkStatus();
}

absl::StatusOr<DirectPlan::Bound> DirectPlan::Bind(DirectDevice& device,
                                                   std::span<void* const> addresses,
                                                   const std::vector<Constant>& scalars) const {
  if (addresses.size() != parameters_.size()) {
    return Fail(Error::kInvalidValue, "the graph has ", parameters_.size(), " parameters, but got ",
                addresses.size(), " addresses");
  }
  std::string skews;
  for (size_t i = 0; i < addresses.size(); ++i) {
    const std::span bytes = BytesAt(addresses[i], parameters_[i]);
    absl::Status status = CheckAlignment(parameters_[i].type, bytes);
    // On the CPU the check would be a system call, which takes longer than a small run.
    if (status.ok() && device.is_gpu && checks_memory_) status = device.runner.CheckMemory(bytes);
    if (!status.ok()) return Within(absl::StrCat("addresses[", i, "]"), status);
    if (!device.is_gpu || SkewOf(bytes.data()) == 0) continue;
    skews.resize(addresses.size());
    skews[i] = static_cast<char>(SkewOf(bytes.data()));
  }

  Bound bound;
  BLASD_ASSIGN_OR_RETURN(bound.variant, FindVariant(device, skews));
  bound.run.buffers.reserve(addresses.size());
  for (const BufferId id : bound.variant->valid.inputs.buffers) {
    bound.run.buffers.push_back(static_cast<std::byte*>(addresses[id - 1]));
  }
  BLASD_RETURN_IF_ERROR(JoinOverlaps(device, bound));

  const auto& [valid, plan, resident_image] = *bound.variant;
  BLASD_ASSIGN_OR_RETURN(const std::vector<Constant> constants, RebindScalars(valid, scalars));
  bound.run.scalars = ToNumbers(constants);
  bound.run.program = &plan.program;
  bound.run.resident_image = resident_image.get();
  if (plan.scratch_bytes == 0) return bound;
  BLASD_ASSIGN_OR_RETURN(bound.scratch, device.store.Allocate(plan.scratch_bytes));
  bound.run.scratch = bound.scratch.get();
  return bound;
}

}  // namespace blasd::engine
