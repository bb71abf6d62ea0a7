// Turns passes into launches, and packs their tables into a program's image.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/plan/fuse.h"
#include "engine/plan/geometry.h"
#include "engine/plan/steps.h"
#include "engine/plan/task.h"
#include "engine/plan/words.h"
#include "kernels/geometry.h"
#include "kernels/program.h"
#include "kernels/run_table.h"

namespace blasd::engine {

class ImageBuilder {
 public:
  // The states of spans go in scratch from `states_offset` on. The references must outlive it.
  ImageBuilder(const TaskList& list, const Places& places, int64_t states_offset);

  // Adds a launch for each type in the pass, and one more where many items are split. Returns how
  // many that was.
  int AddPass(const Pass& pass, const Words& words, const StepList& steps, int idle_check);

  // Passes run one at a time, so they share this.
  int64_t state_bytes() const { return state_bytes_; }

  // Sets the program's launches and image, and whether it is small.
  void Pack(kernels::Program& program) &&;

 private:
  // A pass's pieces of one type.
  struct PieceTable {
    DType type;
    int64_t offset;
    int32_t pieces;
    Totals totals;
  };

  template <typename T>
  int64_t Append(std::span<const T> entries);
  kernels::TiledPiece Locate(const Pass& pass, size_t piece) const;
  int64_t Store(const std::vector<kernels::TiledPiece>& pieces);
  std::vector<PieceTable> MakeTables(const Pass& pass, const ValidBatch& pieces,
                                     const PassShape& shape);

  const TaskList& list_;
  const Places& places_;
  int64_t states_offset_;
  int64_t state_bytes_ = 0;
  int64_t most_bytes_ = 0;  // Of any pass's operand.
  std::vector<kernels::Launch> launches_;
  std::vector<kernels::LaunchParams> params_;
  std::vector<std::byte> tables_;
  // By batches, items, tiles on chip, what the pass writes, its kernel, an item's words, its steps
  // if they count, and whether it is reproducible.
  using Key = std::tuple<std::array<int, 2>, int64_t, int, std::array<bool, 2>, kernels::KernelKind,
                         int, int, bool>;
  std::map<Key, std::vector<PieceTable>> made_;
};

}  // namespace blasd::engine
