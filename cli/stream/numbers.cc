#include "cli/stream/numbers.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <type_traits>
#include <vector>

#include "cli/formats/scratch.h"

namespace blasd::stream {
namespace {

// A real number is counted as a complex one whose imaginary part is 0.
template <typename Part>
void Count(Part re, Part im, int64_t item, Finding& finding) {
  const auto either = [&](int kind) {
    return std::fpclassify(re) == kind || std::fpclassify(im) == kind;
  };
  finding.nan += either(FP_NAN);
  finding.inf += either(FP_INFINITE) && !either(FP_NAN);
  finding.zero += re == 0 && im == 0;
  finding.subnormal += either(FP_SUBNORMAL);
  if (!finding.first_nonfinite && finding.nan + finding.inf > 0) finding.first_nonfinite = {item};
}

template <typename Part>
absl::Status RoundAs(const Array& value, formats::Store& to, Finding& finding) {
  const int64_t parts = IsComplex(value.type) ? 2 : 1;
  return formats::ForEachBlock<double>(*value.now, [&](int64_t first, std::span<const double> in) {
    const std::vector<Part> out(in.begin(), in.end());
    if constexpr (std::is_floating_point_v<Part>) {
      for (int64_t i = 0; i < std::ssize(out); i += parts) {
        Count<Part>(out[i], parts == 2 ? out[i + 1] : 0, (first + i) / parts, finding);
      }
    }
    return to.Write(first * static_cast<int64_t>(sizeof(Part)), std::as_bytes(std::span(out)));
  });
}

}  // namespace

absl::StatusOr<Numbers> Numbers::Round(const Array& value, DType type, Finding& finding) {
  BLASD_ASSIGN_OR_RETURN(const formats::StorePtr data,
                         formats::Scratch(value.length * SizeOf(type)));
  const auto round = type == DType::kI32   ? RoundAs<int32_t>
                     : type == DType::kI64 ? RoundAs<int64_t>
                     : IsWide(type)        ? RoundAs<double>
                                           : RoundAs<float>;
  BLASD_RETURN_IF_ERROR(round(value, *data, finding));
  return Numbers{type, value.length, data};
}

}  // namespace blasd::stream
