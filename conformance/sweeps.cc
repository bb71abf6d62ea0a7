#include "conformance/sweeps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "conformance/large_jobs.h"
#include "conformance/layouts.h"
#include "conformance/trial.h"

namespace blasd::conformance {
namespace {

// For jobs whose answers are meant to be NaN or Inf, which fail mode would not return.
CheckMode OffOrReport(Random& random) {
  return random.OneIn(4) ? CheckMode::kOff : CheckMode::kReport;
}

CheckMode AnyMode(Random& random) {
  return random.OneIn(4) ? CheckMode::kFail : OffOrReport(random);
}

// A constant, or a number for each item from a buffer.
Term AnyAlpha(Trial& trial, Graph& graph, DType type, int64_t count, Data data, Random& random) {
  const bool complex = IsComplex(type) && random.OneIn(2);
  const DType stored = complex ? type : random.Pick({DType::kF32, DType::kF64});
  if (random.OneIn(2)) {
    const Piece layout = {.offset = 1, .n = random.OneIn(4) ? 1 : count, .inc = 2};
    return graph.Load(trial.Add(stored, layout, data, random));
  }
  const Number alpha = Sample(data, stored, 1, random).front();
  return complex ? Term(alpha) : Term(alpha.real());
}

// A second operand for `x`: laid out alike or not, and sometimes backwards.
Piece PartnerOf(const Piece& x, Random& random) {
  Piece y = random.OneIn(2) ? x : AnyLayout(x.n, x.count, random);
  if (random.OneIn(4)) y.inc = -y.inc;
  return y;
}

// What only an operand that is read may do: repeat a vector or an element, or overlap itself.
Piece AsSource(Piece x, Random& random) {
  if (random.OneIn(8)) x.inc = random.OneIn(3) ? 0 : -x.inc;
  if (random.OneIn(8)) x.stride = random.Between(0, 1);
  return x;
}

// A signed sum of the largest 64-bit numbers overflows in some orders and not in others.
bool MayOverflowOnTheWay(Op op, DType type, Data data) {
  return InfoOf(op).yields == Yields::kLikeInput && IsWide(type) &&
         (data == Data::kHuge || data == Data::kWide);
}

absl::Status Reductions(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  Piece source = layout;
  if (random.OneIn(10)) source.stride = random.Between(0, 1);
  Graph graph;
  const Piece x = trial.Add(type, source, random.Pick({Data::kSparse, Data::kConstant}), random);
  if (random.OneIn(2)) {
    OutputAllReductions(graph, x, type);
  } else {
    OutputSomeReductions(graph, x, type, random);
  }
  return trial.Check(graph, AnyMode(random));
}

absl::Status Ranges(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kWide, Data::kWide, Data::kHuge, Data::kTiny});
  const Piece x = trial.Add(type, layout, data, random);
  Graph graph;
  for (const Op op : UnaryReductions(type)) {
    if (!MayOverflowOnTheWay(op, type, data)) graph.Output(Name(op), ApplyReduction(graph, op, x));
  }
  return trial.Check(graph, OffOrReport(random));
}

absl::Status TiesAndNans(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  Graph graph;
  OutputAllReductions(
      graph, trial.Add(type, layout, random.Pick({Data::kTies, Data::kNonfinite}), random), type);
  return trial.Check(graph, OffOrReport(random));
}

absl::Status Scals(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  Graph graph;
  if (random.OneIn(2)) {
    const Term alpha = AnyAlpha(trial, graph, type, layout.count, Data::kUniform, random);
    graph.Scal(trial.Add(type, layout, Data::kUniform, random), alpha);
  } else {
    // A real alpha leaves no room for error, even where products overflow or underflow.
    const Data data = random.Pick({Data::kSparse, Data::kWide, Data::kNonfinite});
    graph.Scal(trial.Add(type, layout, data, random),
               random.Pick({0.0, -0.0, 1.0, -1.0, 0.1, 3.7, 1e-3, 1e30, 3e-41, 1e-60, 7e41,
                            std::numeric_limits<double>::infinity()}));
  }
  return trial.Check(graph, AnyMode(random));
}

absl::Status Axpys(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  Graph graph;
  const Data data = random.Pick({Data::kUniform, Data::kUniform, Data::kNonfinite});
  const Piece y = trial.Add(type, layout, data, random);
  const Piece source = AsSource(PartnerOf(layout, random), random);
  const Piece x = random.OneIn(10) ? y : trial.Add(type, source, data, random);
  const Data alphas = data == Data::kUniform ? data : Data::kIntegers;
  graph.Axpy(AnyAlpha(trial, graph, type, layout.count, alphas, random), x, y);
  return trial.Check(graph, AnyMode(random));
}

absl::Status Copies(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kSparse, Data::kNonfinite});
  const Piece x = trial.Add(type, AsSource(layout, random), data, random);
  Graph graph;
  graph.Copy(x, trial.Add(type, PartnerOf(layout, random), Data::kNonfinite, random));
  return trial.Check(graph, AnyMode(random));
}

// swap, rot and rotm: alone, or between reductions and other writes that share their pass.
absl::Status Rotations(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  Graph graph;
  const Data data = random.Pick({Data::kUniform, Data::kSparse, Data::kNonfinite});
  const Piece x = trial.Add(type, layout, data, random);
  const Piece y = trial.Add(type, PartnerOf(layout, random), data, random);
  const auto factor = [&](DType of) {
    return AnyAlpha(trial, graph, of, layout.count, Data::kUniform, random);
  };
  const Piece& other = y.inc > 0 ? y : x;  // nrm2 cannot walk backwards.
  const bool fuses = random.OneIn(2);
  if (fuses && random.OneIn(2)) OutputSomeReductions(graph, other, type, random, "old_");
  if (fuses && random.OneIn(8)) graph.Copy(y, x);
  const Op op = random.Pick({Op::kSwap, Op::kRot, Op::kRot, Op::kRotm});
  if (op == Op::kSwap) {
    graph.Swap(x, y);
  } else {
    const Term first =
        fuses && random.OneIn(2) ? 1.0 / (graph.Iamax(x) + 1.0) : factor(DType::kF64);
    const Term second = factor(op == Op::kRot ? type : DType::kF64);
    if (op == Op::kRot) {
      graph.Rot(x, y, first, second);
    } else {
      graph.Rotm(x, y, first, second, factor(DType::kF64), random.Uniform());
    }
  }
  if (fuses && random.OneIn(3)) graph.Scal(random.OneIn(2) ? x : y, random.Pick({1.0, -0.7}));
  if (fuses) OutputSomeReductions(graph, random.OneIn(2) ? x : other, type, random);
  if (fuses && random.OneIn(2)) graph.Output("dotc", graph.Dotc(x, y));
  return trial.Check(graph, AnyMode(random));
}

// Any data, read in a pass that also writes.
absl::Status ReductionsOfCopy(const Client& client, DType type, const Piece& layout,
                              Random& random) {
  Trial trial(client);
  const Data data = random.Pick(
      {Data::kSparse, Data::kWide, Data::kHuge, Data::kTiny, Data::kTies, Data::kNonfinite});
  const Piece x = trial.Add(type, layout, data, random);
  Graph graph;
  graph.Copy(x, trial.Add(type, layout, Data::kUniform, random));
  for (const Op op : UnaryReductions(type)) {
    if (MayOverflowOnTheWay(op, type, data) || (op != Op::kNrm2 && !random.OneIn(6))) continue;
    graph.Output(Name(op), ApplyReduction(graph, op, x));
  }
  return trial.Check(graph, OffOrReport(random));
}

// A GPU has code of its own for just these reductions of tiny items.
absl::Status NormsAndPeaks(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kWide, Data::kTiny, Data::kTies, Data::kNonfinite});
  const Piece x = trial.Add(type, layout, data, random);
  Graph graph;
  graph.Copy(x, trial.Add(type, layout, Data::kUniform, random));
  graph.Output("norms", graph.Nrm2(x));
  if (!random.OneIn(3)) graph.Output("peaks", graph.Iamax(x));
  return trial.Check(graph, OffOrReport(random));
}

absl::Status Dots(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kUniform, Data::kConstant, Data::kTies, Data::kNonfinite});
  const Piece x = trial.Add(type, layout, data, random);
  const Piece source = AsSource(PartnerOf(layout, random), random);
  const Piece y = random.OneIn(10) ? x : trial.Add(type, source, data, random);
  Graph graph;
  const int64_t which = random.Between(0, 2);
  if (which != 0) graph.Output("dot", graph.Dot(x, y));
  if (which != 1) graph.Output("dotc", graph.Dotc(x, y));
  return trial.Check(graph, OffOrReport(random));
}

// Reductions on either side of a write. Those after it must see the stored, rounded elements.
absl::Status Fusions(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Piece x = trial.Add(type, layout, Data::kSparse, random);
  Graph graph;
  if (random.OneIn(2)) OutputSomeReductions(graph, x, type, random, "old_");
  if (random.OneIn(2)) {
    graph.Scal(x, 3 * random.Uniform());
  } else {
    const Piece other = trial.Add(type, PartnerOf(layout, random), Data::kUniform, random);
    graph.Axpy(random.Uniform(), other, x);
    graph.Output("dotc", graph.Dotc(other, x));
  }
  OutputSomeReductions(graph, x, type, random);
  return trial.Check(graph, AnyMode(random));
}

// The same, where the write's factors come from the items, which therefore stay on chip.
absl::Status ReductionsAroundFeedback(const Client& client, DType type, const Piece& layout,
                                      Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kSparse, Data::kTies, Data::kNonfinite});
  const Piece x = trial.Add(type, layout, data, random);
  Graph graph;
  OutputSomeReductions(graph, x, type, random, "old_");
  graph.Scal(x, graph.Check(x).zero);
  OutputSomeReductions(graph, x, type, random);
  return trial.Check(graph, OffOrReport(random));
}

// Every item against one repeated vector, which a GPU keeps in shared memory and checks only once.
absl::Status Queries(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  Piece rows = layout;
  if (layout.n < 5000 && random.OneIn(2)) {
    rows = {.n = layout.n, .stride = (layout.n + 7) / 8 * 8, .count = random.Between(2, 9)};
  }
  const auto any_data = [&] {
    return random.Pick({Data::kSparse, Data::kSparse, Data::kNonfinite});
  };
  const Piece x = trial.Add(type, rows, any_data(), random);
  const Piece vector = {
      .offset = random.Between(0, 1), .n = x.n, .inc = random.Pick({1, 1, 2, -1})};
  Piece query = trial.Add(type, vector, any_data(), random);
  query.stride = 0;
  query.count = x.count;
  Graph graph;
  graph.Output("dot", random.OneIn(2) ? graph.Dot(x, query) : graph.Dotc(query, x));
  OutputSomeReductions(graph, x, type, random);
  return trial.Check(graph, AnyMode(random));
}

// Normalize or Clip: a norm that feeds the scaling of its own item, or of all of them.
absl::Status AddRecipe(Graph& graph, const Batch& x, double max_norm, Random& random) {
  if (random.OneIn(3)) {
    BLASD_ASSIGN_OR_RETURN(const Clipped clipped, Clip(graph, x, max_norm));
    if (random.OneIn(2)) graph.Output("norms", clipped.norms, DType::kF64);
    graph.Output("global_norm", clipped.global_norm, DType::kF64);
    graph.Output("factor", clipped.factor, DType::kF64);
  } else {
    const Normalized normalized = Normalize(graph, x);
    graph.Output("norms", normalized.norms, DType::kF64);
    graph.Output("left_alone", normalized.left_alone);
  }
  return absl::OkStatus();
}

absl::Status CheckRecipe(Trial& trial, const Batch& x, Random& random) {
  Graph graph;
  BLASD_RETURN_IF_ERROR(AddRecipe(graph, x, random.Pick({0.5, 0.5, 1e9}), random));
  if (random.OneIn(2)) graph.Output("iamax", graph.Iamax(x));
  return trial.Check(graph, OffOrReport(random));
}

absl::Status Recipes(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kSparse, Data::kSparse, Data::kWide, Data::kNonfinite});
  return CheckRecipe(trial, {trial.Add(type, layout, data, random)}, random);
}

// Normalize with other constants, whose factors are used again.
absl::Status Rescalings(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kSparse, Data::kNonfinite, Data::kTiny, Data::kTies});
  const Piece x = trial.Add(type, layout, data, random);
  Graph graph;
  const Value norms = graph.Nrm2(x);
  // The interpreter must see a norm that is not exact. Otherwise the factor takes its word.
  if (data != Data::kTies || IsWide(type)) graph.Output("norms", norms, DType::kF64);
  const Value factors = graph.DivideOr(random.Pick({-2.5, 0.0, 1e-3}), norms, 0.5);
  graph.Scal(x, factors);
  graph.Output("factors", factors, DType::kF64);
  return trial.Check(graph, OffOrReport(random));
}

// Norms and factors that overflow, or are subnormal, in the type of the elements.
absl::Status RecipesAtTheLimits(const Client& client, DType type, const Piece& layout,
                                Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kHuge, Data::kTiny});
  Graph graph;
  BLASD_RETURN_IF_ERROR(AddRecipe(graph, {trial.Add(type, layout, data, random)},
                                  random.Pick({0.5, 1e-30, 1e-310}), random));
  return trial.Check(graph, OffOrReport(random));
}

// Reductions of the items laid end to end, with a piece of another type before or after them.
absl::Status Merges(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kSparse, Data::kConstant, Data::kWide, Data::kHuge,
                                 Data::kTiny, Data::kTies, Data::kNonfinite});
  Batch x = {trial.Add(type, layout, data, random)};
  const DType other = random.OneIn(2) ? type : random.Pick(kElementTypes);
  if (random.OneIn(2)) {
    const Piece piece = AnyLayout(random.Between(0, 70), random.Between(1, 3), random);
    x.insert(random.OneIn(2) ? x.begin() : x.end(), trial.Add(other, piece, data, random));
  }
  Graph graph;
  const auto output = [&](Op op, Value parts) {
    const Value merged = graph.Merge(parts);
    graph.Output(Name(op), random.OneIn(8) ? graph.Merge(merged) : merged);
    if (random.OneIn(4)) graph.Output(absl::StrCat("each_", Name(op)), parts);
  };
  for (const Op op : UnaryReductions(IsComplex(type) ? type : other)) {
    if (MayOverflowOnTheWay(op, type, data) || MayOverflowOnTheWay(op, other, data)) continue;
    if (op == Op::kNrm2 || random.OneIn(4)) output(op, ApplyReduction(graph, op, x));
  }
  if (data != Data::kWide && data != Data::kHuge && data != Data::kTiny) {
    if (random.OneIn(4)) output(Op::kDot, graph.Dot(x, x));
    if (random.OneIn(4)) output(Op::kDotc, graph.Dotc(x, x));
  }
  return trial.Check(graph, OffOrReport(random));
}

// `layout` among pieces of other lengths, layouts and types, each in a buffer of its own.
absl::Status Lists(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const bool mixed = random.OneIn(2);
  const bool paired = random.OneIn(3);
  const int64_t pieces = random.Between(2, 6);
  const int64_t place = random.Between(0, pieces - 1);
  Batch x;
  Batch y;
  DType strictest = type;  // Complex, if any piece is.
  for (int64_t k = 0; k < pieces; ++k) {
    const int64_t n = random.Between(0, random.Pick({3, 70, 1500}));
    const Piece piece = k == place ? layout : AnyLayout(n, random.Between(1, 3), random);
    const DType own = mixed && k != place ? random.Pick(kElementTypes) : type;
    if (IsComplex(own)) strictest = own;
    x.push_back(trial.Add(own, piece, Data::kSparse, random));
    if (paired) y.push_back(trial.Add(own, PartnerOf(piece, random), Data::kUniform, random));
  }
  if (!paired && random.OneIn(2)) return CheckRecipe(trial, x, random);
  Graph graph;
  if (paired) {
    graph.Axpy(random.Uniform(), y, x);
    graph.Output("dot", graph.Dot(x, y));
  } else {
    graph.Scal(x, random.Uniform());
  }
  OutputSomeReductions(graph, x, strictest, random);
  return trial.Check(graph, AnyMode(random));
}

// One item of `layout` among other whole vectors, whose sums and counts are only merged.
absl::Status MergedLists(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kSparse, Data::kSparse, Data::kNonfinite});
  const bool paired = random.OneIn(3);
  const int64_t pieces = random.Between(2, 6);
  const int64_t place = random.Between(0, pieces - 1);
  Batch x;
  Batch y;
  for (int64_t k = 0; k < pieces; ++k) {
    Piece piece = AnyLayout(random.Between(0, random.Pick({3, 70, 3000})), 1, random);
    if (k == place) piece = {.offset = layout.offset, .n = layout.n, .inc = layout.inc};
    x.push_back(trial.Add(type, piece, k == place ? data : Data::kSparse, random));
    if (paired) y.push_back(trial.Add(type, PartnerOf(piece, random), Data::kUniform, random));
  }
  Graph graph;
  if (random.OneIn(2)) paired ? graph.Axpy(0.5, y, x) : graph.Scal(x, -0.5);
  const Value norm = graph.Merge(graph.Nrm2(x));
  graph.Output("norm", norm, DType::kF64);
  for (const Op op : {Op::kAsum, Op::kSum, Op::kCountZero}) {
    if (random.OneIn(3)) graph.Output(Name(op), graph.Merge(ApplyReduction(graph, op, x)));
  }
  if (paired) graph.Output("dot", graph.Merge(graph.Dot(x, y)));
  if (random.OneIn(2)) graph.Scal(x, UnitFactors(norm));
  return trial.Check(graph, AnyMode(random));
}

// All the arithmetic on values, reductions of one, and outputs that are stored in buffers.
absl::Status Values(const Client& client, DType type, const Piece& layout, Random& random) {
  Trial trial(client);
  const Data data = random.Pick({Data::kSparse, Data::kNonfinite});
  const Piece x = trial.Add(type, layout, data, random);
  Graph graph;
  const Value a = graph.Amax(x);
  const Value b = graph.Load(trial.Add(DType::kF64, {.n = layout.count}, data, random));
  for (const Op op : OpsOfKind(OpKind::kArithmetic)) graph.Output(Name(op), ApplyToPair(op, b, a));
  OutputSomeReductions(graph, a - b, DType::kF64, random);
  const auto place = [&](DType stored) {
    return Destination{trial.Add(HostArray(stored, 2 * layout.count)).buffer, 1,
                       random.Between(1, 2)};
  };
  graph.Store("position", graph.Iamax(x), place(random.Pick({DType::kI32, DType::kI64})));
  graph.Store("largest", a,
              place(random.Pick({DType::kF16, DType::kBf16, DType::kF32, DType::kF64})));
  return trial.Check(graph, OffOrReport(random));
}

constexpr auto kSweeps = std::to_array<Sweep>({
    {"reductions", Reductions},
    {"extreme_ranges", Ranges},
    {"ties_and_nans", TiesAndNans},
    {"scal", Scals},
    {"axpy", Axpys},
    {"copy", Copies},
    {"rotations", Rotations},
    {"dot", Dots},
    {"queries", Queries},
    {"fused_passes", Fusions},
    {"merges", Merges},
    {"recipes", Recipes},
    {"extreme_recipes", RecipesAtTheLimits},
    {"ragged_lists", Lists},
    {"merged_lists", MergedLists},
    {"values", Values, FewLayouts},
    {"many_items_fused", Fusions, ManyItems},
    {"many_items_recipes", Recipes, ManyItems},
    {"block_tile_reductions", ReductionsOfCopy, BlockTileLayouts},
    {"block_tile_axpy", Axpys, BlockTileLayouts},
    {"block_tile_copy", Copies, BlockTileLayouts},
    {"block_tile_rotations", Rotations, BlockTileLayouts},
    {"block_tile_dot", Dots, BlockTileLayouts},
    {"block_tile_queries", Queries, BlockTileLayouts},
    {"block_tile_fused", Fusions, BlockTileLayouts},
    {"block_tile_merges", Merges, BlockTileLayouts},
    {"block_tile_recipes", Recipes, BlockTileLayouts},
    {"block_tile_extreme_recipes", RecipesAtTheLimits, BlockTileLayouts},
    {"rows_of_waves_fused", Fusions, RowsOfSeveralWaves},
    {"rows_of_waves_feedback", ReductionsAroundFeedback, RowsOfSeveralWaves},
    {"rows_of_waves_extreme_recipes", RecipesAtTheLimits, RowsOfSeveralWaves},
    {"few_elements_norms_and_peaks", NormsAndPeaks, FewElements},
    {"few_elements_dot", Dots, FewElements},
    {"few_elements_fused", Fusions, FewElements},
    {"few_elements_recipes", Recipes, FewElements},
    {"few_elements_extreme_recipes", RecipesAtTheLimits, FewElements},
    {"few_elements_rescalings", Rescalings, FewElements},
    {"tiny_lists", Lists, ManyTinyRows},
    {"many_tiny_recipes", Recipes, ManyTinyRows},
    {"long_rotations", Rotations, LongVectors},
    {"long_queries", Queries, RowsOfLongQuery},
    {"large_short_rows", LargeRead, ShortRowsToRepeat, /*large=*/true},
    {"large_fused", LargeFusion, LayoutsToRepeat, /*large=*/true},
    {"large_feedback", LargeFeedback, LayoutsToRepeat, /*large=*/true},
    {"large_paired", LargePair, LayoutsToRepeat, /*large=*/true},
});

}  // namespace

std::span<const Sweep> Sweeps() { return kSweeps; }

std::vector<DType> TypesToSweep(const Sweep& sweep, Effort effort) {
  // A large job is slow on a simulated device, so only one real type of each size takes it.
  if (sweep.large && effort == Effort::kLight) return {DType::kBf16, DType::kF32, DType::kF64};
  return {kElementTypes.begin(), kElementTypes.end()};
}

SweepResult RunSweep(const Client& client, const Sweep& sweep, DType type, Effort effort) {
  auto seed = static_cast<uint64_t>(type);
  for (const char c : std::string_view(sweep.name)) seed = seed * 131 + c;
  Random random(seed);
  SweepResult result;
  for (const Piece& layout : sweep.layouts(type, effort, random)) {
    const absl::Status verdict = sweep.check(client, type, layout, random);
    ++result.jobs;
    if (!verdict.ok()) result.failures.emplace_back(verdict.message());
  }
  if (result.jobs == 0) result.failures.push_back(absl::StrCat("no job ran on ", Name(type)));
  return result;
}

}  // namespace blasd::conformance
