#include "server/backend/hip/launcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "kernels/hip/kernels.h"

namespace blasd::server::hip {
namespace {

// ROCm can drop nodes from graphs that are built on several threads at once.
ABSL_CONST_INIT absl::Mutex build_mutex(absl::kConstInit);

// Calls `use` with the parameters of each launch in turn.
template <typename Use>
absl::Status ForEachKernel(const Launcher::Launches& launches, kernels::RunTable* table,
                           int processors, Use use) {
  for (int index = 0; index < std::ssize(launches); ++index) {
    const kernels::Launch& launch = launches[index];
    // AMD's limit, kept on NVIDIA too so that it cannot be broken unseen.
    if (uint64_t{launch.blocks} * kernels::kBlockThreads > UINT32_MAX) {
      return Fail(Error::kInternalError, "a grid of ", launch.blocks, " blocks is too large");
    }
    std::array<void*, 2> arguments = {&table, &index};
    // By name, since the vendors order the fields differently.
    hipKernelNodeParams kernel{};
    kernel.func = reinterpret_cast<void*>(kernels::KernelFor(launch));
    kernel.blockDim = dim3(kernels::kBlockThreads);
    kernel.sharedMemBytes = kernels::SharedBytesFor(launch);
    kernel.kernelParams = arguments.data();
    // Blocks draw their own work, so those that had to wait for room would only delay the end.
    int resident = 0;
    BLASD_RETURN_IF_ERROR(
        Check(hipOccupancyMaxActiveBlocksPerMultiprocessor(
                  &resident, kernel.func, kernels::kBlockThreads, kernel.sharedMemBytes),
              "sizing a grid"));
    kernel.gridDim = dim3(std::min<uint32_t>(launch.blocks, std::max(resident, 1) * processors));
    BLASD_RETURN_IF_ERROR(use(kernel));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OwnedGraphExec> Launcher::Build(const Launches& launches) const {
  const absl::MutexLock lock(&build_mutex);
  hipGraph_t graph = nullptr;
  BLASD_RETURN_IF_ERROR(Check(hipGraphCreate(&graph, 0), "creating a graph"));
  const OwnedGraph owner(graph);
  hipGraphNode_t last = nullptr;
  BLASD_RETURN_IF_ERROR(
      ForEachKernel(launches, table_, options_.processors, [&](const hipKernelNodeParams& kernel) {
        hipGraphNode_t previous = last;
        const bool first = previous == nullptr;
        return Check(hipGraphAddKernelNode(&last, graph, first ? nullptr : &previous, first ? 0 : 1,
                                           &kernel),
                     "adding a kernel to a graph");
      }));
  hipGraphExec_t instance = nullptr;
  BLASD_RETURN_IF_ERROR(
      Check(hipGraphInstantiateWithFlags(&instance, graph, 0), "instantiating a graph"));
  return OwnedGraphExec(instance);
}

absl::StatusOr<Launcher::Prepared> Launcher::Prepare(const Launches& launches) {
  if (options_.plain || launches.empty() || launches.size() > kMaxGraphNodes) return Prepared{};
  auto entry = graphs_.find(launches);
  const bool cache_hit = entry != graphs_.end();
  if (!cache_hit) {
    if (graphs_.size() == kMaxCachedGraphs) {
      graphs_.erase(
          std::ranges::min_element(graphs_, {}, [](const auto& e) { return e.second.last_use; }));
    }
    BLASD_ASSIGN_OR_RETURN(OwnedGraphExec graph, Build(launches));
    entry = graphs_.emplace(launches, Entry{std::move(graph)}).first;
  }
  entry->second.last_use = ++uses_;
  return Prepared{entry->second.graph.get(), cache_hit};
}

absl::Status Launcher::Launch(const Launches& launches, const Prepared& prepared,
                              hipStream_t stream) const {
  if (prepared.graph != nullptr) {
    return Check(hipGraphLaunch(prepared.graph, stream), "launching a graph");
  }
  return ForEachKernel(
      launches, table_, options_.processors, [&](const hipKernelNodeParams& kernel) {
        return Check(hipLaunchKernel(kernel.func, kernel.gridDim, kernel.blockDim,
                                     kernel.kernelParams, kernel.sharedMemBytes, stream),
                     "launching a kernel");
      });
}

}  // namespace blasd::server::hip
