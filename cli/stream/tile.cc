#include "cli/stream/tile.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <span>
#include <utility>

#include "cli/stream/resident.h"

namespace blasd::stream {
namespace {

using engine::ValidPiece;
using formats::Box;

// Whether neighbours in the store are neighbouring items, rather than neighbouring positions.
bool IsColumns(const ValidPiece& grid) {
  return grid.n > 1 && grid.stride != 0 && std::abs(grid.stride) < std::abs(grid.inc);
}

// The tile without gaps, in the order that the store has it.
Piece Packed(const ValidPiece& grid, const Tile& tile) {
  if (IsColumns(grid)) {
    return {.n = tile.positions, .inc = tile.items, .stride = 1, .count = tile.items};
  }
  return {.n = tile.positions, .stride = tile.positions, .count = tile.items};
}

// Each has three axes: groups of items, items and positions. A view with an `inner` may need
// three: the end of one group, whole groups, and the start of another.
std::vector<Box> BoxesOf(const View& view, const ValidPiece& grid, const Tile& tile) {
  const Piece packed = Packed(grid, tile);
  const int size = SizeOf(grid.type);
  const int64_t start = grid.start + tile.first_item * grid.stride;
  if (view.inner == 0) {
    return {{.element_size = size,
             .store_start = start + tile.first_position * grid.inc,
             .axes = {{1, 0, 0},
                      {tile.items, grid.stride, *packed.stride},
                      {tile.positions, grid.inc, packed.inc}}}};
  }
  std::vector<Box> boxes;
  const int64_t inner = view.inner;
  for (int64_t done = 0; done < tile.items;) {
    const auto [group, item] = std::div(start + done, inner);
    const int64_t items = std::min(inner - item, tile.items - done);
    const int64_t groups = items == inner ? (tile.items - done) / inner : 1;
    boxes.push_back({.element_size = size,
                     .store_start = (group * view.n + tile.first_position) * inner + item,
                     .memory_start = done * *packed.stride,
                     .axes = {{groups, view.n * inner, inner * *packed.stride},
                              {items, 1, *packed.stride},
                              {tile.positions, inner, packed.inc}}});
    done += groups * items;
  }
  return boxes;
}

Batch PiecesOf(const std::vector<Box>& boxes, BufferId buffer) {
  Batch batch;
  for (const Box& box : boxes) {
    const Box::Axis& groups = box.axes[0];
    const Box::Axis& items = box.axes[1];
    const Box::Axis& positions = box.axes[2];
    // A piece that walks backwards is named by its lowest element.
    const int64_t back = std::min<int64_t>((positions.length - 1) * positions.store_step, 0);
    for (int64_t group = 0; group < groups.length; ++group) {
      batch.push_back({.buffer = buffer,
                       .offset = box.store_start + group * groups.store_step + back,
                       .n = positions.length,
                       .inc = positions.store_step,
                       .stride = items.length == 1 ? std::nullopt : std::optional(items.store_step),
                       .count = items.length});
    }
  }
  return batch;
}

// Where in the store the tile starts, in bytes, if it lies there just as it is packed.
std::optional<int64_t> StartOfRun(const std::vector<Box>& boxes) {
  if (boxes.size() != 1 || !boxes.front().IsRun()) return std::nullopt;
  return boxes.front().store_start * boxes.front().element_size;
}

absl::Status GatherAll(formats::Store& store, const std::vector<Box>& boxes,
                       std::span<std::byte> packed) {
  for (const Box& box : boxes) BLASD_RETURN_IF_ERROR(Gather(store, box, packed.data()));
  return absl::OkStatus();
}

// A new buffer that has the elements of `boxes`, laid out as `packed`.
absl::StatusOr<Buffer> Pack(const Client& client, const Array& array, const std::vector<Box>& boxes,
                            Piece packed) {
  const int64_t length = packed.count * packed.n;
  if (const Buffer* resident = Resident::BufferOf(array.now)) {
    BLASD_ASSIGN_OR_RETURN(Buffer buffer, client.Zeros(array.type, length));
    packed.buffer = buffer.id();
    const NodeSpec copy{.op = Op::kCopy, .x = PiecesOf(boxes, resident->id()), .y = {packed}};
    BLASD_RETURN_IF_ERROR(client.Run({.nodes = {copy}}, {.check = CheckMode::kOff}).status);
    return buffer;
  }
  if (const std::optional<int64_t> start = StartOfRun(boxes)) {
    return client.Upload(array.type, length, SourceAt(*array.now, *start));
  }
  std::vector<std::byte> bytes(length * SizeOf(array.type));
  BLASD_RETURN_IF_ERROR(GatherAll(*array.now, boxes, bytes));
  return client.Upload(array.type, bytes);
}

}  // namespace

Tile FirstTile(const View& view, const ValidPiece& grid, int64_t bytes) {
  const int64_t elements = bytes / SizeOf(grid.type);
  int64_t items = std::max<int64_t>(elements / std::max<int64_t>(grid.n, 1), 1);
  if (IsColumns(grid)) {
    // Wider than it is tall, since the width is what one read gets.
    const auto run = static_cast<int64_t>(4 * std::sqrt(elements));
    items = std::max(items, std::min(view.inner == 0 ? grid.count : view.inner, run));
  }
  items = std::min(items, grid.count);
  return {.items = items, .positions = std::min(grid.n, elements / items)};
}

absl::StatusOr<LoadedTile> LoadedTile::Load(const Client& client, const View& view,
                                            const ValidPiece& grid, const Tile& tile) {
  LoadedTile loaded;
  const Buffer* resident = Resident::BufferOf(view.array->now);
  if (resident != nullptr && view.array->target == nullptr) {
    loaded.batch_ = PiecesOf(BoxesOf(view, grid, tile), resident->id());
    return loaded;
  }
  Tile distinct = tile;
  Piece piece = Packed(grid, tile);
  if (tile.items == 1) piece.stride.reset();  // The daemon's call logs then show a plain call.
  if (grid.stride == 0 && tile.items > 1) {
    distinct.items = 1;
    piece.stride = 0;
  }
  loaded.boxes_ = BoxesOf(view, grid, distinct);

  BLASD_ASSIGN_OR_RETURN(loaded.buffer_,
                         Pack(client, *view.array, loaded.boxes_, Packed(grid, distinct)));
  piece.buffer = loaded.buffer_->id();
  loaded.batch_ = {piece};
  return loaded;
}

absl::Status LoadedTile::Save(formats::Store& store) const {
  if (!buffer_) return absl::OkStatus();
  if (const std::optional<int64_t> start = StartOfRun(boxes_)) {
    return buffer_->Read(0, buffer_->length(), SinkAt(store, *start));
  }
  std::vector<std::byte> packed(buffer_->length() * SizeOf(buffer_->type()));
  BLASD_RETURN_IF_ERROR(buffer_->Read(0, packed));
  for (const Box& box : boxes_) BLASD_RETURN_IF_ERROR(Scatter(store, box, packed.data()));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> ReadWide(formats::Store& store, const View& view,
                                             const ValidPiece& grid, const Tile& tile) {
  std::vector<double> parts(tile.positions * (IsComplex(grid.type) ? 2 : 1));
  BLASD_RETURN_IF_ERROR(
      GatherAll(store, BoxesOf(view, grid, tile), std::as_writable_bytes(std::span(parts))));
  return parts;
}

}  // namespace blasd::stream
