#include "cli/stream/program.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "cli/stream/resident.h"
#include "cli/stream/tile.h"

namespace blasd::stream {
namespace {

using engine::kNoBatch;
using engine::Node;
using engine::ValidBatch;
using engine::ValidPiece;

// These bound a job's memory, and keep it within the daemon's limit once loads are added to it.
constexpr size_t kMaxBatches = 4;
constexpr size_t kMaxSweepNodes = 128;

bool Contains(const std::vector<int>& batches, int batch) {
  return std::ranges::count(batches, batch) > 0;
}

std::vector<bool> FindLiveNodes(const engine::Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const engine::GraphOutput& output : graph.outputs) live[output.node] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    if (IsWrite(graph.nodes[i].op)) live[i] = true;
    for (const engine::Argument& argument : graph.nodes[i].arguments) {
      if (live[i] && argument.is_node) live[argument.index] = true;
    }
  }
  return live;
}

class Sweeper {
 public:
  Sweeper(engine::ValidJob job, const Operands& operands, int64_t tile_bytes)
      : program_{.graph = std::move(job.graph),
                 .scalars = std::move(job.inputs.scalars),
                 .tile_bytes = tile_bytes} {
    program_.data_batches = static_cast<int>(program_.graph.batches.size());
    program_.values.resize(program_.graph.nodes.size());
    for (const BufferId id : job.inputs.buffers) program_.views.push_back(operands.view(id));
  }

  Program Run() && {
    const std::vector<bool> live = FindLiveNodes(program_.graph);
    for (uint32_t i = 0; i < live.size(); ++i) {
      if (live[i]) Add(i);
    }
    for (const engine::GraphOutput& output : program_.graph.outputs) Keep(output.node);
    return std::move(program_);
  }

 private:
  void Add(uint32_t index) {
    Node& node = program_.graph.nodes[index];
    bool reduces_fresh_value = false;
    if (node.op == Op::kLoad) node.x = ItemsOf(node.x);
    if (IsReduction(node.op) && node.x == kNoBatch) {
      reduces_fresh_value = std::ranges::any_of(
          node.arguments, [this](const engine::Argument& value) { return IsFresh(value.index); });
      node.x = VectorOf(node.arguments.front().index);
      if (IsPaired(node.op)) node.y = VectorOf(node.arguments.back().index);
      node.arguments.clear();
    }
    if (program_.sweeps.empty() || reduces_fresh_value || !CanJoin(program_.sweeps.back(), node)) {
      program_.sweeps.push_back(Begin(node));
    }
    for (const engine::Argument& argument : node.arguments) {
      if (argument.is_node && !IsFresh(argument.index)) Keep(argument.index);
    }
    Sweep& sweep = program_.sweeps.back();
    sweep.nodes.push_back(index);
    for (const int batch : {node.x, node.y}) {
      if (batch != kNoBatch && !Contains(sweep.batches, batch)) sweep.batches.push_back(batch);
    }
    if (IsWrite(node.op) && !Contains(sweep.written, WrittenBy(node))) {
      sweep.written.push_back(WrittenBy(node));
    }
  }

  // Whether the latest sweep computes the node.
  bool IsFresh(uint32_t node) const {
    return std::ranges::binary_search(program_.sweeps.back().nodes, node);
  }

  const std::shared_ptr<Array>& Keep(uint32_t node) {
    const engine::ValueShape& shape = program_.graph.nodes[node].shape;
    if (program_.values[node] == nullptr) {
      program_.values[node] = std::make_shared<Array>(
          Array{IsComplex(shape.type) ? DType::kC128 : DType::kF64, shape.count});
    }
    return program_.values[node];
  }

  int VectorOf(uint32_t node) {
    const std::shared_ptr<Array>& value = Keep(node);
    program_.views.push_back({value});
    const auto buffer = static_cast<uint32_t>(program_.views.size() - 1);
    return AddBatch({{.buffer = buffer, .type = value->type, .n = value->length}});
  }

  int ItemsOf(int vector) {
    ValidPiece grid = program_.graph.batches[vector].front();
    if (grid.n == 0) return AddBatch({});
    grid.count = std::exchange(grid.n, 1);
    grid.stride = std::exchange(grid.inc, 1);
    return AddBatch({grid});
  }

  int AddBatch(ValidBatch grids) {
    program_.graph.batches.push_back(std::move(grids));
    return static_cast<int>(program_.graph.batches.size() - 1);
  }

  Sweep Begin(const Node& node) const {
    Sweep sweep{.items = node.shape.count, .is_resident = IsResident(node)};
    if (node.x == kNoBatch || sweep.is_resident) return sweep;
    sweep.cuts_items =
        std::ranges::any_of(program_.graph.batches[node.x], [&](const ValidPiece& grid) {
          return FirstTile(program_.views[grid.buffer], grid, program_.tile_bytes).positions <
                 grid.n;
        });
    return sweep;
  }

  bool CanJoin(const Sweep& sweep, const Node& node) const {
    if (node.shape.count != sweep.items || sweep.nodes.size() == kMaxSweepNodes) return false;
    if (node.x == kNoBatch) return !sweep.cuts_items;
    if (sweep.batches.empty() || IsResident(node) != sweep.is_resident) return false;
    if (!HaveOneForm(sweep.batches.front(), node.x)) return false;
    // Such a write may need the reduction's result, and would hide the elements that it saw.
    const auto reduces = [this](uint32_t i) { return !IsWrite(program_.graph.nodes[i].op); };
    if (sweep.cuts_items && IsWrite(node.op) && std::ranges::any_of(sweep.nodes, reduces)) {
      return false;
    }
    size_t batches = sweep.batches.size();
    for (const int batch : {node.x, node.y}) {
      if (batch == kNoBatch) continue;
      batches += Contains(sweep.batches, batch) ? 0 : 1;
      for (const int other : sweep.batches) {
        // Each batch has a tile of its own, which would not see what is written through another.
        const bool writes = batch == WrittenBy(node) || Contains(sweep.written, other);
        if (other != batch && writes && ShareAnArray(batch, other)) return false;
      }
    }
    return batches <= kMaxBatches;
  }

  bool IsResident(const Node& node) const {
    const auto stays = [this](const ValidPiece& grid) {
      const Array& array = *program_.views[grid.buffer].array;
      return Resident::BufferOf(array.now) != nullptr && array.target == nullptr;
    };
    return std::ranges::all_of(std::array{node.x, node.y}, [&](int batch) {
      return batch == kNoBatch || std::ranges::all_of(program_.graph.batches[batch], stays);
    });
  }

  bool HaveOneForm(int a, int b) const {
    const auto form = [](const ValidPiece& grid) {
      return std::tuple(grid.n, grid.count, grid.type);
    };
    return std::ranges::equal(program_.graph.batches[a], program_.graph.batches[b], {}, form, form);
  }

  bool ShareAnArray(int a, int b) const {
    std::set<std::shared_ptr<Array>> arrays;
    for (const ValidPiece& grid : program_.graph.batches[a]) {
      arrays.insert(program_.views[grid.buffer].array);
    }
    return std::ranges::any_of(program_.graph.batches[b], [&](const ValidPiece& grid) {
      return arrays.contains(program_.views[grid.buffer].array);
    });
  }

  Program program_;
};

}  // namespace

Program MakeProgram(engine::ValidJob job, const Operands& operands, int64_t tile_bytes) {
  return Sweeper(std::move(job), operands, tile_bytes).Run();
}

int WrittenBy(const Node& node) {
  if (!IsWrite(node.op)) return kNoBatch;
  return IsPaired(node.op) ? node.y : node.x;
}

}  // namespace blasd::stream
