#include "conformance/layouts.h"

#include <algorithm>

namespace blasd::conformance {

std::vector<Piece> FewLayouts(DType type, Effort /*effort*/, Random& random) {
  return EdgeLayouts(type, Effort::kLight, random);
}

std::vector<Piece> ManyItems(DType /*type*/, Effort effort, Random& random) {
  std::vector<Piece> layouts(effort == Effort::kFull ? 4 : 1);
  for (Piece& layout : layouts) {
    const int64_t n = random.Between(1, effort == Effort::kLight ? 2 : 5);
    layout = AnyLayout(n, 65535 + random.Between(1, 3), random);
  }
  return layouts;
}

std::vector<Piece> BlockTileLayouts(DType type, Effort effort, Random& random) {
  const int64_t per_packet = 16 / SizeOf(type);
  std::vector<Piece> layouts(effort == Effort::kFull ? 60 : 7);
  for (Piece& layout : layouts) {
    const int64_t packets = random.Pick({1, 2, 3, 6, 8, 16, 25, 48, 77, 130, 400});
    const bool whole = random.OneIn(2);
    const int64_t n = packets * per_packet - (whole ? 0 : random.Between(0, per_packet - 1));
    const int64_t units = random.Between(1, 3);
    layout = {.offset = whole && !random.OneIn(4) ? 0 : random.Between(0, 9),
              .n = n,
              .count = std::min<int64_t>(128, 1024 / packets) * units + random.Between(2, 9)};
    const int64_t gap = random.Pick<int64_t>({0, 0, 0, 1, per_packet, 70});
    if (random.OneIn(4)) {
      layout.count = random.Pick({80, 128, 250, 256});
      layout.n = std::min(n, (effort == Effort::kFull ? 300 : 40) * per_packet);
      layout.inc = layout.count + gap;
      layout.stride = 1;
    } else {
      layout.inc = random.OneIn(8) ? 2 : 1;
      layout.stride = n * layout.inc + gap;
    }
  }
  return layouts;
}

std::vector<Piece> FewElements(DType /*type*/, Effort effort, Random& random) {
  std::vector<Piece> layouts;
  for (int round = 0; round < (effort == Effort::kFull ? 6 : 1); ++round) {
    for (const int64_t n : {1, 2, 3, 4, 5, 9}) {
      const int64_t count = random.Pick({128, 250, 381});
      Piece& layout = layouts.emplace_back(
          Piece{.offset = random.Between(0, 1), .n = n, .stride = n, .count = count});
      if (!random.OneIn(4)) continue;
      layout.inc = count;
      layout.stride = 1;
    }
  }
  return layouts;
}

std::vector<Piece> ManyTinyRows(DType /*type*/, Effort effort, Random& random) {
  std::vector<Piece> layouts(effort == Effort::kFull ? 4 : 1);
  for (Piece& layout : layouts) {
    const int64_t n = random.Between(1, effort == Effort::kLight ? 2 : 8);
    const int64_t count = random.Between(1 << 16, effort == Effort::kLight ? 66000 : 140000);
    layout = {.offset = random.Between(0, 1), .n = n, .stride = n, .count = count};
  }
  return layouts;
}

std::vector<Piece> LongVectors(DType type, Effort effort, Random& random) {
  std::vector<Piece> layouts(effort == Effort::kFull ? 12 : 3);
  for (Piece& layout : layouts) {
    layout = {.offset = random.OneIn(2) ? 0 : random.Between(1, 9),
              .n = random.Between(128 << 10, 170 << 10) / SizeOf(type)};
  }
  return layouts;
}

std::vector<Piece> RowsOfLongQuery(DType /*type*/, Effort effort, Random& random) {
  std::vector<Piece> layouts;
  for (const int64_t count : {3, 8, 30}) {
    const int64_t n = random.Between(5000, effort == Effort::kLight ? 9000 : 60000);
    layouts.push_back({.n = n, .stride = n, .count = count});
  }
  for (int i = 0; i < 3; ++i) {
    layouts.push_back({.n = random.Between(5000, 5100), .inc = 64, .stride = 1, .count = 64});
  }
  return layouts;
}

std::vector<Piece> RowsOfSeveralWaves(DType type, Effort effort, Random& random) {
  std::vector<Piece> layouts;
  for (int round = 0; round < (effort == Effort::kFull ? 4 : 1); ++round) {
    for (const int64_t kib : {17, 33, 47}) {
      const int64_t n = (kib << 10) / SizeOf(type) + random.Pick({0, 0, 1, 77});
      layouts.push_back({.offset = random.Pick({0, 0, 3}),
                         .n = n,
                         .stride = n + random.Pick({0, 0, 8}),
                         .count = random.Between(2, 3)});
    }
  }
  return layouts;
}

}  // namespace blasd::conformance
