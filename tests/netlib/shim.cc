// Fortran's level-1 BLAS on a daemon, for LD_PRELOAD. Each call uploads its vectors, runs one job
// and downloads what it wrote. Routines that blasd lacks stay with the system's library.
#include <algorithm>
#include <complex>
#include <cstdlib>
#include <iostream>
#include <span>

#include "blasd/blas.h"

namespace blasd {
namespace {

// BLAS has no way to report an error.
void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::_Exit(EXIT_FAILURE);
}

template <typename T>
T Require(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

const Client& Daemon() {
  static const Client client = Require(Client::Connect());
  return client;
}

// The memory that a vector spans, gaps included.
template <typename T>
std::span<T> Extent(int n, T* x, int inc) {
  return {x, n > 0 ? 1 + static_cast<size_t>(n - 1) * std::abs(inc) : 0};
}

template <typename T>
Buffer Upload(int n, const T* x, int inc) {
  return Require(Daemon().Upload(Extent(n, x, inc)));
}

template <typename T>
void Download(const Buffer& buffer, T* x) {
  std::ranges::copy(Require(buffer.Download<T>()), x);
}

template <typename Result, typename Routine, typename T>
Result Reduce(Routine routine, int n, const T* x, int incx) {
  Result result{};
  Require(routine(Daemon(), n, Upload(n, x, incx), incx, &result));
  return result;
}

template <typename Routine, typename T>
T Dot(Routine routine, int n, const T* x, int incx, const T* y, int incy) {
  T result{};
  Require(routine(Daemon(), n, Upload(n, x, incx), incx, Upload(n, y, incy), incy, &result));
  return result;
}

template <typename Alpha, typename T>
void Scal(int n, Alpha alpha, T* x, int incx) {
  const Buffer buffer = Upload(n, x, incx);
  Require(blas::scal(Daemon(), n, alpha, buffer, incx));
  Download(buffer, x);
}

template <typename T>
void Axpy(int n, T alpha, const T* x, int incx, T* y, int incy) {
  const Buffer buffer = Upload(n, y, incy);
  Require(blas::axpy(Daemon(), n, alpha, Upload(n, x, incx), incx, buffer, incy));
  Download(buffer, y);
}

template <typename T>
void Copy(int n, const T* x, int incx, T* y, int incy) {
  // Netlib lets a copy write one element n times, which blasd refuses. Only the last write counts.
  if (incy == 0 && n > 1) return Copy(1, incx < 0 ? x : &Extent(n, x, incx).back(), 1, y, 1);
  const Buffer buffer = Upload(n, y, incy);
  Require(blas::copy(Daemon(), n, Upload(n, x, incx), incx, buffer, incy));
  Download(buffer, y);
}

using C64 = std::complex<float>;
using C128 = std::complex<double>;

// Fortran returns a complex number in registers, as C does with a struct of its two parts.
struct FortranC64 {
  float real;
  float imag;
};
struct FortranC128 {
  double real;
  double imag;
};

FortranC64 ToFortran(C64 z) { return {z.real(), z.imag()}; }
FortranC128 ToFortran(C128 z) { return {z.real(), z.imag()}; }
float ToFortran(float x) { return x; }
double ToFortran(double x) { return x; }

}  // namespace

// Fortran passes every argument by reference.
#define BLASD_REDUCTION(name, routine, Result, T)                     \
  extern "C" Result name(const int& n, const T* x, const int& incx) { \
    return Reduce<Result>(blas::routine, n, x, incx);                 \
  }
#define BLASD_DOT(name, routine, Result, T)                                                        \
  extern "C" Result name(const int& n, const T* x, const int& incx, const T* y, const int& incy) { \
    return ToFortran(Dot(blas::routine, n, x, incx, y, incy));                                     \
  }
#define BLASD_SCAL(name, Alpha, T)                                                \
  extern "C" void name(const int& n, const Alpha& alpha, T* x, const int& incx) { \
    Scal(n, alpha, x, incx);                                                      \
  }
#define BLASD_WRITES(prefix, T)                                                                  \
  BLASD_SCAL(prefix##scal_, T, T)                                                                \
  extern "C" void prefix##axpy_(const int& n, const T& alpha, const T* x, const int& incx, T* y, \
                                const int& incy) {                                               \
    Axpy(n, alpha, x, incx, y, incy);                                                            \
  }                                                                                              \
  extern "C" void prefix##copy_(const int& n, const T* x, const int& incx, T* y,                 \
                                const int& incy) {                                               \
    Copy(n, x, incx, y, incy);                                                                   \
  }

BLASD_WRITES(s, float)
BLASD_WRITES(d, double)
BLASD_WRITES(c, C64)
BLASD_WRITES(z, C128)
BLASD_SCAL(csscal_, float, C64)
BLASD_SCAL(zdscal_, double, C128)

BLASD_REDUCTION(snrm2_, nrm2, float, float)
BLASD_REDUCTION(dnrm2_, nrm2, double, double)
BLASD_REDUCTION(scnrm2_, nrm2, float, C64)
BLASD_REDUCTION(dznrm2_, nrm2, double, C128)
BLASD_REDUCTION(sasum_, asum, float, float)
BLASD_REDUCTION(dasum_, asum, double, double)
BLASD_REDUCTION(scasum_, asum, float, C64)
BLASD_REDUCTION(dzasum_, asum, double, C128)
BLASD_REDUCTION(isamax_, iamax, int, float)
BLASD_REDUCTION(idamax_, iamax, int, double)
BLASD_REDUCTION(icamax_, iamax, int, C64)
BLASD_REDUCTION(izamax_, iamax, int, C128)

BLASD_DOT(sdot_, dot, float, float)
BLASD_DOT(ddot_, dot, double, double)
BLASD_DOT(cdotu_, dot, FortranC64, C64)
BLASD_DOT(zdotu_, dot, FortranC128, C128)
BLASD_DOT(cdotc_, dotc, FortranC64, C64)
BLASD_DOT(zdotc_, dotc, FortranC128, C128)

}  // namespace blasd
