#include "engine/plan/image.h"

#include <algorithm>

namespace blasd::engine {

using kernels::Finish;
using kernels::KernelKind;
using kernels::Segment;

namespace {

constexpr int kWordBytes = kernels::kMaxWordBytes / kernels::kMaxWords;  // Over a whole block.

// The words that the second operand of a pass that only reads takes as a query, or 0 if it cannot
// be one. It has to be a single vector, repeated, that is only multiplied with aligned items
// and checked.
int QueryWords(const TaskList& list, const Pass& pass, const Words& words, const StepList& steps) {
  if (!pass.paired() || list.sources[pass.sources[1]].grids.size() != 1) return 0;
  const Grid& grid = list.sources[pass.sources[1]].grids.front();
  if (grid.count == 1 || grid.stride != 0 || !kernels::CanBeQuery(grid.type)) return 0;
  if (steps.tile_steps > 1 && steps.steps[1].reductions != kernels::kCheckBit) return 0;
  if (HeadOf(list.sources[pass.sources[0]].grids.front()) != 0) return 0;
  const int64_t padded =
      kernels::QueryRuns(grid.type, grid.n) * kernels::kVectorBytes / SizeOf(grid.type);
  const int64_t needed = (padded + kernels::kBlockThreads - 1) / kernels::kBlockThreads;
  return words.count + needed <= kernels::kMaxWords ? static_cast<int>(needed) : 0;
}

KernelKind KindOf(const Pass& pass, const Tiling& tiling) {
  if (pass.paired()) return tiling.has_query ? KernelKind::kRead : KernelKind::kPaired;
  if (pass.tiles_on_chip > 1) return KernelKind::kWide;
  if (tiling.short_items) return KernelKind::kShort;
  return tiling.writes ? KernelKind::kWrite : KernelKind::kRead;
}

}  // namespace

ImageBuilder::ImageBuilder(const TaskList& list, const Places& places, int64_t partials_offset)
    : list_(list), places_(places), partials_offset_(partials_offset) {}

template <typename T>
int64_t ImageBuilder::Append(std::span<const T> entries) {
  static_assert(sizeof(T) % sizeof(int64_t) == 0, "The next table must stay aligned.");
  const auto offset = static_cast<int64_t>(tables_.size());
  const std::span bytes = std::as_bytes(entries);
  // A long table is followed by a few short ones and the sweeps, which must not move it.
  if (bytes.size() > tables_.capacity()) tables_.reserve(offset + bytes.size() + bytes.size() / 16);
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

// A table can be long, and a pass that reads a list often has the same as one that writes it.
int64_t ImageBuilder::Store(const std::vector<Segment>& segments) {
  for (const auto& [key, tables] : made_) {
    for (const SegmentTable& table : tables) {
      const auto* stored = reinterpret_cast<const Segment*>(tables_.data() + table.offset);
      if (std::ranges::equal(std::span(stored, table.segments), segments)) return table.offset;
    }
  }
  return Append(std::span(segments));
}

std::vector<ImageBuilder::SegmentTable> ImageBuilder::MakeTables(const Pass& pass,
                                                                 const Grids& grids,
                                                                 const Tiling& tiling) {
  std::map<DType, Layout> layouts;
  if (!grids.empty()) layouts[grids.front().type].segments.reserve(grids.size());
  int64_t items = 0;
  int64_t elements = 0;
  for (size_t i = 0; i < grids.size(); ++i) {
    const Grid& grid = grids[i];
    Segment segment = Locate(pass, i);
    segment.n = grid.n;
    segment.count = grid.count;
    segment.first_item = std::exchange(items, items + grid.count);
    segment.first_element = std::exchange(elements, elements + grid.n * grid.count);
    AddSegment(grid, tiling, segment, layouts[grid.type]);
  }

  std::vector<SegmentTable> tables;
  tables.reserve(layouts.size());
  for (const auto& [type, layout] : layouts) {
    tables.push_back({type, Store(layout.segments), static_cast<int32_t>(layout.segments.size()),
                      layout.totals});
  }
  return tables;
}

int ImageBuilder::AddPass(const Pass& pass, const Words& words, const StepList& steps,
                          int idle_tally) {
  const bool writes = steps.stores[0] || steps.stores[1];
  const Grids empty_items = {{.type = DType::kF64, .count = pass.items}};
  const Grids& grids =
      pass.sources[0] == kNone ? empty_items : list_.sources[pass.sources[0]].grids;
  const int query_words = writes ? 0 : QueryWords(list_, pass, words, steps);
  Tiling tiling{.writes = writes,
                .short_items = !writes && !pass.paired() && AreShort(grids),
                .has_query = query_words > 0,
                .tiles_on_chip = pass.tiles_on_chip};
  for (const Grid& grid : grids) tiling.bytes += grid.n * grid.count * SizeOf(grid.type);
  const auto [entry, is_new] =
      made_.try_emplace({pass.sources, pass.items, pass.tiles_on_chip, writes, tiling.has_query});
  if (is_new) entry->second = MakeTables(pass, grids, tiling);

  kernels::Sweep sweep{.steps_offset = Append(std::span(steps.steps)),
                       .partials_offset = partials_offset_,
                       .steps = static_cast<int32_t>(steps.steps.size()),
                       .tile_steps = steps.tile_steps,
                       .merges = steps.merges,
                       .partial_words = words.partial_words,
                       .stage = pass.stage.value_or(0),
                       .idle_tally = idle_tally,
                       .query_word = query_words > 0 ? words.count : kernels::kNoQuery,
                       .paired = pass.paired(),
                       .loads = {steps.loads[0], steps.loads[1]},
                       .on_chip = pass.on_chip()};
  const size_t launches_before = launches_.size();
  const KernelKind kind = KindOf(pass, tiling);
  const auto shared_bytes = static_cast<uint32_t>((words.count + query_words) * kWordBytes);
  for (const SegmentTable& table : entry->second) {
    const Totals& totals = table.totals;
    const auto add_launch = [&](Finish finish, int64_t units) {
      sweep.segments_offset = table.offset;
      sweep.segments = table.segments;
      sweep.finish = finish;
      sweep.units = units;
      sweep.units_per_ticket = UnitsPerTicket(units, tiling);
      sweeps_.push_back(sweep);
      launches_.push_back({kind, table.type, BlocksFor(units), shared_bytes});
    };
    const int finish_units = sweep.steps > sweep.tile_steps ? totals.finish_units : 0;
    add_launch(finish_units == 1 ? Finish::kAfterwards : Finish::kNotHere, totals.units);
    // The same kernel, whose code is then still in the caches.
    if (finish_units > 1) add_launch(Finish::kOnly, finish_units);
    partial_bytes_ = std::max(
        partial_bytes_, int64_t{totals.partials} * words.partial_words * int64_t{sizeof(uint64_t)});
  }
  return static_cast<int>(launches_.size() - launches_before);
}

void ImageBuilder::Pack(kernels::Program& program) && {
  const std::span header = std::as_bytes(std::span(sweeps_));
  for (kernels::Sweep& sweep : sweeps_) {
    sweep.steps_offset += std::ssize(header);
    sweep.segments_offset += std::ssize(header);
  }
  tables_.insert(tables_.begin(), header.begin(), header.end());
  program.image = std::move(tables_);
  program.launches = std::move(launches_);
  int64_t units = 0;
  for (const kernels::Sweep& sweep : sweeps_) units += sweep.units;
  program.small = units <= kernels::kMaxSmallUnits &&
                  std::ssize(program.image) <= kernels::kMaxSmallImageBytes &&
                  program.reply_bytes <= kernels::kMaxSmallReplyBytes;
}

}  // namespace blasd::engine
