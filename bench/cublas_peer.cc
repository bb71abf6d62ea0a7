#include <cublas_v2.h>

#include "bench/peer.h"
#include "blasd/error.h"

namespace blasd::bench {
namespace {

namespace hip = server::hip;

// Where cuBLAS reads and writes its scalars, on the device.
struct Scalars {
  double f64_norm;
  float f32_norm;
  float alpha;
  int peak;
};

absl::Status Check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return Fail(Error::kInternalError, "cuBLAS: ", cublasGetStatusString(status));
}

absl::Status Enqueue(cublasHandle_t blas, DType type, int n, void* x, bool chain,
                     Scalars* scalars) {
  if (type == DType::kF64) {
    return Check(cublasDnrm2(blas, n, static_cast<double*>(x), 1, &scalars->f64_norm));
  }
  if (type == DType::kC64) {
    return Check(cublasScnrm2(blas, n, static_cast<cuComplex*>(x), 1, &scalars->f32_norm));
  }
  auto* floats = static_cast<float*>(x);
  if (chain) BLASD_RETURN_IF_ERROR(Check(cublasSscal(blas, n, &scalars->alpha, floats, 1)));
  if (chain) BLASD_RETURN_IF_ERROR(Check(cublasIsamax(blas, n, floats, 1, &scalars->peak)));
  return Check(cublasSnrm2(blas, n, floats, 1, &scalars->f32_norm));
}

}  // namespace

absl::StatusOr<std::optional<PeerRun>> TimePeer(Stopwatch& watch, const conformance::HostArray& x,
                                                std::optional<float> alpha) {
  cublasHandle_t blas = nullptr;
  BLASD_RETURN_IF_ERROR(Check(cublasCreate(&blas)));
  const hip::Owned<cublasHandle_t, cublasDestroy> owner(blas);
  BLASD_RETURN_IF_ERROR(Check(cublasSetStream(blas, watch.stream())));
  BLASD_RETURN_IF_ERROR(Check(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE)));

  Scalars scalars = {.alpha = alpha.value_or(1)};
  BLASD_ASSIGN_OR_RETURN(const hip::DeviceBytes on_device, hip::NewDeviceBytes(sizeof(scalars)));
  BLASD_RETURN_IF_ERROR(
      Check(cublasSetVector(1, sizeof(scalars), &scalars, 1, on_device.get(), 1)));
  BLASD_RETURN_IF_ERROR(watch.Load(x.bytes()));
  BLASD_ASSIGN_OR_RETURN(const double seconds, watch.Time([&] {
    return Enqueue(blas, x.type(), static_cast<int>(x.length()), watch.data(), alpha.has_value(),
                   reinterpret_cast<Scalars*>(on_device.get()));
  }));
  BLASD_RETURN_IF_ERROR(
      Check(cublasGetVector(1, sizeof(scalars), on_device.get(), 1, &scalars, 1)));
  return PeerRun{seconds, x.type() == DType::kF64 ? scalars.f64_norm : scalars.f32_norm};
}

}  // namespace blasd::bench
