#include "blasd/blas.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "blasd/error.h"

namespace blasd::blas {
namespace {

// One routine with its arguments, in any of the three forms.
struct Call {
  Op op;
  std::optional<Alpha> alpha;
  absl::StatusOr<Batch> x;
  absl::StatusOr<Batch> y = Batch();
  std::optional<Result> result;
};

Batch Plain(int64_t n, Pointer at, int64_t inc) {
  return {{.buffer = at.buffer, .offset = at.offset, .n = n, .inc = inc}};
}

Batch Strided(int64_t n, Pointer at, int64_t inc, int64_t stride, int64_t count) {
  return {{.buffer = at.buffer,
           .offset = at.offset,
           .n = n,
           .inc = inc,
           .stride = stride,
           .count = count}};
}

absl::StatusOr<Batch> Listed(int64_t n, Pointers list, int64_t inc, int64_t count) {
  if (count > std::ssize(list)) {
    return Fail(Error::kInvalidPointer, "batch_count is ", count, ", but an array has only ",
                list.size(), " pointers");
  }
  // A list cannot have a negative length, so one piece carries the count for the daemon to judge.
  if (count <= 0 && !list.empty()) return Strided(n, list.front(), inc, 0, count);
  Batch batch;
  for (int64_t i = 0; i < count; ++i) {
    batch.push_back({.buffer = list[i].buffer, .offset = list[i].offset, .n = n, .inc = inc});
  }
  return batch;
}

Operand AddAlpha(const Alpha& alpha, GraphSpec& graph) {
  const auto* element = std::get_if<Pointer>(&alpha.source);
  if (element == nullptr) return Constant{.value = std::get<Scalar>(alpha.source)};
  graph.nodes.push_back({.op = Op::kLoad, .x = Plain(1, *element, 1)});
  return NodeRef{static_cast<uint32_t>(graph.nodes.size() - 1)};
}

OutputSpec OutputTo(const Result& result, uint32_t node) {
  OutputSpec output{.name = "result", .node = node};
  if (const auto* elements = std::get_if<Pointer>(&result.target)) {
    output.destination = {.buffer = elements->buffer, .offset = elements->offset};
  } else {
    output.type = std::get<Result::Host>(result.target).type;
  }
  return output;
}

absl::Status Run(const Handle& handle, Call call) {
  NodeSpec node{.op = call.op};
  BLASD_ASSIGN_OR_RETURN(node.x, std::move(call.x));
  BLASD_ASSIGN_OR_RETURN(node.y, std::move(call.y));
  // No pointers and no items: a quick return, with no buffer to tell the daemon about.
  if (node.x.empty() || (IsPaired(call.op) && node.y.empty())) return absl::OkStatus();

  const auto* host = call.result ? std::get_if<Result::Host>(&call.result->target) : nullptr;
  if (host != nullptr && host->address == nullptr && node.x.front().count > 0) {
    return Fail(Error::kInvalidPointer, "result is null");
  }

  GraphSpec graph;
  if (call.alpha) node.operands.push_back(AddAlpha(*call.alpha, graph));
  if (call.result) graph.outputs.push_back(OutputTo(*call.result, graph.nodes.size()));
  graph.nodes.push_back(std::move(node));

  const Outcome outcome = handle.client.Run(graph, handle.options);
  for (const Output& output : outcome.outputs) {
    if (host != nullptr) output.data.copy(static_cast<char*>(host->address), output.data.size());
  }
  return outcome.status;
}

}  // namespace

absl::Status scal(const Handle& handle, int64_t n, Alpha alpha, Pointer x, int64_t incx) {
  return Run(handle, {.op = Op::kScal, .alpha = alpha, .x = Plain(n, x, incx)});
}

absl::Status scal_batched(const Handle& handle, int64_t n, Alpha alpha, Pointers x, int64_t incx,
                          int64_t batch_count) {
  return Run(handle, {.op = Op::kScal, .alpha = alpha, .x = Listed(n, x, incx, batch_count)});
}

absl::Status scal_strided_batched(const Handle& handle, int64_t n, Alpha alpha, Pointer x,
                                  int64_t incx, int64_t stride_x, int64_t batch_count) {
  return Run(handle,
             {.op = Op::kScal, .alpha = alpha, .x = Strided(n, x, incx, stride_x, batch_count)});
}

absl::Status axpy(const Handle& handle, int64_t n, Alpha alpha, Pointer x, int64_t incx, Pointer y,
                  int64_t incy) {
  return Run(handle,
             {.op = Op::kAxpy, .alpha = alpha, .x = Plain(n, x, incx), .y = Plain(n, y, incy)});
}

absl::Status axpy_batched(const Handle& handle, int64_t n, Alpha alpha, Pointers x, int64_t incx,
                          Pointers y, int64_t incy, int64_t batch_count) {
  return Run(handle, {.op = Op::kAxpy,
                      .alpha = alpha,
                      .x = Listed(n, x, incx, batch_count),
                      .y = Listed(n, y, incy, batch_count)});
}

absl::Status axpy_strided_batched(const Handle& handle, int64_t n, Alpha alpha, Pointer x,
                                  int64_t incx, int64_t stride_x, Pointer y, int64_t incy,
                                  int64_t stride_y, int64_t batch_count) {
  return Run(handle, {.op = Op::kAxpy,
                      .alpha = alpha,
                      .x = Strided(n, x, incx, stride_x, batch_count),
                      .y = Strided(n, y, incy, stride_y, batch_count)});
}

absl::Status copy(const Handle& handle, int64_t n, Pointer x, int64_t incx, Pointer y,
                  int64_t incy) {
  return Run(handle, {.op = Op::kCopy, .x = Plain(n, x, incx), .y = Plain(n, y, incy)});
}

absl::Status copy_batched(const Handle& handle, int64_t n, Pointers x, int64_t incx, Pointers y,
                          int64_t incy, int64_t batch_count) {
  return Run(handle, {.op = Op::kCopy,
                      .x = Listed(n, x, incx, batch_count),
                      .y = Listed(n, y, incy, batch_count)});
}

absl::Status copy_strided_batched(const Handle& handle, int64_t n, Pointer x, int64_t incx,
                                  int64_t stride_x, Pointer y, int64_t incy, int64_t stride_y,
                                  int64_t batch_count) {
  return Run(handle, {.op = Op::kCopy,
                      .x = Strided(n, x, incx, stride_x, batch_count),
                      .y = Strided(n, y, incy, stride_y, batch_count)});
}

absl::Status nrm2(const Handle& handle, int64_t n, Pointer x, int64_t incx, Result result) {
  return Run(handle, {.op = Op::kNrm2, .x = Plain(n, x, incx), .result = result});
}

absl::Status nrm2_batched(const Handle& handle, int64_t n, Pointers x, int64_t incx,
                          int64_t batch_count, Result results) {
  if (x.empty() && (n < 0 || incx <= 0 || batch_count < 0)) {
    return Fail(Error::kInvalidValue, "n is ", n, ", incx ", incx, " and batch_count ", batch_count,
                "; nrm2 takes no negative size, and only a positive incx");
  }
  return Run(handle, {.op = Op::kNrm2, .x = Listed(n, x, incx, batch_count), .result = results});
}

absl::Status nrm2_strided_batched(const Handle& handle, int64_t n, Pointer x, int64_t incx,
                                  int64_t stride_x, int64_t batch_count, Result results) {
  return Run(handle,
             {.op = Op::kNrm2, .x = Strided(n, x, incx, stride_x, batch_count), .result = results});
}

absl::Status asum(const Handle& handle, int64_t n, Pointer x, int64_t incx, Result result) {
  return Run(handle, {.op = Op::kAsum, .x = Plain(n, x, incx), .result = result});
}

absl::Status asum_batched(const Handle& handle, int64_t n, Pointers x, int64_t incx,
                          int64_t batch_count, Result results) {
  return Run(handle, {.op = Op::kAsum, .x = Listed(n, x, incx, batch_count), .result = results});
}

absl::Status asum_strided_batched(const Handle& handle, int64_t n, Pointer x, int64_t incx,
                                  int64_t stride_x, int64_t batch_count, Result results) {
  return Run(handle,
             {.op = Op::kAsum, .x = Strided(n, x, incx, stride_x, batch_count), .result = results});
}

absl::Status iamax(const Handle& handle, int64_t n, Pointer x, int64_t incx, Result result) {
  return Run(handle, {.op = Op::kIamax, .x = Plain(n, x, incx), .result = result});
}

absl::Status iamax_batched(const Handle& handle, int64_t n, Pointers x, int64_t incx,
                           int64_t batch_count, Result results) {
  return Run(handle, {.op = Op::kIamax, .x = Listed(n, x, incx, batch_count), .result = results});
}

absl::Status iamax_strided_batched(const Handle& handle, int64_t n, Pointer x, int64_t incx,
                                   int64_t stride_x, int64_t batch_count, Result results) {
  return Run(
      handle,
      {.op = Op::kIamax, .x = Strided(n, x, incx, stride_x, batch_count), .result = results});
}

absl::Status iamin(const Handle& handle, int64_t n, Pointer x, int64_t incx, Result result) {
  return Run(handle, {.op = Op::kIamin, .x = Plain(n, x, incx), .result = result});
}

absl::Status iamin_batched(const Handle& handle, int64_t n, Pointers x, int64_t incx,
                           int64_t batch_count, Result results) {
  return Run(handle, {.op = Op::kIamin, .x = Listed(n, x, incx, batch_count), .result = results});
}

absl::Status iamin_strided_batched(const Handle& handle, int64_t n, Pointer x, int64_t incx,
                                   int64_t stride_x, int64_t batch_count, Result results) {
  return Run(
      handle,
      {.op = Op::kIamin, .x = Strided(n, x, incx, stride_x, batch_count), .result = results});
}

absl::Status dot(const Handle& handle, int64_t n, Pointer x, int64_t incx, Pointer y, int64_t incy,
                 Result result) {
  return Run(handle,
             {.op = Op::kDot, .x = Plain(n, x, incx), .y = Plain(n, y, incy), .result = result});
}

absl::Status dot_batched(const Handle& handle, int64_t n, Pointers x, int64_t incx, Pointers y,
                         int64_t incy, int64_t batch_count, Result results) {
  return Run(handle, {.op = Op::kDot,
                      .x = Listed(n, x, incx, batch_count),
                      .y = Listed(n, y, incy, batch_count),
                      .result = results});
}

absl::Status dot_strided_batched(const Handle& handle, int64_t n, Pointer x, int64_t incx,
                                 int64_t stride_x, Pointer y, int64_t incy, int64_t stride_y,
                                 int64_t batch_count, Result results) {
  return Run(handle, {.op = Op::kDot,
                      .x = Strided(n, x, incx, stride_x, batch_count),
                      .y = Strided(n, y, incy, stride_y, batch_count),
                      .result = results});
}

absl::Status dotc(const Handle& handle, int64_t n, Pointer x, int64_t incx, Pointer y, int64_t incy,
                  Result result) {
  return Run(handle,
             {.op = Op::kDotc, .x = Plain(n, x, incx), .y = Plain(n, y, incy), .result = result});
}

absl::Status dotc_batched(const Handle& handle, int64_t n, Pointers x, int64_t incx, Pointers y,
                          int64_t incy, int64_t batch_count, Result results) {
  return Run(handle, {.op = Op::kDotc,
                      .x = Listed(n, x, incx, batch_count),
                      .y = Listed(n, y, incy, batch_count),
                      .result = results});
}

absl::Status dotc_strided_batched(const Handle& handle, int64_t n, Pointer x, int64_t incx,
                                  int64_t stride_x, Pointer y, int64_t incy, int64_t stride_y,
                                  int64_t batch_count, Result results) {
  return Run(handle, {.op = Op::kDotc,
                      .x = Strided(n, x, incx, stride_x, batch_count),
                      .y = Strided(n, y, incy, stride_y, batch_count),
                      .result = results});
}

}  // namespace blasd::blas
