#include "server/engine/admission.h"

#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "blasd/error.h"
#include "engine/graph/validate.h"
#include "engine/plan/plan.h"

namespace blasd::engine {
namespace {

// Generous for the small parts of a graph or a plan that each node or output brings.
constexpr size_t kBytesPerNode = 1024;

// What one run of a prepared graph would have been as a job of its own.
GraphSpec Bound(GraphSpec spec, const Bindings& bindings) {
  const absl::flat_hash_map<BufferId, BufferId> stand_ins(bindings.buffers.begin(),
                                                          bindings.buffers.end());
  absl::flat_hash_map<std::string, Scalar> scalars;
  for (const Constant& scalar : bindings.scalars) scalars[scalar.name] = scalar.value;
  scalars.erase("");

  for (NodeSpec& node : spec.nodes) {
    for (Batch* batch : {&node.x, &node.y}) {
      for (Piece& piece : *batch) {
        if (stand_ins.contains(piece.buffer)) piece.buffer = stand_ins.at(piece.buffer);
      }
    }
    for (Operand& operand : node.operands) {
      auto* constant = std::get_if<Constant>(&operand);
      if (constant != nullptr && scalars.contains(constant->name)) {
        constant->value = scalars.at(constant->name);
      }
    }
  }
  return spec;
}

int64_t ResultBytes(const Plan& plan) {
  size_t bytes = plan.program.reply_bytes + sizeof(AcceptedJob);
  for (const ReplyLayout& reply : plan.replies) bytes += sizeof(Output) + reply.name.size();
  for (const Check& check : plan.checks) {
    bytes += sizeof(Finding) + check.subject.operand.size();
  }
  return static_cast<int64_t>(bytes);
}

size_t HostBytes(const Graph& graph) {
  size_t bytes = (1 + graph.nodes.size() + graph.outputs.size()) * kBytesPerNode +
                 graph.buffers.size() * 2 * sizeof(BufferShape);
  for (const ValidBatch& batch : graph.batches) bytes += batch.capacity() * sizeof(ValidPiece);
  return bytes;
}

size_t HostBytes(const GraphSpec& spec) {
  size_t bytes = (spec.nodes.size() + spec.outputs.size()) * kBytesPerNode;
  for (const NodeSpec& node : spec.nodes) bytes += (node.x.size() + node.y.size()) * sizeof(Piece);
  return bytes;
}

// The bytes of operands and values that the nodes go through, as if nothing were fused. A vector
// that is repeated counts each time, since it takes time even from the cache.
int64_t CountWork(const Graph& graph) {
  std::vector<int64_t> batch_bytes(graph.batches.size());
  for (size_t i = 0; i < graph.batches.size(); ++i) {
    for (const ValidPiece& grid : graph.batches[i])
      batch_bytes[i] += grid.n * grid.count * SizeOf(grid.type);
  }
  constexpr int64_t kValueBytes = sizeof(double);
  int64_t work = 0;
  for (const Node& node : graph.nodes) {
    for (const int batch : {node.x, node.y}) work += batch != kNoBatch ? batch_bytes[batch] : 0;
    for (const Argument& argument : node.arguments) work += argument.shape.count * kValueBytes;
    work += node.shape.count * kValueBytes;
  }
  for (const GraphOutput& output : graph.outputs)
    work += graph.nodes[output.node].shape.count * kValueBytes;
  return work;
}

absl::StatusOr<BufferShape> Hold(const BufferStore& store, BufferId id,
                                 std::vector<std::shared_ptr<DeviceBuffer>>& held) {
  BLASD_ASSIGN_OR_RETURN(std::shared_ptr<DeviceBuffer> buffer, store.Find(id));
  return held.emplace_back(std::move(buffer))->shape;
}

absl::StatusOr<std::shared_ptr<const Operands>> Gather(
    Tenant& tenant, const Plan& plan, std::vector<BufferId> ids,
    std::vector<std::shared_ptr<DeviceBuffer>> buffers) {
  constexpr size_t kBytesPerBuffer =
      sizeof(std::shared_ptr<DeviceBuffer>) + sizeof(BufferId) + sizeof(Claim) + sizeof(std::byte*);
  auto operands = std::make_shared<Operands>();
  BLASD_ASSIGN_OR_RETURN(operands->host_memory,
                         tenant.TakeHostMemory(buffers.size() * kBytesPerBuffer));
  operands->claims.reserve(buffers.size());
  operands->addresses.reserve(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const bool writes = plan.first_write[i].has_value();
    if (writes && buffers[i]->read_only) return ReadOnly(ids[i]);
    operands->claims.push_back({.queue = &buffers[i]->access, .writes = writes});
    operands->addresses.push_back(buffers[i]->block.get());
  }
  operands->ids = std::move(ids);
  operands->buffers = std::move(buffers);
  return operands;
}

}  // namespace

absl::StatusOr<Admitted> Admission::Admit(Tenant& tenant, const Lease& lease,
                                          const JobSource& source) const {
  if (const auto* graph = std::get_if<WholeGraph>(&source)) return AdmitWhole(tenant, *graph);
  const auto& run = std::get<PreparedRun>(source);
  BLASD_ASSIGN_OR_RETURN(const auto prepared, lease.FindGraph(run.graph_id));
  return AdmitRun(tenant, *prepared, run.bindings);
}

absl::StatusOr<std::shared_ptr<const Prepared>> Admission::Prepare(Tenant& tenant,
                                                                   const WholeGraph& graph) const {
  auto prepared = std::make_shared<Prepared>(tenant.buffers());
  BLASD_ASSIGN_OR_RETURN(prepared->place, tenant.quotas().prepared_graphs.Take());
  Buffers held;
  BLASD_ASSIGN_OR_RETURN(prepared->valid, Check(tenant, graph, held));
  if (log_.logs_calls()) prepared->logged = graph.spec;
  BLASD_ASSIGN_OR_RETURN(
      prepared->host_memory,
      tenant.TakeHostMemory(HostBytes(prepared->valid.graph) + HostBytes(prepared->logged)));
  BLASD_ASSIGN_OR_RETURN(Admitted admitted, PlanFor(tenant, prepared->valid.graph));
  prepared->planned = std::move(admitted.planned);
  return prepared;
}

absl::StatusOr<Explanation> Admission::Explain(Tenant& tenant, const WholeGraph& graph) const {
  Buffers held;
  BLASD_ASSIGN_OR_RETURN(const ValidJob valid, Check(tenant, graph, held));
  return MakePlan(valid.graph).explanation;
}

absl::StatusOr<Admitted> Admission::AdmitWhole(Tenant& tenant, const WholeGraph& graph) const {
  if (log_.logs_calls()) LogCalls(tenant, graph.spec);
  Buffers held;
  BLASD_ASSIGN_OR_RETURN(ValidJob valid, Check(tenant, graph, held));
  BLASD_ASSIGN_OR_RETURN(Admitted admitted, PlanFor(tenant, std::move(valid.graph)));
  BLASD_ASSIGN_OR_RETURN(
      admitted.operands,
      Gather(tenant, admitted.planned->plan, std::move(valid.inputs.buffers), std::move(held)));
  admitted.scalars = std::move(valid.inputs.scalars);
  return admitted;
}

absl::StatusOr<Admitted> Admission::AdmitRun(Tenant& tenant, const Prepared& prepared,
                                             const Bindings& bindings) const {
  if (log_.logs_calls()) LogCalls(tenant, Bound(prepared.logged, bindings));
  BufferStore& store = tenant.buffers();
  const bool as_prepared = bindings.buffers.empty();
  Admitted admitted{.planned = prepared.planned,
                    .plan_reused = true,
                    .operands = as_prepared ? store.Recall(&prepared) : nullptr};
  if (admitted.operands != nullptr) {
    BLASD_ASSIGN_OR_RETURN(admitted.scalars, RebindScalars(prepared.valid, bindings));
    return admitted;
  }

  Buffers held;
  held.reserve(prepared.valid.inputs.buffers.size());
  const auto hold = [&](BufferId id) { return Hold(store, id, held); };
  BLASD_ASSIGN_OR_RETURN(Inputs inputs, Rebind(prepared.valid, bindings, hold));
  BLASD_ASSIGN_OR_RETURN(admitted.operands, Gather(tenant, prepared.planned->plan,
                                                   std::move(inputs.buffers), std::move(held)));
  admitted.scalars = std::move(inputs.scalars);
  if (as_prepared) store.Remember(&prepared, admitted.operands);
  return admitted;
}

absl::StatusOr<ValidJob> Admission::Check(Tenant& tenant, const WholeGraph& graph,
                                          Buffers& held) const {
  return Validate(graph.spec, graph.check.value_or(log_.default_check()),
                  [&](BufferId id) { return Hold(tenant.buffers(), id, held); });
}

absl::StatusOr<Admitted> Admission::PlanFor(Tenant& tenant, Graph graph) const {
  if (auto cached = tenant.plans().Find(graph)) {
    return Admitted{.planned = std::move(cached), .plan_reused = true};
  }
  const int64_t work = CountWork(graph);
  if (work > max_work_) {
    return Fail(Error::kInvalidSize, "the graph's nodes would go through ", work,
                " bytes, past the limit of ", max_work_, " for one job");
  }
  auto planned = std::make_shared<PlannedGraph>();
  planned->plan = MakePlan(graph);
  planned->graph = std::move(graph);
  planned->result_bytes = ResultBytes(planned->plan);
  const std::vector<std::byte>& image = planned->plan.program.image;
  BLASD_ASSIGN_OR_RETURN(planned->host_memory,
                         tenant.TakeHostMemory(HostBytes(planned->graph) + image.size()));
  if (std::ssize(image) > kernels::kMaxInlineImageBytes) {
    BLASD_ASSIGN_OR_RETURN(planned->resident_image, tenant.buffers().Place(image));
  }
  tenant.plans().Offer(planned);
  return Admitted{.planned = std::move(planned)};
}

void Admission::LogCalls(Tenant& tenant, const GraphSpec& spec) const {
  log_.RecordCalls(spec, [&](BufferId id) -> std::optional<DType> {
    const auto buffer = tenant.buffers().Find(id);
    if (!buffer.ok()) return std::nullopt;
    return (*buffer)->shape.type;
  });
}

}  // namespace blasd::engine
