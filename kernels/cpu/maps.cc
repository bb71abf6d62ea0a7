#include "kernels/cpu/maps.h"

#include "kernels/cpu/targets.h"
#include "kernels/dispatch.h"

// Highway compiles the rest of this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/maps.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/gaps_inl.h"
#include "kernels/cpu/transpose_inl.h"
#include "kernels/cpu/writes_inl.h"

HWY_BEFORE_NAMESPACE();
namespace blasd::kernels::cpu::HWY_NAMESPACE {

template <typename E, typename Bits = typename E::Bits, typename Real = typename E::Real>
constexpr Maps<Bits, Real> MakeMaps() {
  // A real write does not tell the parts of an element apart.
  using F = std::conditional_t<sizeof(Bits) == 2, E, NativeFormat<Real>>;
  Maps<Bits, Real> maps = {.copy = Copy<Bits>,
                           .write = Write<F>,
                           .write_while_normal = WriteWhileNormal<F>,
                           .transpose = Transposer<Bits, E::kParts>::Transpose};
  if constexpr (E::kComplex) maps.write_complex = WriteComplex<F>;
  if constexpr (kHasTrueMasks && sizeof(Bits) == 2) {
    maps.gather = MoveAcrossGaps<Bits, /*kToMemory=*/false>;
    maps.scatter = MoveAcrossGaps<Bits, /*kToMemory=*/true>;
  }
  return maps;
}

template <DType kType>
constexpr auto kMaps = MakeMaps<Element<kType>>();

const void* MapsOf(DType type) {
  return VisitType(type, [](auto tag) -> const void* { return &kMaps<decltype(tag)::value>; });
}

}  // namespace blasd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blasd::kernels::cpu {

HWY_EXPORT(MapsOf);

template <typename Bits, typename Real>
const Maps<Bits, Real>& Maps<Bits, Real>::Get(DType type) {
  return *static_cast<const Maps*>(HWY_DYNAMIC_DISPATCH(MapsOf)(type));
}

template struct Maps<uint16_t, float>;
template struct Maps<uint32_t, float>;
template struct Maps<uint64_t, double>;

}  // namespace blasd::kernels::cpu
#endif
