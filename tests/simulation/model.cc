#include "tests/simulation/model.h"

#include <algorithm>
#include <cmath>

#include "blasd/limits.h"

namespace blasd::engine {
namespace {

constexpr int64_t kRows = kModelLength / kModelRowLength;
constexpr int64_t kLargeCount = kMaxReplyBytes / sizeof(double) + 1;

Batch Rows(const ModelBuffer& buffer) {
  return {{.buffer = buffer.id, .n = kModelRowLength, .count = kRows}};
}

std::vector<double> Peaks(const std::vector<double>& elements) {
  std::vector<double> peaks(kRows);
  for (int64_t i = 0; i < kModelLength; ++i) {
    double& peak = peaks[i / kModelRowLength];
    peak = std::max(peak, std::abs(elements[i]));
  }
  return peaks;
}

}  // namespace

GraphSpec ModelJob::Spec() const {
  const Constant named{.value = alpha, .name = "alpha"};
  Batch measured = Rows(*y);
  GraphSpec spec;
  switch (kind) {
    case Kind::kRead:
      break;
    case Kind::kScal:
      spec.nodes = {{.op = Op::kScal, .x = Rows(*y), .operands = {named}}};
      break;
    case Kind::kAxpy:
      spec.nodes = {{.op = Op::kAxpy, .x = Rows(*x), .y = Rows(*y), .operands = {named}}};
      break;
    case Kind::kCopy:
      spec.nodes = {{.op = Op::kCopy, .x = Rows(*x), .y = Rows(*y)}};
      break;
    case Kind::kScratch:
      spec.nodes = {{.op = Op::kAmax, .x = Rows(*y)},
                    {.op = Op::kAmax, .operands = {NodeRef{0}}},
                    {.op = Op::kGreater, .operands = {NodeRef{1}, named}},
                    {.op = Op::kWhere, .operands = {NodeRef{2}, Constant{-1.0}, Constant{1.0}}},
                    {.op = Op::kScal, .x = Rows(*y), .operands = {NodeRef{3}}}};
      break;
    case Kind::kLarge:
      measured[0].stride = 0;
      measured[0].count = kLargeCount;
      break;
  }
  spec.outputs = {{.name = "peaks", .node = static_cast<uint32_t>(spec.nodes.size())}};
  spec.nodes.push_back({.op = Op::kAmax, .x = measured});
  return spec;
}

std::vector<double> ModelJob::Apply() const {
  const bool flips = kind == Kind::kScratch && std::ranges::max(Peaks(y->elements)) > alpha;
  for (int64_t i = 0; i < kModelLength; ++i) {
    double& element = y->elements[i];
    if (kind == Kind::kScal) element *= alpha;
    if (kind == Kind::kAxpy) element += alpha * x->elements[i];
    if (kind == Kind::kCopy) element = x->elements[i];
    if (flips) element = -element;
  }
  std::vector<double> peaks = Peaks(y->elements);
  if (kind == Kind::kLarge) peaks = std::vector<double>(kLargeCount, peaks[0]);
  return peaks;
}

}  // namespace blasd::engine
