// The part of a batch that one job works on, and how it gets to the engine and back.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/client.h"
#include "cli/formats/strided_copy.h"
#include "cli/stream/operands.h"
#include "engine/graph/graph.h"

namespace blasd::stream {

// Some items of a piece, and the same positions in each.
struct Tile {
  int64_t first_item = 0;
  int64_t items = 0;
  int64_t first_position = 0;
  int64_t positions = 0;
};

// The first tile of `piece` that has at most `bytes` and `max_items`. It has whole items unless
// that would mean reading the store in short runs.
Tile FirstTile(const ArrayRef& ref, const engine::ValidPiece& piece, int64_t bytes,
               int64_t max_items);

// A tile in the engine: packed into a buffer of its own, or where it is if the array is resident
// and has no target to go to.
class LoadedTile {
 public:
  static absl::StatusOr<LoadedTile> Load(const Client& client, const ArrayRef& ref,
                                         const engine::ValidPiece& piece, const Tile& tile);

  const Batch& batch() const { return batch_; }

  // Puts the elements where they belong in `store`, unless they never left their place.
  absl::Status Save(formats::Store& store) const;

 private:
  LoadedTile() = default;

  Batch batch_;
  std::optional<Buffer> buffer_;
  std::vector<formats::StridedCopy> copies_;
};

}  // namespace blasd::stream
