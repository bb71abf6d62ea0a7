#include "server/rpc/call.h"

#include <algorithm>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "blasd/error.h"
#include "blasd/limits.h"
#include "engine/memory/out_of_memory.h"
#include "proto/wire/bytes.h"
#include "proto/wire/graph.h"
#include "proto/wire/result.h"
#include "proto/wire/scan.h"

namespace blasd::server {
namespace {

// A request this small is not charged for, so that a tenant with no memory left can still free
// some, and renew its leases.
constexpr size_t kFreeRequestBytes = 16 << 10;

std::string_view View(const grpc::Slice& slice) {
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

absl::StatusOr<engine::JobSource> DecodeJob(const v1::Job& job) {
  if (job.has_graph()) return Decode(job.graph());
  if (!job.has_prepared())
    return FailAt(Error::kInvalidValue, "job", " is empty; set graph or prepared");
  BLASD_ASSIGN_OR_RETURN(Bindings bindings, wire::Decode(job.prepared()));
  return engine::PreparedRun{.graph_id = job.prepared().graph_id(),
                             .bindings = std::move(bindings)};
}

}  // namespace

absl::StatusOr<WaitingSlot> Call::TakeWaitingSlot() const {
  engine::Quota& quota = tenant.quotas().waiting_calls;
  WaitingSlot slot;
  BLASD_ASSIGN_OR_RETURN(slot.charge, quota.Take());
  BLASD_ASSIGN_OR_RETURN(slot.thread, threads.TakeHold(quota.used() - 1));
  return slot;
}

absl::Status Call::Send(WriteStream& stream, const grpc::ByteBuffer& message) const {
  if (queue.Write(stream, message) && queue.Flush()) return absl::OkStatus();
  return absl::CancelledError("the client has gone");
}

absl::StatusOr<engine::Charge> Parse(Tenant& tenant, const grpc::ByteBuffer& bytes,
                                     google::protobuf::Message& request) try {
  const grpc::Slice slice = wire::Flatten(bytes);
  engine::Charge charge;
  if (slice.size() > kFreeRequestBytes) {
    BLASD_ASSIGN_OR_RETURN(const int64_t memory,
                           wire::MemoryToServe(View(slice), *request.GetDescriptor()));
    BLASD_ASSIGN_OR_RETURN(charge, tenant.account().TakeHostMemory(memory));
  }
  if (request.ParseFromArray(slice.begin(), static_cast<int>(slice.size()))) return charge;
  return wire::Unparsable(*request.GetDescriptor());
} catch (const std::bad_alloc&) {
  request.Clear();
  return engine::OutOfHostMemory();
}

void ParseOutline(const grpc::ByteBuffer& bytes, v1::StreamJobsRequest& request) {
  using Request = v1::StreamJobsRequest;
  const grpc::Slice slice = wire::Flatten(bytes);
  request.set_stop_on_failure(wire::HasFlag(View(slice), Request::kStopOnFailureFieldNumber));
  const int jobs = wire::CountEntries(View(slice), Request::kJobsFieldNumber);
  while (request.jobs_size() < std::min<int>(jobs, kMaxJobsPerMessage + 1)) request.add_jobs();
}

void Settle(Tenant& tenant, const google::protobuf::RepeatedPtrField<std::string>& ids) {
  tenant.account().requests().Settle(std::vector<std::string_view>(ids.begin(), ids.end()));
}

absl::StatusOr<engine::WholeGraph> Decode(const v1::Graph& graph) try {
  engine::WholeGraph whole;
  BLASD_ASSIGN_OR_RETURN(whole.spec, wire::Decode(graph));
  BLASD_ASSIGN_OR_RETURN(whole.check, wire::Decode(graph.check()));
  return whole;
} catch (const std::bad_alloc&) {
  return engine::OutOfHostMemory();
}

absl::StatusOr<Submitted> Accept(const Call& call,
                                 const absl::StatusOr<std::shared_ptr<Lease>>& lease,
                                 const v1::Job& job, const v1::RequestIds& ids) {
  Settle(call.tenant, ids.settled());
  Submitted submitted;
  const absl::Status refusal = [&] {
    BLASD_RETURN_IF_ERROR(lease.status());
    submitted.lease = *lease;
    engine::JobRequest request{.request_id = ids.id()};
    BLASD_ASSIGN_OR_RETURN(request.source, DecodeJob(job));
    for (const v1::BufferVersion& each : job.unchanged()) {
      request.unchanged.push_back(wire::Decode(each));
    }
    BLASD_ASSIGN_OR_RETURN(submitted.job, call.service.engine.Accept((*lease)->owner(), request));
    return absl::OkStatus();
  }();
  if (refusal.ok()) return submitted;
  call.service.on_refusal(refusal);
  return refusal;
}

absl::Status AwaitResult(const Call& call, const Submitted& submitted, v1::JobResult& result) {
  const engine::AcceptedJob& job = *submitted.job;
  BLASD_RETURN_IF_ERROR(job.Wait([&] { return call.IsAbandoned(); }));
  const absl::StatusOr<std::vector<BufferId>> overflow = submitted.lease->AdoptOverflow(job);
  if (!overflow.ok()) {
    wire::Encode(Outcome{.status = overflow.status()}, result);
    return absl::OkStatus();
  }
  wire::Encode(job.outcome, result);
  for (v1::OutputData& output : *result.mutable_outputs()) {
    const uint64_t number = output.overflow_buffer_id();
    if (number != 0) output.set_overflow_buffer_id((*overflow)[number - 1]);
  }
  return absl::OkStatus();
}

}  // namespace blasd::server
