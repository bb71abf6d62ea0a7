#include "conformance/samples.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace blasd::conformance {
namespace {

constexpr int kLongestPower = 18;
// The most elements in an aligned 16-byte load.
constexpr int64_t kLoadElements = 8;

// The first or last element, or one beside the edge of a tile of some size and misalignment.
int64_t EdgePosition(int64_t n, Random& random) {
  if (random.OneIn(4)) return random.OneIn(2) ? 0 : n - 1;
  const int64_t tile = int64_t{1} << random.Between(0, std::bit_width<uint64_t>(n) - 1);
  const int64_t edge = tile * random.Between(1, n / tile);
  const int64_t before = random.Between(0, random.OneIn(2) ? 1 : kLoadElements);
  return std::clamp<int64_t>(edge - before, 0, n - 1);
}

// A number with |re| + |im| equal to `magnitude`.
Number WithMagnitude(DType type, int magnitude, Random& random) {
  const double imag = IsComplex(type) ? static_cast<double>(random.Between(0, magnitude)) : 0;
  return {(magnitude - imag) * random.Sign(), imag * random.Sign()};
}

std::vector<Number> Ties(DType type, int64_t n, bool nonfinite, Random& random) {
  std::vector<Number> x(n);
  if (n == 0) return x;
  for (Number& element : x) element = WithMagnitude(type, 2, random);
  for (const int magnitude : {1, 3}) {
    for (int64_t left = random.Between(0, 3); left > 0; --left) {
      x[EdgePosition(n, random)] = WithMagnitude(type, magnitude, random);
    }
  }
  if (!nonfinite) return x;
  using Limits = std::numeric_limits<double>;
  for (const double bad : {Limits::infinity(), Limits::quiet_NaN()}) {
    for (int64_t left = random.Between(0, 2); left > 0; --left) {
      Number& element = x[EdgePosition(n, random)];
      const double part = std::copysign(bad, random.Sign());
      element = IsComplex(type) && random.OneIn(2) ? Number(element.real(), part)
                                                   : Number(part, element.imag());
    }
  }
  return x;
}

// The least and greatest power of two by which a uniform number is scaled.
std::array<int64_t, 2> ExponentsOf(Data data, Format format, Random& random) {
  const int64_t lowest = format.min_exponent - format.digits + 2;
  switch (data) {
    case Data::kWide: {
      const int64_t top = random.Between(lowest, format.max_exponent);
      return {std::max(lowest, top - random.Pick({4, 40, 4000})), top};
    }
    case Data::kHuge: {
      const int64_t top = format.max_exponent - random.Pick({0, 3, 10});
      return {top - 2, top};
    }
    case Data::kTiny:
      return {lowest, random.Between(lowest, format.min_exponent + 2)};
    default:
      return {0, 0};
  }
}

enum class Shape : uint8_t {
  kVector,
  kPackedRows,
  kAlignedRows,
  kSkewedRows,
  kReversedRows,
  kSpacedRows,
  kColumns,
};
constexpr int kShapes = 7;

Piece LayOut(Shape shape, int64_t n, int64_t count, Random& random) {
  const int64_t offset = random.Between(0, kLoadElements - 1);
  switch (shape) {
    case Shape::kVector:
      return {.offset = offset, .n = n, .count = count};
    case Shape::kPackedRows:
      return {.n = n, .count = count};
    case Shape::kAlignedRows:
      return {.n = n, .stride = (n / kLoadElements + 1) * kLoadElements, .count = count};
    case Shape::kSkewedRows:  // An odd stride takes successive rows through every misalignment.
      return {.offset = offset, .n = n, .stride = (n + 1) | 1, .count = count};
    case Shape::kReversedRows: {
      const int64_t pitch = n + random.Between(0, 2);
      return {.offset = offset + (count - 1) * pitch, .n = n, .stride = -pitch, .count = count};
    }
    case Shape::kSpacedRows:
      return {.offset = offset, .n = n, .inc = random.Between(2, 3), .count = count};
    default:
      return {.offset = random.OneIn(2) ? 0 : offset,
              .n = n,
              .inc = count + random.Pick({0, 0, 1, 4}),
              .stride = 1,
              .count = count};
  }
}

int64_t CountOf(Shape shape, int64_t n, int64_t elements, Random& random) {
  if (shape == Shape::kVector) return 1;
  if (shape == Shape::kColumns) {
    // Lanes go across columns, so it is their number that has edges.
    const int64_t most = std::clamp<int64_t>(8 * elements / n, 2, 1024);
    const int64_t power = random.Between(1, std::bit_width<uint64_t>(most) - 1);
    return std::max<int64_t>((int64_t{1} << power) + random.Between(-1, 1), 2);
  }
  const int64_t least = shape == Shape::kSkewedRows && n <= 4 * elements ? kLoadElements : 2;
  return std::clamp<int64_t>(elements / n + 1, least, 600);
}

// One layout in so many is kept. None is a multiple of kShapes or of 3, which would always keep
// the same shape, or the same side of a power of two.
struct Thinning {
  int64_t short_items;
  int64_t long_items;
  int64_t bytes;  // In a batch of short items.
};
constexpr std::array<Thinning, 3> kThinning = {{{8, 41, 4096}, {4, 22, 16384}, {1, 10, 16384}}};
constexpr int64_t kLongestShortItem = 4097;

std::vector<Value> AddReductions(Graph& graph, const Vectors& x) {
  std::vector<Value> values = {graph.Nrm2(x),  graph.Asum(x), graph.Iamax(x),
                               graph.Iamin(x), graph.Amax(x), graph.Amin(x)};
  const Census c = graph.Check(x);
  values.insert(values.end(), {c.nan, c.inf, c.zero, c.subnormal, c.first_nonfinite});
  return values;
}

void OutputByName(Graph& graph, Value value, const std::string& prefix) {
  graph.Output(prefix + Name(graph.spec().nodes[value.node()].op), value);
}

}  // namespace

std::vector<Number> Sample(Data data, DType type, int64_t n, Random& random) {
  if (data == Data::kTies || data == Data::kNonfinite) {
    return Ties(type, n, data == Data::kNonfinite, random);
  }
  const Format format = FormatOf(type);
  const std::array<int64_t, 2> exponents = ExponentsOf(data, format, random);
  const auto part = [&]() -> double {
    if (data == Data::kIntegers) return static_cast<double>(random.Between(-2, 2));
    const double uniform = random.Uniform();
    if (data == Data::kSparse && random.OneIn(4)) {
      return random.OneIn(8) ? std::ldexp(uniform, format.min_exponent) : 0 * uniform;
    }
    if (exponents[0] == exponents[1] && exponents[0] == 0) return uniform;
    // Twice a number under 0.99 reaches the top binade, and cannot round up to Inf.
    return std::ldexp(1.98 * uniform, static_cast<int>(random.Between(exponents[0], exponents[1])));
  };
  const auto element = [&] { return Number{part(), IsComplex(type) ? part() : 0}; };
  std::vector<Number> x(n, element());
  if (data != Data::kConstant) std::ranges::generate(x, element);
  return x;
}

std::vector<int64_t> EdgeLengths() {
  std::vector<int64_t> lengths = {1, 2};
  for (int power = 2; power <= kLongestPower; ++power) {
    for (const int side : {-1, 0, 1}) lengths.push_back((int64_t{1} << power) + side);
  }
  return lengths;
}

std::vector<Piece> EdgeLayouts(DType type, Effort effort, Random& random) {
  const Thinning thinning = kThinning[static_cast<int>(effort)];
  std::vector<Piece> layouts;
  int64_t turn = random.Between(0, 1 << 20);
  for (const int64_t n : EdgeLengths()) {
    const int64_t one_in = n <= kLongestShortItem ? thinning.short_items : thinning.long_items;
    for (int k = 0; k < kShapes; ++k) {
      if (++turn % one_in != 0) continue;
      const auto shape = static_cast<Shape>(k);
      layouts.push_back(
          LayOut(shape, n, CountOf(shape, n, thinning.bytes / SizeOf(type), random), random));
    }
  }
  return layouts;
}

Piece AnyLayout(int64_t n, int64_t count, Random& random) {
  return LayOut(static_cast<Shape>(random.Between(0, kShapes - 1)), n, count, random);
}

void OutputAllReductions(Graph& graph, const Vectors& x, const std::string& prefix) {
  for (const Value value : AddReductions(graph, x)) OutputByName(graph, value, prefix);
}

void OutputSomeReductions(Graph& graph, const Vectors& x, Random& random,
                          const std::string& prefix) {
  const std::vector<Value> values = AddReductions(graph, x);
  const uint32_t surely = random.Pick(values).node();
  for (const Value value : values) {
    if (value.node() == surely || random.OneIn(4)) OutputByName(graph, value, prefix);
  }
}

Value ApplyToPair(Op op, Value a, const Term& b) {
  Graph& graph = a.graph();
  if (op == Op::kSqrt || op == Op::kAbs || op == Op::kIsFinite) return graph.Apply(op, {a});
  return op == Op::kWhere ? graph.Where(a, b, 7.0) : graph.Apply(op, {a, b});
}

}  // namespace blasd::conformance
