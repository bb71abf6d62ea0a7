#include "client_c/src/rules.h"

#include <cmath>
#include <initializer_list>
#include <utility>

#include "blasd/error.h"

namespace blasd::c {
namespace {

using kernels::Call;

std::optional<DType> TypeOf(int datatype) {
  for (const auto& [code, type] : {std::pair(blasd_datatype_f32_r, DType::kF32),
                                   {blasd_datatype_f64_r, DType::kF64},
                                   {blasd_datatype_f32_c, DType::kC64},
                                   {blasd_datatype_f64_c, DType::kC128},
                                   {blasd_datatype_f16_r, DType::kF16},
                                   {blasd_datatype_bf16_r, DType::kBf16}}) {
    if (datatype == code) return type;
  }
  return std::nullopt;
}

DType WorkingReal(DType type) { return IsWide(type) ? DType::kF64 : DType::kF32; }

// Whether rocBLAS has the _ex function for these types.
bool HasTypes(Op op, DType x, DType other, DType execution) {
  const DType real = WorkingReal(x);
  if (op == Op::kNrm2) return other == (IsComplex(x) ? real : x) && execution == real;
  if (IsReduction(op) && x == DType::kF32 && other == DType::kF64) return execution == other;
  const bool all_f16 = x == DType::kF16 && other == x && execution == x && op != Op::kRot;
  if (execution != (IsComplex(x) ? x : real) && !all_f16) return false;
  const bool takes_real = op == Op::kScal || op == (IsComplex(x) ? Op::kRot : Op::kAxpy);
  return other == x || (takes_real && other == real);
}

absl::Status CheckTypes(const Function& function, const Arguments& arguments) {
  if (!function.is_ex()) return absl::OkStatus();
  const auto [x, other] = TypesOf(function, arguments);
  const std::optional<DType> execution = TypeOf(arguments.execution_type);
  if (x && other && execution && (!IsPaired(function.op) || arguments.y_type == arguments.x_type) &&
      HasTypes(function.op, *x, *other, *execution)) {
    return absl::OkStatus();
  }
  const auto name = [](std::optional<DType> type) { return type ? Name(*type) : "unknown"; };
  return Fail(
      Error::kNotImplemented, "it does not take x of type ", name(x),
      IsPaired(function.op) ? absl::StrCat(", y of type ", name(TypeOf(arguments.y_type))) : "",
      " and ", IsReduction(function.op) ? "a result" : "factors", " of type ", name(other),
      " with the execution type ", name(execution),
      "; usually all have the type of x, but 16-bit data executes in f32, and nrm2 of complex data "
      "has a real result and execution type");
}

struct Pointer {
  const char* name;
  const void* address;
};

absl::Status RefuseNull(std::initializer_list<Pointer> pointers) {
  for (const auto& [name, address] : pointers) {
    if (address == nullptr) return FailAt(Error::kInvalidPointer, name, " is null");
  }
  return absl::OkStatus();
}

absl::Status RefuseNullVectors(Op op, const Arguments& a) {
  return IsPaired(op) ? RefuseNull({{"x", a.x}, {"y", a.y}}) : RefuseNull({{"x", a.x}});
}

absl::StatusOr<Work> CheckReduction(const Function& function, const Arguments& a) {
  if (IsPaired(function.op) && a.batch_count <= 0) return Work::kNothing;
  BLASD_RETURN_IF_ERROR(RefuseNull({{"result", a.result}}));
  if (a.batch_count <= 0) return Work::kNothing;
  if (ReturnsQuickly(function, a) && TypesOf(function, a).other) return Work::kZeroResults;
  if (!ReturnsQuickly(function, a)) BLASD_RETURN_IF_ERROR(RefuseNullVectors(function.op, a));
  BLASD_RETURN_IF_ERROR(CheckTypes(function, a));
  return Work::kCall;
}

// scal and axpy. Each form of each has an order of its own.
absl::StatusOr<Work> CheckScaling(const Function& function, const Arguments& a, bool host_mode) {
  const Op op = function.op;
  if (op == Op::kScal) BLASD_RETURN_IF_ERROR(CheckTypes(function, a));
  BLASD_RETURN_IF_ERROR(RefuseNull({{"alpha", a.alpha}}));
  if (op == Op::kAxpy) BLASD_RETURN_IF_ERROR(CheckTypes(function, a));
  if (op == Op::kScal && !function.is_ex()) BLASD_RETURN_IF_ERROR(RefuseNullVectors(op, a));
  if (host_mode &&
      kernels::ChangesNothing(op, kernels::LoadNumber(static_cast<const std::byte*>(a.alpha),
                                                      TypesOf(function, a).other.value()))) {
    return Work::kNothing;
  }
  if (op == Op::kAxpy && !host_mode && (a.x == nullptr || a.y == nullptr)) {
    return Work::kZeroAlphaOnly;
  }
  BLASD_RETURN_IF_ERROR(RefuseNullVectors(op, a));
  return Work::kCall;
}

bool IsIdentity(const Function& function, const Arguments& a) {
  if (function.form == Form::kBatched || a.stride_param != 0) return false;
  const DType type = TypesOf(function, a).other.value();
  return kernels::LoadNumber(static_cast<const std::byte*>(a.param), type).re == -2;
}

absl::Status WrittenTwice(const char* prefix, const char* name) {
  return FailAt(Error::kInvalidValue, absl::StrCat(prefix, name),
                " is 0, so an element would be written more than once");
}

// Fills in one argument of a call, whose sizes are set.
class Placer {
 public:
  Placer(const Function& function, bool reads_lists, Call& call)
      : is_list_(function.form == Form::kBatched), reads_lists_(reads_lists), call_(call) {}

  // One number for the whole call, or the results.
  void Plain(int index, const char* name, const void* address, DType type, int64_t stride = 0) {
    Place(index, name, address, type, /*is_list=*/false, 1, 1, stride);
  }

  void Items(int index, const char* name, const void* address, DType type, int64_t stride,
             int64_t inc = 1) {
    Place(index, name, address, type, is_list_, index <= Call::kY ? call_.n : 1, inc, stride);
  }

  // The same for numbers that rotg or rotmg writes.
  void Written(int index, const char* name, const void* address, DType type, int64_t stride) {
    Items(index, name, address, type, stride);
    if (stride == 0 && !is_list_ && call_.count > 1) status_.Update(WrittenTwice("stride_", name));
  }

  absl::Status status() && { return std::move(status_); }

 private:
  // No address space is larger, and a sum of a few such sizes cannot overflow.
  static constexpr double kMaxBytes = 0x1p57;

  void Place(int index, const char* name, const void* address, DType type, bool is_list, int64_t n,
             int64_t inc, int64_t stride) {
    if (n == 1) inc = 1;
    if (call_.count == 1) stride = 0;
    const int size = SizeOf(type);
    const auto reach = [&](int64_t steps, int64_t step) {
      return static_cast<double>(steps - 1) * std::fabs(static_cast<double>(step)) * size;
    };
    const size_t part_size = IsComplex(type) ? size / 2 : size;
    const size_t alignment = is_list ? sizeof(void*) : part_size;
    if (reinterpret_cast<uintptr_t>(address) % alignment != 0) {
      status_.Update(
          FailAt(Error::kInvalidPointer, name, " is not aligned to ", alignment, " bytes"));
    } else if (reach(n, inc) + reach(call_.count, stride) > kMaxBytes) {
      status_.Update(FailAt(Error::kInvalidSize, name, " reaches further than any memory"));
    } else {
      call_.arguments[index] = {.address = static_cast<std::byte*>(const_cast<void*>(address)),
                                .first = inc < 0 ? (1 - n) * inc * size : 0,
                                .inc = inc * size,
                                .stride = stride * size,
                                .type = type,
                                .is_list = is_list};
      if (is_list && reads_lists_) CheckList(name, static_cast<void* const*>(address), part_size);
    }
  }

  void CheckList(const char* name, void* const* pointers, size_t alignment) {
    for (int64_t item = 0; item < call_.count && status_.ok(); ++item) {
      const auto address = reinterpret_cast<uintptr_t>(pointers[item]);
      if (address != 0 && address % alignment == 0) continue;
      status_ = FailAt(
          Error::kInvalidPointer, absl::StrCat(name, "[", item, "]"),
          address == 0 ? " is null" : absl::StrCat(" is not aligned to ", alignment, " bytes"));
    }
  }

  const bool is_list_;
  const bool reads_lists_;
  Call& call_;
  absl::Status status_;
};

void PlaceOfGenerator(const Function& function, const Arguments& a, DType type, Placer& placer) {
  if (function.op == Op::kRot) {
    placer.Written(0, "a", a.a, type, a.stride_a);
    placer.Written(1, "b", a.b, type, a.stride_b);
    placer.Written(2, "c", a.c, WorkingReal(type), a.stride_c);
    placer.Written(3, "s", a.s, type, a.stride_s);
    return;
  }
  placer.Written(0, "d1", a.d1, type, a.stride_d1);
  placer.Written(1, "d2", a.d2, type, a.stride_d2);
  placer.Written(2, "x1", a.x1, type, a.stride_x1);
  placer.Items(3, "y1", a.y1, type, a.stride_y1);
  placer.Written(4, "param", a.param, type, a.stride_param);
}

absl::Status RefuseRepeatedWrites(const Call& call, int index, const char* name) {
  const kernels::CallArgument& vector = call.arguments[index];
  if (vector.inc != 0 && (vector.stride != 0 || vector.is_list || call.count == 1)) {
    return absl::OkStatus();
  }
  return WrittenTwice(vector.inc == 0 ? "inc" : "stride_", name);
}

// As in Netlib's BLAS, only the last element is left of a copy to one place.
void KeepLastElement(Call& call) {
  kernels::CallArgument& x = call.arguments[Call::kX];
  kernels::CallArgument& y = call.arguments[Call::kY];
  x.first += (call.n - 1) * x.inc;
  x.inc = y.inc = SizeOf(x.type);
  call.n = 1;
}

}  // namespace

Types TypesOf(const Function& function, const Arguments& arguments) {
  if (function.is_ex()) {
    const int other = IsReduction(function.op)  ? arguments.result_type
                      : function.op == Op::kRot ? arguments.cs_type
                                                : arguments.alpha_type;
    return {TypeOf(arguments.x_type), TypeOf(other)};
  }
  const DType integer = function.wide_integers ? DType::kI64 : DType::kI32;
  return {TypeOf(function.vector_type),
          YieldsPosition(function.op) ? integer : TypeOf(function.other_type)};
}

bool ReturnsQuickly(const Function& function, const Arguments& arguments) {
  return arguments.n <= 0 || arguments.batch_count <= 0 ||
         (arguments.incx <= 0 && !IsPaired(function.op));
}

absl::StatusOr<Work> CheckArguments(const Function& function, const Arguments& a, bool host_mode) {
  const Op op = function.op;
  if (IsReduction(op)) return CheckReduction(function, a);
  if (ReturnsQuickly(function, a)) return Work::kNothing;
  if (op == Op::kScal || op == Op::kAxpy) return CheckScaling(function, a, host_mode);
  if (function.generates) {
    BLASD_RETURN_IF_ERROR(
        op == Op::kRot
            ? RefuseNull({{"a", a.a}, {"b", a.b}, {"c", a.c}, {"s", a.s}})
            : RefuseNull(
                  {{"d1", a.d1}, {"d2", a.d2}, {"x1", a.x1}, {"y1", a.y1}, {"param", a.param}}));
    return Work::kCall;
  }
  if (op == Op::kRotm) {
    BLASD_RETURN_IF_ERROR(RefuseNull({{"param", a.param}}));
    if (host_mode && IsIdentity(function, a)) return Work::kNothing;
  }
  BLASD_RETURN_IF_ERROR(RefuseNullVectors(op, a));
  if (op == Op::kRot) BLASD_RETURN_IF_ERROR(RefuseNull({{"c", a.c}, {"s", a.s}}));
  BLASD_RETURN_IF_ERROR(CheckTypes(function, a));
  // Pivoting swaps a row with itself.
  const bool is_itself = a.x == a.y && a.incx == a.incy && a.stride_x == a.stride_y;
  return op == Op::kSwap && is_itself ? Work::kNothing : Work::kCall;
}

absl::StatusOr<Call> MakeCall(const Function& function, const Arguments& a, bool reads_lists) {
  const Op op = function.op;
  const Types types = TypesOf(function, a);
  const DType type = types.vectors.value();
  const DType other = types.other.value();
  Call call{.op = op,
            .generates = function.generates,
            .complex_factor = IsWrite(op) && IsComplex(other),
            .n = a.n,
            .count = a.batch_count};
  Placer placer(function, reads_lists, call);
  if (function.generates) {
    PlaceOfGenerator(function, a, type, placer);
  } else {
    placer.Items(Call::kX, "x", a.x, type, a.stride_x, a.incx);
    if (IsPaired(op)) placer.Items(Call::kY, "y", a.y, type, a.stride_y, a.incy);
    if (IsReduction(op)) placer.Plain(Call::kResult, "result", a.result, other, 1);
    if (op == Op::kScal || op == Op::kAxpy) placer.Plain(Call::kFactor, "alpha", a.alpha, other);
    if (op == Op::kRotm) placer.Items(Call::kFactor, "param", a.param, type, a.stride_param);
    if (op == Op::kRot) {
      placer.Plain(Call::kFactor, "c", a.c, IsComplex(other) ? WorkingReal(other) : other);
      placer.Plain(Call::kFactor + 1, "s", a.s, other);
    }
  }
  BLASD_RETURN_IF_ERROR(std::move(placer).status());
  if (function.generates) return call;
  if (op == Op::kCopy && call.arguments[Call::kY].inc == 0) KeepLastElement(call);
  if (WritesX(op)) BLASD_RETURN_IF_ERROR(RefuseRepeatedWrites(call, Call::kX, "x"));
  if (WritesY(op)) BLASD_RETURN_IF_ERROR(RefuseRepeatedWrites(call, Call::kY, "y"));
  return call;
}

}  // namespace blasd::c
