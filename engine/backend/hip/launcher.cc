#include "engine/backend/hip/launcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "kernels/hip/kernels.h"

namespace blasd::engine::hip {
namespace {

// ROCm can drop nodes from graphs that are built on several threads at once.
ABSL_CONST_INIT absl::Mutex build_mutex(absl::kConstInit);

// Room on the card that a large launch leaves, so that a small one need not wait for its end.
constexpr int kSpareBlocks = 2;

// Blocks take their work from a shared counter, so a grid needs no more of them than fit on the
// card at once.
absl::StatusOr<uint32_t> GridFor(const kernels::Launch& launch, int processors) {
  // AMD's limit, kept on NVIDIA too so that it cannot be broken unseen.
  if (uint64_t{launch.blocks} * kernels::kBlockThreads > UINT32_MAX) {
    return Fail(Error::kInternalError, "a grid of ", launch.blocks, " blocks is too large");
  }
  int resident = 0;
  BLASD_RETURN_IF_ERROR(Check(hipOccupancyMaxActiveBlocksPerMultiprocessor(
                                  &resident, reinterpret_cast<void*>(kernels::KernelFor(launch)),
                                  kernels::kBlockThreads, kernels::SharedBytesFor(launch)),
                              "sizing a grid"));
  return std::min<uint32_t>(launch.blocks, std::max(resident * processors - kSpareBlocks, 1));
}

}  // namespace

Launcher::Launcher(OwnedStream stream, LaunchOptions options, kernels::GpuTable* table,
                   OuterNodes outer)
    : options_(options), table_(table), outer_(outer), stream_(std::move(stream)) {}

absl::Status Launcher::ForEachNode(
    const Shape& shape, absl::FunctionRef<absl::Status(const hipKernelNodeParams&)> launch,
    absl::FunctionRef<absl::Status(hipEvent_t)> record) const {
  const auto describe = [&](kernels::Kernel function, kernels::GpuTable* table, int index = 0,
                            uint32_t blocks = 1, uint32_t shared_bytes = 0) {
    std::array<void*, 2> arguments = {&table, &index};
    // By name, since the vendors order the fields differently.
    hipKernelNodeParams kernel{};
    kernel.func = reinterpret_cast<void*>(function);
    kernel.gridDim = dim3(blocks, shape.rows);
    kernel.blockDim = dim3(kernels::kBlockThreads);
    kernel.sharedMemBytes = shared_bytes;
    kernel.kernelParams = arguments.data();
    return launch(kernel);
  };
  const auto* events = std::get_if<TimingEvents>(&outer_);
  BLASD_RETURN_IF_ERROR(
      events != nullptr ? record(events->started)
                        : describe(kernels::CopyInKernel(), std::get<CopyKernels>(outer_).on_host));
  for (int index = 0; index < std::ssize(shape.launches); ++index) {
    const kernels::Launch& kernel_launch = shape.launches[index];
    BLASD_ASSIGN_OR_RETURN(const uint32_t blocks, GridFor(kernel_launch, options_.processors));
    BLASD_RETURN_IF_ERROR(describe(kernels::KernelFor(kernel_launch), table_, index, blocks,
                                   kernels::SharedBytesFor(kernel_launch)));
  }
  return events != nullptr ? record(events->ended) : describe(kernels::CopyOutKernel(), table_);
}

absl::StatusOr<OwnedGraphExec> Launcher::Build(const Shape& shape) const {
  const absl::MutexLock lock(&build_mutex);
  hipGraph_t graph = nullptr;
  BLASD_RETURN_IF_ERROR(Check(hipGraphCreate(&graph, 0), "creating a graph"));
  const OwnedGraph owner(graph);
  hipGraphNode_t last = nullptr;
  const auto append = [&](auto add_node, auto content) {
    hipGraphNode_t previous = last;
    const bool first = previous == nullptr;
    return Check(add_node(&last, graph, first ? nullptr : &previous, first ? 0 : 1, content),
                 "adding to a graph");
  };
  BLASD_RETURN_IF_ERROR(ForEachNode(
      shape,
      [&](const hipKernelNodeParams& kernel) { return append(hipGraphAddKernelNode, &kernel); },
      [&](hipEvent_t event) { return append(hipGraphAddEventRecordNode, event); }));
  hipGraphExec_t instance = nullptr;
  BLASD_RETURN_IF_ERROR(
      Check(hipGraphInstantiateWithFlags(&instance, graph, 0), "instantiating a graph"));
  return OwnedGraphExec(instance);
}

absl::StatusOr<Launcher::Prepared> Launcher::Prepare(const Shape& shape) {
  if (options_.plain || shape.launches.empty() || shape.launches.size() > kMaxGraphNodes) {
    return Prepared{};
  }
  auto entry = graphs_.find(shape);
  const bool cache_hit = entry != graphs_.end();
  if (!cache_hit) {
    if (graphs_.size() == kMaxCachedGraphs) {
      BLASD_RETURN_IF_ERROR(Check(hipStreamSynchronize(stream()), "ending a job"));
      graphs_.erase(
          std::ranges::min_element(graphs_, {}, [](const auto& e) { return e.second.last_use; }));
    }
    BLASD_ASSIGN_OR_RETURN(OwnedGraphExec graph, Build(shape));
    entry = graphs_.emplace(shape, Entry{std::move(graph)}).first;
  }
  entry->second.last_use = ++uses_;
  return Prepared{entry->second.graph.get(), cache_hit};
}

absl::Status Launcher::Launch(const Shape& shape, const Prepared& prepared) const {
  if (prepared.graph != nullptr) {
    return Check(hipGraphLaunch(prepared.graph, stream()), "launching a graph");
  }
  return ForEachNode(
      shape,
      [&](const hipKernelNodeParams& kernel) {
        return Check(hipLaunchKernel(kernel.func, kernel.gridDim, kernel.blockDim,
                                     kernel.kernelParams, kernel.sharedMemBytes, stream()),
                     "launching a kernel");
      },
      [&](hipEvent_t event) {
        return Check(hipEventRecord(event, stream()), "recording an event");
      });
}

}  // namespace blasd::engine::hip
