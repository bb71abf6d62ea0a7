// Seeded data, layouts and graphs, aimed at the places where kernels go wrong.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "blasd/graph.h"
#include "conformance/host_array.h"

namespace blasd::conformance {

// The standard's distributions differ between libraries, and a seed must replay anywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool OneIn(int64_t n) { return Between(1, n) == 1; }
  double Sign() { return OneIn(2) ? 1 : -1; }
  // In [-1, 1).
  double Uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-52 - 1; }

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  template <typename Range>
  const auto& Pick(const Range& choices) {
    return choices[Between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

enum class Data : uint8_t {
  kIntegers,   // From -2 to 2, so that sums are exact.
  kUniform,    // In [-1, 1].
  kSparse,     // The same, among zeros of both signs and subnormals.
  kConstant,   // One number, whose rounding errors add up rather than cancel.
  kWide,       // Exponents from a random part of the type's range.
  kHuge,       // Squares overflow, and some sums do.
  kTiny,       // Squares underflow, and most elements are subnormal.
  kTies,       // Equal magnitudes, and a few larger and smaller at the edges of tiles.
  kNonfinite,  // The same, usually with NaNs or Infs there too.
};

// One vector, not yet rounded to `type`.
std::vector<Number> Sample(Data data, DType type, int64_t n, Random& random);

// How much of a sweep (sweeps.h) is run. Even the least reaches every kernel geometry.
enum class Effort : uint8_t {
  kLight,     // For a simulated or instrumented device.
  kStandard,  // For the self-test.
  kFull,
};

// Powers of two up to 2^18, and one either side: the lanes, tiles or blocks of an item double
// there.
std::vector<int64_t> EdgeLengths();

// Single vectors, rows and columns of those lengths, at every misalignment. A layout is a piece
// that names no buffer, and each of these may be written. `effort` says what share of them is
// returned, and `random` which.
std::vector<Piece> EdgeLayouts(DType type, Effort effort, Random& random);

// Some layout of `count` vectors of `n` elements.
Piece AnyLayout(int64_t n, int64_t count, Random& random);

// The operations of one kind, in the order of kOps.
std::vector<Op> OpsOfKind(OpKind kind);

// The reductions that take one operand of this type.
std::vector<Op> UnaryReductions(DType type);

// Adds one of those.
Value ApplyReduction(Graph& graph, Op op, const Vectors& x);

// Adds an output for each of UnaryReductions(type), or for a random few, named after it. If `x` has
// several types, `type` is complex where any of them is.
void OutputAllReductions(Graph& graph, const Vectors& x, DType type);
void OutputSomeReductions(Graph& graph, const Vectors& x, DType type, Random& random,
                          const std::string& prefix = "");

// Adds any arithmetic: on `a` alone if `op` takes one operand, and with a constant if three.
Value ApplyToPair(Op op, Value a, const Term& b);

}  // namespace blasd::conformance
