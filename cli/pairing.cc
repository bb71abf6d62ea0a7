#include "cli/pairing.h"

#include <algorithm>
#include <vector>

#include "blasd/error.h"

namespace blasd::cli {
namespace {

using Chosen = GraphInputs::Chosen;
using Source = GraphInputs::Source;

absl::Status CheckNames(const std::vector<Source>& x, const std::vector<Source>& y) {
  if (x.size() == 1 || y.size() == 1) return absl::OkStatus();
  for (size_t i = 0; i < std::max(x.size(), y.size()); ++i) {
    const auto among_several = [i](const auto& side) {
      return i < side.size() && side[i].among_several;
    };
    const auto name = [i](const auto& side) {
      return i < side.size() ? absl::StrCat("tensor '", side[i].tensor->name, "'") : "nothing";
    };
    if ((!among_several(x) && !among_several(y)) || name(x) == name(y)) continue;
    return Fail(Error::kInvalidValue, "tensors are paired by name, but x has ", name(x),
                " where y has ", name(y), "; to pair others, list them one by one");
  }
  return absl::OkStatus();
}

// Axes of length 1 make no difference, and a flat vector goes with any shape.
bool DifferInShape(formats::Shape a, formats::Shape b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a.size() > 1 && b.size() > 1 && a != b;
}

absl::Status CheckShapes(const std::vector<Source>& x, const std::vector<Source>& y) {
  for (size_t i = 0; x.size() == y.size() && i < x.size(); ++i) {
    if (!DifferInShape(x[i].shape, y[i].shape)) continue;
    return Fail(Error::kInvalidValue, "x has '", x[i].tensor->name, "' as ",
                formats::ToText(x[i].shape), " and y has '", y[i].tensor->name, "' as ",
                formats::ToText(y[i].shape), "; paired tensors must have one shape");
  }
  return absl::OkStatus();
}

// If `one` is a single vector, repeats it for each vector of `many`.
void Repeat(Chosen& one, const Chosen& many) {
  if (one.batch.size() != 1 || one.batch.front().count != 1) return;
  int64_t vectors = 0;
  for (const Piece& piece : many.batch) vectors += std::max<int64_t>(piece.count, 0);
  if (vectors == 1) return;
  one.batch.front().stride = 0;
  one.batch.front().count = vectors;
  one.result_shape = many.result_shape;
}

}  // namespace

absl::Status PairUp(Chosen& x, Chosen& y, bool writes_y) {
  BLASD_RETURN_IF_ERROR(CheckNames(x.sources, y.sources));
  BLASD_RETURN_IF_ERROR(CheckShapes(x.sources, y.sources));
  Repeat(x, y);
  if (!writes_y) Repeat(y, x);
  return absl::OkStatus();
}

}  // namespace blasd::cli
