#include "conformance/samples.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

namespace blasd::conformance {
namespace {

constexpr int kLongestPower = 18;
// The most elements in a packet, the 16 bytes that a lane loads at once.
constexpr int64_t kPacketElements = 8;

// The first or last element, or one beside the edge of a tile of some size and misalignment.
int64_t EdgePosition(int64_t n, Random& random) {
  if (random.OneIn(4)) return random.OneIn(2) ? 0 : n - 1;
  const int64_t tile = int64_t{1} << random.Between(0, std::bit_width<uint64_t>(n) - 1);
  const int64_t edge = tile * random.Between(1, n / tile);
  const int64_t before = random.Between(0, random.OneIn(2) ? 1 : kPacketElements);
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
    case Data::kIntegers:
    case Data::kUniform:
    case Data::kSparse:
    case Data::kConstant:
    case Data::kTies:
    case Data::kNonfinite:
      break;
  }
  return {0, 0};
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
  const int64_t offset = random.Between(0, kPacketElements - 1);
  switch (shape) {
    case Shape::kVector:
      return {.offset = offset, .n = n, .count = count};
    case Shape::kPackedRows:
      return {.n = n, .count = count};
    case Shape::kAlignedRows:
      return {.n = n, .stride = (n / kPacketElements + 1) * kPacketElements, .count = count};
    case Shape::kSkewedRows:  // An odd stride takes successive rows through every misalignment.
      return {.offset = offset, .n = n, .stride = (n + 1) | 1, .count = count};
    case Shape::kReversedRows: {
      const int64_t spacing = n + random.Between(0, 2);
      return {.offset = offset + (count - 1) * spacing, .n = n, .stride = -spacing, .count = count};
    }
    case Shape::kSpacedRows:
      return {.offset = offset, .n = n, .inc = random.Between(2, 3), .count = count};
    case Shape::kColumns:
      break;
  }
  return {.offset = random.OneIn(2) ? 0 : offset,
          .n = n,
          .inc = count + random.Pick({0, 0, 1, 4}),
          .stride = 1,
          .count = count};
}

int64_t CountOf(Shape shape, int64_t n, int64_t elements, Random& random) {
  if (shape == Shape::kVector) return 1;
  if (shape == Shape::kColumns) {
    // Neighbouring lanes take neighbouring columns, so the count too is at or beside a power of
    // two.
    const int64_t most = std::clamp<int64_t>(8 * elements / n, 2, 1024);
    const int64_t power = random.Between(1, std::bit_width<uint64_t>(most) - 1);
    return std::max<int64_t>((int64_t{1} << power) + random.Between(-1, 1), 2);
  }
  const int64_t least = shape == Shape::kSkewedRows && n <= 4 * elements ? kPacketElements : 2;
  return std::clamp<int64_t>(elements / n + 1, least, 600);
}

// Which layouts an effort keeps. No interval is a multiple of kShapes or of 3, since that would
// always keep the same shape, or the same side of a power of two.
struct Sampling {
  int64_t short_interval;  // One in so many is kept, of those whose items are short.
  int64_t long_interval;
  int64_t bytes;  // In a batch of short items.
};
constexpr std::array<Sampling, 3> kSamplings = {{{8, 41, 4096}, {4, 22, 16384}, {1, 10, 16384}}};
constexpr int64_t kLongestShortItem = 4097;

// How Graph adds a reduction of one operand.
struct Method {
  Op op;
  Value (*add)(Graph& g, const Vectors& x);
};

constexpr auto kMethods = std::to_array<Method>({
    {Op::kNrm2, [](Graph& g, const Vectors& x) { return g.Nrm2(x); }},
    {Op::kAsum, [](Graph& g, const Vectors& x) { return g.Asum(x); }},
    {Op::kSum, [](Graph& g, const Vectors& x) { return g.Sum(x); }},
    {Op::kIamax, [](Graph& g, const Vectors& x) { return g.Iamax(x); }},
    {Op::kIamin, [](Graph& g, const Vectors& x) { return g.Iamin(x); }},
    {Op::kAmax, [](Graph& g, const Vectors& x) { return g.Amax(x); }},
    {Op::kAmin, [](Graph& g, const Vectors& x) { return g.Amin(x); }},
    {Op::kArgmaxMagnitude, [](Graph& g, const Vectors& x) { return g.Argmax(x, By::kMagnitude); }},
    {Op::kArgminMagnitude, [](Graph& g, const Vectors& x) { return g.Argmin(x, By::kMagnitude); }},
    {Op::kMaxValue, [](Graph& g, const Vectors& x) { return g.Max(x); }},
    {Op::kMinValue, [](Graph& g, const Vectors& x) { return g.Min(x); }},
    {Op::kArgmaxValue, [](Graph& g, const Vectors& x) { return g.Argmax(x, By::kValue); }},
    {Op::kArgminValue, [](Graph& g, const Vectors& x) { return g.Argmin(x, By::kValue); }},
    {Op::kCountNan, [](Graph& g, const Vectors& x) { return g.Check(x).nan; }},
    {Op::kCountInf, [](Graph& g, const Vectors& x) { return g.Check(x).inf; }},
    {Op::kCountZero, [](Graph& g, const Vectors& x) { return g.Check(x).zero; }},
    {Op::kCountSubnormal, [](Graph& g, const Vectors& x) { return g.Check(x).subnormal; }},
    {Op::kFirstNonfinite, [](Graph& g, const Vectors& x) { return g.Check(x).first_nonfinite; }},
});
static_assert(std::ranges::all_of(kOps,
                                  [](const OpInfo& row) {
                                    return std::ranges::count(kMethods, row.op, &Method::op) ==
                                           (IsReduction(row.op) && !IsPaired(row.op) ? 1 : 0);
                                  }),
              "Each reduction of one operand needs a row.");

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
  const Sampling sampling = kSamplings[static_cast<int>(effort)];
  std::vector<Piece> layouts;
  int64_t turn = random.Between(0, 1 << 20);
  for (const int64_t n : EdgeLengths()) {
    const int64_t one_in =
        n <= kLongestShortItem ? sampling.short_interval : sampling.long_interval;
    for (int k = 0; k < kShapes; ++k) {
      if (++turn % one_in != 0) continue;
      const auto shape = static_cast<Shape>(k);
      layouts.push_back(
          LayOut(shape, n, CountOf(shape, n, sampling.bytes / SizeOf(type), random), random));
    }
  }
  return layouts;
}

Piece AnyLayout(int64_t n, int64_t count, Random& random) {
  return LayOut(static_cast<Shape>(random.Between(0, kShapes - 1)), n, count, random);
}

std::vector<Op> OpsOfKind(OpKind kind) {
  std::vector<Op> ops;
  for (const OpInfo& row : kOps) {
    if (row.kind == kind) ops.push_back(row.op);
  }
  return ops;
}

std::vector<Op> UnaryReductions(DType type) {
  std::vector<Op> ops = OpsOfKind(OpKind::kReduction);
  std::erase_if(ops,
                [&](Op op) { return IsPaired(op) || (InfoOf(op).reals_only && IsComplex(type)); });
  return ops;
}

Value ApplyReduction(Graph& graph, Op op, const Vectors& x) {
  return std::ranges::find(kMethods, op, &Method::op)->add(graph, x);
}

void OutputAllReductions(Graph& graph, const Vectors& x, DType type) {
  for (const Op op : UnaryReductions(type)) graph.Output(Name(op), ApplyReduction(graph, op, x));
}

void OutputSomeReductions(Graph& graph, const Vectors& x, DType type, Random& random,
                          const std::string& prefix) {
  const std::vector<Op> ops = UnaryReductions(type);
  const Op surely = random.Pick(ops);
  for (const Op op : ops) {
    if (op != surely && !random.OneIn(5)) continue;
    graph.Output(prefix + Name(op), ApplyReduction(graph, op, x));
  }
}

Value ApplyToPair(Op op, Value a, const Term& b) {
  std::vector<Term> operands = {a, b, 7.0};
  operands.erase(operands.begin() + InfoOf(op).operands, operands.end());
  return a.graph().Apply(op, std::move(operands));
}

}  // namespace blasd::conformance
