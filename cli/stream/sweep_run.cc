#include "cli/stream/sweep_run.h"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "cli/stream/partials.h"
#include "cli/stream/tile_job.h"

namespace blasd::stream {
namespace {

using engine::ValidPiece;

// The most that a job holds for one item of one node: a c128.
constexpr int64_t kValueBytes = 16;

// The lengths and counts that all of the sweep's batches have. Arithmetic has items of no elements.
engine::ValidBatch FormOf(const Program& program, const Sweep& sweep) {
  if (!sweep.batches.empty()) return program.graph.batches[sweep.batches.front()];
  return {{.count = sweep.items}};
}

double WorkOf(int64_t items, int64_t positions) {
  return static_cast<double>(items) * static_cast<double>(std::max<int64_t>(positions, 1));
}

class SweepRun {
 public:
  SweepRun(const Client& client, const Program& program, const Sweep& sweep, Report* report,
           const std::function<absl::Status(double)>& did)
      : client_(client), program_(program), sweep_(sweep), report_(report), did_(did) {}

  absl::Status Run() {
    TilePlace place;
    for (const ValidPiece& grid : FormOf(program_, sweep_)) {
      const Tile most = LargestTile(grid);
      for (int64_t item = 0; item < grid.count; item += most.items) {
        place.tile = {.first_item = item, .items = std::min(most.items, grid.count - item)};
        BLASD_RETURN_IF_ERROR(most.positions == grid.n ? RunWhole(place, grid.n)
                                                       : RunCut(place, grid.n, most.positions));
      }
      ++place.grid;
      place.items_before += grid.count;
    }
    return absl::OkStatus();
  }

 private:
  Tile LargestTile(const ValidPiece& grid) const {
    Tile tile = sweep_.is_resident
                    ? Tile{.items = grid.count, .positions = grid.n}
                    : FirstTile(program_.views[grid.buffer], grid, program_.tile_bytes);
    const int64_t item_bytes = kValueBytes * std::ssize(sweep_.nodes);
    tile.items = std::min(tile.items, program_.tile_bytes / item_bytes);
    return tile;
  }

  absl::Status RunWhole(TilePlace place, int64_t n) {
    place.tile.positions = n;
    BLASD_ASSIGN_OR_RETURN(const auto results, RunJob(place));
    for (const auto& [node, tile] : results) BLASD_RETURN_IF_ERROR(Keep(node, place, tile.numbers));
    return absl::OkStatus();
  }

  absl::Status RunCut(TilePlace place, int64_t n, int64_t most) {
    std::map<uint32_t, Partials> partials;
    for (int64_t position = 0; position < n; position += most) {
      place.tile.first_position = position;
      place.tile.positions = std::min(most, n - position);
      BLASD_ASSIGN_OR_RETURN(const auto results, RunJob(place));
      for (const auto& [index, tile] : results) {
        const engine::Node& node = program_.graph.nodes[index];
        const ValidPiece& grid = program_.graph.batches[node.x][place.grid];
        Partials& partial = partials.try_emplace(index, node.op, grid.type).first->second;
        BLASD_RETURN_IF_ERROR(partial.Add({position, place.tile.positions, tile.numbers,
                                           tile.magnitudes, ElementsOf(node.x, grid, place.tile)}));
      }
    }
    for (const auto& [node, partial] : partials) {
      BLASD_RETURN_IF_ERROR(Keep(node, place, partial.Results()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::map<uint32_t, TileJob::Results>> RunJob(const TilePlace& place) {
    BLASD_ASSIGN_OR_RETURN(auto results, TileJob(client_, program_, sweep_, place).Run(report_));
    BLASD_RETURN_IF_ERROR(did_(WorkOf(place.tile.items, place.tile.positions)));
    return results;
  }

  // As the tile's job left them, which in a sweep that cuts is also as its reductions saw them.
  Partials::Elements ElementsOf(int batch, const ValidPiece& grid, const Tile& tile) const {
    const View& view = program_.views[grid.buffer];
    const bool has_left = view.array->target && std::ranges::count(sweep_.written, batch) > 0;
    formats::Store& store = has_left ? *view.array->target : *view.array->now;
    return [&store, &view, &grid, tile](int64_t item, int64_t first, int64_t count) {
      return ReadWide(store, view, grid,
                      {tile.first_item + item, 1, tile.first_position + first, count});
    };
  }

  absl::Status Keep(uint32_t node, const TilePlace& place, const std::vector<double>& numbers) {
    const Array& value = *program_.values[node];
    return value.now->Write((place.items_before + place.tile.first_item) * SizeOf(value.type),
                            std::as_bytes(std::span(numbers)));
  }

  const Client& client_;
  const Program& program_;
  const Sweep& sweep_;
  Report* report_;
  const std::function<absl::Status(double)>& did_;
};

}  // namespace

double WorkOf(const Program& program, const Sweep& sweep) {
  double work = 0;
  for (const ValidPiece& grid : FormOf(program, sweep)) work += WorkOf(grid.count, grid.n);
  return work;
}

absl::Status RunSweep(const Client& client, const Program& program, const Sweep& sweep,
                      Report* report, const std::function<absl::Status(double)>& did) {
  return SweepRun(client, program, sweep, report, did).Run();
}

}  // namespace blasd::stream
