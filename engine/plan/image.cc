#include "engine/plan/image.h"

#include <algorithm>

#include "engine/plan/block_tile_geometry.h"
#include "engine/plan/choose_kernel.h"
#include "kernels/partial.h"

namespace blasd::engine {

using kernels::Finish;
using kernels::KernelKind;
using kernels::TiledPiece;

namespace {

// Of one operand of a small program: a tile for each thread of its units.
constexpr int64_t kMaxSmallBytes =
    kernels::kMaxSmallUnits * kernels::kBlockThreads * kernels::kLaneTileBytes;

// It is rounded up, so that new sizes seldom need a new HIP graph.
uint32_t SharedBytesOf(KernelKind kind, const PassShape& shape, int steps, const Totals& totals) {
  constexpr int kMultiple = 1 << 10;
  if (kind != KernelKind::kBlockTile)
    return (shape.words + shape.query_words) * kernels::kWordBytes;
  return DivideUp(steps * kernels::kBoundStepBytes + totals.unit_bytes, kMultiple) * kMultiple;
}

}  // namespace

ImageBuilder::ImageBuilder(const TaskList& list, const Places& places, int64_t states_offset)
    : list_(list), places_(places), states_offset_(states_offset) {}

template <typename T>
int64_t ImageBuilder::Append(std::span<const T> entries) {
  static_assert(sizeof(T) % sizeof(int64_t) == 0, "The next table must stay aligned.");
  const auto offset = static_cast<int64_t>(tables_.size());
  const std::span bytes = std::as_bytes(entries);
  // Leaves room after a long table, so that the few short ones that follow do not copy it.
  if (bytes.size() > tables_.capacity()) tables_.reserve(offset + bytes.size() + bytes.size() / 16);
  tables_.insert(tables_.end(), bytes.begin(), bytes.end());
  return offset;
}

TiledPiece ImageBuilder::Locate(const Pass& pass, size_t piece_index) const {
  TiledPiece tiled;
  for (int operand = 0; operand < 2 && pass.sources[operand] != kNone; ++operand) {
    const Source& source = list_.sources[pass.sources[operand]];
    const ValidPiece& piece = source.pieces[piece_index];
    tiled.slots[operand] = kernels::kFirstBufferSlot + piece.buffer;
    SetOperand(operand, piece, tiled);
    if (source.value != kNone) {
      tiled.slots[operand] = kernels::kScratchSlot;
      // A value with no items has no place.
      const auto& places = source.holds_partials() ? places_.partials : places_.values;
      tiled.strides[operand].offset = places[source.value].value_or(kernels::Ref{}).offset;
    }
  }
  return tiled;
}

// A table can be long, and a pass that reads a list often has the same as one that writes it.
int64_t ImageBuilder::Store(const std::vector<TiledPiece>& pieces) {
  for (const auto& [key, tables] : made_) {
    for (const PieceTable& table : tables) {
      const auto* stored = reinterpret_cast<const TiledPiece*>(tables_.data() + table.offset);
      if (std::ranges::equal(std::span(stored, table.pieces), pieces)) return table.offset;
    }
  }
  return Append(std::span(pieces));
}

std::vector<ImageBuilder::PieceTable> ImageBuilder::MakeTables(const Pass& pass,
                                                               const ValidBatch& pieces,
                                                               const PassShape& shape) {
  std::map<DType, Layout> layouts;
  if (!pieces.empty()) layouts[pieces.front().type].pieces.reserve(pieces.size());
  int64_t items = 0;
  int64_t elements = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const ValidPiece& piece = pieces[i];
    TiledPiece tiled = Locate(pass, i);
    tiled.n = piece.n;
    tiled.count = piece.count;
    tiled.first_item = piece.continues ? 0 : std::exchange(items, items + piece.count);
    tiled.first_element = std::exchange(elements, elements + piece.n * piece.count);
    if (shape.kind == KernelKind::kBlockTile) {
      AddBlockTiledPiece(piece.type, shape, ChooseBlockTiles(piece.type, shape, tiled).value(),
                         layouts[piece.type]);
    } else {
      AddTiledPiece(piece, shape, tiled, layouts[piece.type]);
    }
  }

  if (IsJoinedList(pieces)) JoinSpans(layouts[pieces.front().type]);

  std::vector<PieceTable> tables;
  tables.reserve(layouts.size());
  for (const auto& [type, layout] : layouts) {
    tables.push_back(
        {type, Store(layout.pieces), static_cast<int32_t>(layout.pieces.size()), layout.totals});
  }
  return tables;
}

int ImageBuilder::AddPass(const Pass& pass, const Words& words, const StepList& steps,
                          int idle_check) {
  const ValidBatch empty_items = {{.type = DType::kF64, .count = pass.items}};
  const ValidBatch& pieces =
      pass.sources[0] == kNone ? empty_items : list_.sources[pass.sources[0]].pieces;
  const PassShape shape = ChooseKernel(list_, pass, pieces, words.count, steps);
  const bool block_tiles = shape.kind == KernelKind::kBlockTile;
  const auto [entry, is_new] =
      made_.try_emplace({pass.sources, pass.items, pass.tiles_on_chip, shape.stores, shape.kind,
                         words.count, block_tiles ? shape.steps : 0, shape.reproducible});
  if (is_new) entry->second = MakeTables(pass, pieces, shape);
  most_bytes_ = std::max(most_bytes_, shape.bytes);

  kernels::LaunchParams params{
      .steps_offset = Append(std::span(steps.steps)),
      .states_offset = states_offset_,
      .steps = static_cast<int32_t>(steps.steps.size()),
      .tile_steps = steps.tile_steps,
      .finishes = steps.finishes,
      .state_words = words.state_words,
      .words = words.count,
      .stage = pass.stage.value_or(list_.first_stage),
      .idle_check = idle_check,
      .query_word = shape.query_words > 0 ? words.count : kernels::kNoQuery,
      .paired = pass.paired(),
      .loads = {steps.loads[0], steps.loads[1]},
      .stores = {steps.stores[0], steps.stores[1]},
      .one_word_results = HasOneWordResults(steps),
      .normalizes = Normalizes(steps, pieces),
      .on_chip = pass.on_chip(),
      .merges = pass.merges,
      .reproducible = shape.reproducible};
  const size_t launches_before = launches_.size();

  for (const PieceTable& table : entry->second) {
    const Totals& totals = table.totals;
    const auto add_launch = [&](KernelKind kind, Finish finish, int64_t units) {
      params.pieces_offset = table.offset;
      params.pieces = table.pieces;
      params.finish = finish;
      params.units = units;
      params.units_per_draw = UnitsPerDraw(units, table.pieces, shape);
      params_.push_back(params);
      launches_.push_back({kind, pass.merges ? kernels::kMergeType : table.type, BlocksFor(units),
                           SharedBytesOf(kind, shape, params.steps, totals), shape.reproducible});
    };
    const int finish_units = params.steps > params.tile_steps ? totals.finish_units : 0;
    const bool afterwards = finish_units == 1 && !block_tiles;
    add_launch(shape.kind, afterwards ? Finish::kAfterwards : Finish::kNotHere, totals.units);
    // If it can be, it is the same kernel, whose code is then still in the caches.
    if (finish_units > 0 && !afterwards) {
      add_launch(block_tiles ? KernelKind::kRead : shape.kind, Finish::kOnly, finish_units);
    }
    state_bytes_ = std::max(state_bytes_,
                            int64_t{totals.states} * words.state_words * int64_t{sizeof(uint64_t)});
  }
  return static_cast<int>(launches_.size() - launches_before);
}

void ImageBuilder::Pack(kernels::Program& program) && {
  const std::span header = std::as_bytes(std::span(params_));
  for (kernels::LaunchParams& params : params_) {
    params.steps_offset += std::ssize(header);
    params.pieces_offset += std::ssize(header);
  }
  tables_.insert(tables_.begin(), header.begin(), header.end());
  program.image = std::move(tables_);
  program.launches = std::move(launches_);
  int64_t units = 0;
  for (const kernels::LaunchParams& params : params_) units += params.units;
  program.small = units <= kernels::kMaxSmallUnits && most_bytes_ <= kMaxSmallBytes &&
                  std::ssize(program.image) <= kernels::kMaxSmallImageBytes &&
                  program.reply_bytes <= kernels::kMaxSmallReplyBytes;
}

}  // namespace blasd::engine
