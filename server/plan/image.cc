#include "server/plan/image.h"

#include <algorithm>

namespace blasd::server {

using kernels::KernelKind;
using kernels::Segment;

ImageBuilder::ImageBuilder(const TaskList& list, const Places& places, int64_t partials_offset)
    : list_(list), places_(places), partials_offset_(partials_offset) {}

template <typename T>
int64_t ImageBuilder::Append(std::span<const T> entries) {
  static_assert(sizeof(T) % sizeof(int64_t) == 0, "The next table must stay aligned.");
  const auto offset = static_cast<int64_t>(tables_.size());
  const std::span bytes = std::as_bytes(entries);
  tables_.insert(tables_.end(), bytes.begin(), bytes.end());
  return offset;
}

Segment ImageBuilder::Locate(const Pass& pass, size_t grid_index) const {
  Segment segment;
  for (int operand = 0; operand < 2 && pass.sources[operand] != kNone; ++operand) {
    const Source& source = list_.sources[pass.sources[operand]];
    const Grid& grid = source.grids[grid_index];
    const int64_t size = SizeOf(grid.type);
    segment.slots[operand] = kernels::kFirstBufferSlot + grid.buffer;
    segment.strands[operand] = {grid.start * size, grid.inc * size, grid.stride * size};
    if (source.value != kNone) {
      segment.slots[operand] = kernels::kScratchSlot;
      // A value with no items has no place.
      segment.strands[operand].offset =
          places_.values[source.value].value_or(kernels::Ref{}).offset;
    }
  }
  return segment;
}

std::vector<ImageBuilder::SegmentTable> ImageBuilder::MakeTables(const Pass& pass) {
  const Grids empty_items = {{.type = DType::kF64, .count = pass.items}};
  const Grids& grids =
      pass.sources[0] == kNone ? empty_items : list_.sources[pass.sources[0]].grids;
  Tiling tiling{.threads = pass.threads, .paired = pass.paired(), .on_chip = pass.on_chip};
  for (const Grid& grid : grids) tiling.bytes += grid.n * grid.count * SizeOf(grid.type);

  std::map<DType, std::pair<std::vector<Segment>, UnitCounts>> by_type;
  int64_t items = 0;
  int64_t elements = 0;
  for (size_t i = 0; i < grids.size(); ++i) {
    const Grid& grid = grids[i];
    auto& [segments, counts] = by_type[grid.type];
    Segment& segment = segments.emplace_back(Locate(pass, i));
    segment.n = grid.n;
    segment.count = grid.count;
    segment.first_item = std::exchange(items, items + grid.count);
    segment.first_element = std::exchange(elements, elements + grid.n * grid.count);
    ChooseGeometry(grid, tiling, segment, counts);
  }

  std::vector<SegmentTable> tables;
  for (const auto& [type, entry] : by_type) {
    const auto& [segments, counts] = entry;
    tables.push_back(
        {type, Append(std::span(segments)), static_cast<int32_t>(segments.size()), counts});
  }
  return tables;
}

int ImageBuilder::AddPass(const Pass& pass, const Words& words, const StepList& steps,
                          int idle_tally) {
  const auto [entry, is_new] = made_.try_emplace({pass.sources, pass.items, pass.on_chip});
  if (is_new) entry->second = MakeTables(pass);

  kernels::Sweep sweep{.steps_offset = Append(std::span(steps.steps)),
                       .partials_offset = partials_offset_,
                       .steps = static_cast<int32_t>(steps.steps.size()),
                       .tile_steps = steps.tile_steps,
                       .partial_words = words.partial_words,
                       .stage = pass.stage.value_or(0),
                       .idle_tally = idle_tally,
                       .loads = {steps.loads[0], steps.loads[1]},
                       .on_chip = pass.on_chip};
  const size_t launches_before = launches_.size();
  for (const SegmentTable& table : entry->second) {
    const auto add_launch = [&](KernelKind kind, int64_t units) {
      sweep.segments_offset = table.offset;
      sweep.segments = table.segments;
      sweep.units = units;
      sweeps_.push_back(sweep);
      launches_.push_back({kind, table.type, BlocksFor(units), static_cast<uint32_t>(pass.threads),
                           static_cast<uint32_t>(words.bytes)});
    };
    add_launch(pass.paired() ? KernelKind::kPairedSweep : KernelKind::kSweep, table.counts.units);
    if (table.counts.partials > 0 && sweep.steps > sweep.tile_steps) {
      add_launch(KernelKind::kFinish, table.counts.finish_units);
    }
    partial_bytes_ = std::max(partial_bytes_, int64_t{table.counts.partials} * words.partial_words *
                                                  int64_t{sizeof(uint64_t)});
  }
  return static_cast<int>(launches_.size() - launches_before);
}

void ImageBuilder::Finish(kernels::Program& program) && {
  const std::span header = std::as_bytes(std::span(sweeps_));
  for (kernels::Sweep& sweep : sweeps_) {
    sweep.steps_offset += std::ssize(header);
    sweep.segments_offset += std::ssize(header);
  }
  tables_.insert(tables_.begin(), header.begin(), header.end());
  program.image = std::move(tables_);
  program.launches = std::move(launches_);
}

}  // namespace blasd::server
