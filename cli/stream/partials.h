// Merges the results of a reduction over the tiles that its items were cut into.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/dtype.h"
#include "blasd/operation.h"

namespace blasd::stream {

// Works in more range and precision than f64, so cutting an item adds one rounding to its result.
class Partials {
 public:
  // The real and imaginary parts of `count` elements of one item, from a position in the tile.
  using Elements = std::function<absl::StatusOr<std::vector<double>>(int64_t item, int64_t first,
                                                                     int64_t count)>;

  // What a tile gave, for each of its items.
  struct TileResults {
    int64_t first_position;
    int64_t positions;
    std::span<const double> results;     // A complex one is two numbers.
    std::span<const double> magnitudes;  // Of the Companion, if there is one.
    Elements elements;                   // Called only where f64 could not hold a result.
  };

  // The reduction that a tile must also compute, for its positions to be ranked against others'.
  static std::optional<Op> Companion(Op op);

  // Of `op` over data of `type`.
  Partials(Op op, DType type) : op_(op), type_(type) {}

  // Tiles come in order of position.
  absl::Status Add(const TileResults& tile);
  std::vector<double> Results() const;

 private:
  struct State {
    long double number = 0;  // The sum, or the magnitude at `position`.
    long double error = 0;   // What the sum has lost to rounding.
    int64_t position = -1;
  };

  absl::Status AddSquares(const TileResults& tile, int64_t item);
  absl::Status AddExtreme(const TileResults& tile, int64_t item);
  void AddTerm(int64_t item, long double term);

  Op op_;
  DType type_;
  std::vector<State> states_;
};

}  // namespace blasd::stream
