#include "server/engine/job.h"

#include <bit>
#include <complex>
#include <utility>

#include "absl/hash/hash.h"
#include "contract/spin.h"

namespace blasd::engine {
namespace {

// By its bits, so that a NaN equals itself and -0 differs from 0.
uint64_t Bits(double number) { return std::bit_cast<uint64_t>(number); }

template <typename H>
H Mix(H state, const Constant& constant) {
  const auto number =
      std::visit([](auto value) { return std::complex<double>(value); }, constant.value);
  return H::combine(std::move(state), constant.value.index(), Bits(number.real()),
                    Bits(number.imag()), constant.name, constant.minimum.has_value(),
                    Bits(constant.minimum.value_or(0)));
}

template <typename H>
H Mix(H state, NodeRef node) {
  return H::combine(std::move(state), node.index);
}

template <typename H>
H Mix(H state, const NodeSpec& node) {
  for (const Batch* batch : {&node.x, &node.y}) {
    for (const Piece& p : *batch) {
      state = H::combine(std::move(state), p.buffer, p.offset, p.n, p.inc, p.stride, p.count);
    }
  }
  for (const Operand& operand : node.operands) {
    state = std::visit([&](const auto& source) { return Mix(std::move(state), source); }, operand);
    state = H::combine(std::move(state), operand.index());
  }
  return H::combine(std::move(state), node.op, node.x.size(), node.y.size(), node.operands.size());
}

template <typename H>
H Mix(H state, const WholeGraph& graph) {
  for (const NodeSpec& node : graph.spec.nodes) state = Mix(std::move(state), node);
  for (const OutputSpec& output : graph.spec.outputs) {
    const Destination to = output.destination.value_or(Destination());
    state = H::combine(std::move(state), output.name, output.node, output.type,
                       output.destination.has_value(), to.buffer, to.offset, to.stride);
  }
  return H::combine(std::move(state), graph.spec.nodes.size(), graph.spec.outputs.size(),
                    graph.check);
}

template <typename H>
H Mix(H state, const PreparedRun& run) {
  for (const Constant& scalar : run.bindings.scalars) state = Mix(std::move(state), scalar);
  return H::combine(std::move(state), run.bindings.scalars.size(), run.bindings.buffers,
                    run.graph_id);
}

struct Hashed {
  const JobSource& source;

  template <typename H>
  friend H AbslHashValue(H state, const Hashed& job) {
    return std::visit([&](const auto& source) { return Mix(std::move(state), source); },
                      job.source);
  }
};

}  // namespace

uint64_t Fingerprint(const JobSource& source) { return absl::Hash<Hashed>()({source}); }

absl::Status AcceptedJob::Wait(Abandoned abandoned) const {
  if (SpinUntil([this] { return done.HasBeenNotified(); })) return absl::OkStatus();
  while (!done.WaitForNotificationWithTimeout(kAbandonedPollPeriod)) {
    if (abandoned()) return absl::CancelledError("the wait was cancelled; the job goes on");
  }
  return absl::OkStatus();
}

}  // namespace blasd::engine
