#include "cli/stream/partials.h"

#include <cmath>
#include <limits>

#include "blasd/error.h"

namespace blasd::stream {
namespace {

static_assert(std::numeric_limits<long double>::max_exponent >
                  4 * std::numeric_limits<double>::max_exponent,
              "long double must hold the square of any f64.");

bool GivesPosition(Op op) { return op == Op::kIamax || op == Op::kIamin; }
bool IsExtreme(Op op) { return GivesPosition(op) || op == Op::kAmax || op == Op::kAmin; }

}  // namespace

std::optional<Op> Partials::Companion(Op op) {
  if (!GivesPosition(op)) return std::nullopt;
  return op == Op::kIamax ? Op::kAmax : Op::kAmin;
}

absl::Status Partials::Add(const TileResults& tile) {
  states_.resize(tile.results.size());
  for (int64_t i = 0; i < std::ssize(states_); ++i) {
    if (op_ == Op::kNrm2) {
      BLASD_RETURN_IF_ERROR(AddSquares(tile, i));
    } else if (IsExtreme(op_)) {
      BLASD_RETURN_IF_ERROR(AddExtreme(tile, i));
    } else if (op_ != Op::kFirstNonfinite) {
      AddTerm(i, tile.results[i]);
    } else if (states_[i].position < 0 && tile.results[i] >= 0) {
      states_[i].position = tile.first_position + static_cast<int64_t>(tile.results[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status Partials::AddSquares(const TileResults& tile, int64_t item) {
  const long double norm = tile.results[item];
  if (std::fpclassify(tile.results[item]) != FP_SUBNORMAL) {
    AddTerm(item, norm * norm);
    return absl::OkStatus();
  }
  // The norm has lost digits that the whole may need. Only 64-bit data can be so small.
  BLASD_ASSIGN_OR_RETURN(const std::vector<double> parts, tile.elements(item, 0, tile.positions));
  for (const long double part : parts) AddTerm(item, part * part);
  return absl::OkStatus();
}

absl::Status Partials::AddExtreme(const TileResults& tile, int64_t item) {
  long double magnitude = GivesPosition(op_) ? tile.magnitudes[item] : tile.results[item];
  const int64_t position = GivesPosition(op_) ? static_cast<int64_t>(tile.results[item]) - 1 : 0;
  if (GivesPosition(op_) && type_ == DType::kC128 && std::isinf(magnitude)) {
    // Finite parts whose sum overflows still have a rank.
    BLASD_ASSIGN_OR_RETURN(const std::vector<double> parts, tile.elements(item, position, 1));
    magnitude = 2.0L * (std::abs(parts[0]) / 2 + std::abs(parts[1]) / 2);
  }
  State& best = states_[item];
  const bool seeks_largest = op_ == Op::kIamax || op_ == Op::kAmax;
  const bool beats = seeks_largest ? magnitude > best.number : magnitude < best.number;
  if (best.position < 0 || beats || (std::isnan(magnitude) && !std::isnan(best.number))) {
    best = {.number = magnitude, .position = tile.first_position + position};
  }
  return absl::OkStatus();
}

void Partials::AddTerm(int64_t item, long double term) {
  State& state = states_[item];
  const long double sum = state.number + term;
  const long double taken = sum - state.number;
  if (std::isfinite(sum)) state.error += (state.number - (sum - taken)) + (term - taken);
  state.number = sum;
}

std::vector<double> Partials::Results() const {
  std::vector<double> results;
  for (const State& state : states_) {
    long double result = state.number + state.error;
    if (op_ == Op::kNrm2) result = std::sqrt(result);
    if (op_ == Op::kFirstNonfinite) result = state.position;
    if (GivesPosition(op_)) result = state.position + 1;
    results.push_back(static_cast<double>(result));
  }
  return results;
}

}  // namespace blasd::stream
