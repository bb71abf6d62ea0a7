#include "server/rpc/service.h"

#include <optional>
#include <utility>
#include <vector>

#include "blasd/error.h"
#include "proto/wire/graph.h"
#include "proto/wire/result.h"
#include "server/rpc/job_stream.h"
#include "server/rpc/router.h"
#include "server/rpc/transfers.h"

namespace blasd::server {
namespace {

// With the longest names and shapes, a page is under 1 MiB.
constexpr size_t kNamesPerPage = 1024;

v1::JobState Encode(engine::JobState state) {
  if (state == engine::JobState::kQueued) return v1::JOB_STATE_QUEUED;
  return state == engine::JobState::kRunning ? v1::JOB_STATE_RUNNING : v1::JOB_STATE_DONE;
}

absl::Status CreateLease(const Call& call, const v1::CreateLeaseRequest& /*request*/,
                         v1::CreateLeaseResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.CreateLease());
  response.set_lease_id(lease->id());
  response.set_timeout_seconds(absl::ToDoubleSeconds(call.engine.lease_timeout()));
  response.set_retry_seconds(absl::ToDoubleSeconds(call.engine.retry_window()));
  return absl::OkStatus();
}

absl::Status RenewLease(const Call& call, const v1::RenewLeaseRequest& request,
                        v1::RenewLeaseResponse& /*response*/) {
  Settle(call.tenant, request.settled_request_ids());
  return call.tenant.FindLease(request.lease_id()).status();
}

absl::Status CloseLease(const Call& call, const v1::CloseLeaseRequest& request,
                        v1::CloseLeaseResponse& /*response*/) {
  Settle(call.tenant, request.settled_request_ids());
  return call.tenant.CloseLease(request.lease_id());
}

absl::Status CreateBuffer(const Call& call, const v1::CreateBufferRequest& request,
                          v1::CreateBufferResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  BLASD_ASSIGN_OR_RETURN(const DType type, wire::Decode(request.type(), "type"));
  if (!request.has_length()) return Fail(Error::kInvalidValue, "length is missing");
  const engine::Content content =
      request.await_upload() ? engine::Content::kAwaited : engine::Content::kZeros;
  BLASD_ASSIGN_OR_RETURN(auto buffer,
                         call.tenant.buffers().Create({type, request.length()}, content));
  BLASD_ASSIGN_OR_RETURN(const BufferId id, lease->Adopt(std::move(buffer)));
  response.set_buffer_id(id);
  return absl::OkStatus();
}

absl::Status FreeBuffer(const Call& call, const v1::FreeBufferRequest& request,
                        v1::FreeBufferResponse& /*response*/) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  return lease->FreeBuffer(request.buffer_id());
}

absl::Status NameBuffer(const Call& call, const v1::NameBufferRequest& request,
                        v1::NameBufferResponse& /*response*/) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  std::optional<std::vector<int64_t>> shape;
  const auto& extents = request.shape().extents();
  if (request.has_shape()) shape.emplace(extents.begin(), extents.end());
  return lease->NameBuffer(request.buffer_id(), request.name(), std::move(shape));
}

absl::Status OpenBuffer(const Call& call, const v1::OpenBufferRequest& request,
                        v1::OpenBufferResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const NamedBuffer buffer, call.tenant.buffers().Open(request.name()));
  wire::Encode(buffer, *response.mutable_buffer());
  return absl::OkStatus();
}

absl::Status ListBuffers(const Call& call, const v1::ListBuffersRequest& /*request*/,
                         grpc::ServerWriter<v1::ListBuffersResponse>& writer) {
  std::vector<NamedBuffer> page = call.tenant.buffers().ListAfter("", kNamesPerPage);
  while (!page.empty()) {
    v1::ListBuffersResponse response;
    for (const NamedBuffer& buffer : page) wire::Encode(buffer, *response.add_buffers());
    if (!writer.Write(response)) return absl::CancelledError("the client has gone");
    page = call.tenant.buffers().ListAfter(page.back().name, kNamesPerPage);
  }
  return absl::OkStatus();
}

absl::Status RemoveBuffer(const Call& call, const v1::RemoveBufferRequest& request,
                          v1::RemoveBufferResponse& /*response*/) {
  return call.tenant.buffers().Remove(request.name());
}

absl::Status RunJob(const Call& call, const v1::RunJobRequest& request,
                    v1::RunJobResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const engine::Charge place, call.tenant.quotas().waiting_calls.Take());
  BLASD_ASSIGN_OR_RETURN(
      const Submitted submitted,
      Submit(call, request.lease_id(), request.job(), request.request_ids(), /*attended=*/true));
  return AwaitResult(call, submitted, *response.mutable_result());
}

absl::Status SubmitJob(const Call& call, const v1::SubmitJobRequest& request,
                       v1::SubmitJobResponse& response) {
  // Taken first: once the job is accepted, it is too late to refuse it.
  BLASD_ASSIGN_OR_RETURN(engine::Charge place, call.tenant.quotas().kept_results.Take());
  BLASD_ASSIGN_OR_RETURN(
      const Submitted submitted,
      Submit(call, request.lease_id(), request.job(), request.request_ids(), /*attended=*/false));
  response.set_job_id(submitted.lease->KeepJob(submitted.job, std::move(place)));
  return absl::OkStatus();
}

absl::Status WaitJob(const Call& call, const v1::WaitJobRequest& request,
                     v1::WaitJobResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const engine::Charge place, call.tenant.quotas().waiting_calls.Take());
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  BLASD_ASSIGN_OR_RETURN(const auto job, lease->FindJob(request.job_id()));
  return AwaitResult(call, {lease, job}, *response.mutable_result());
}

absl::Status PollJob(const Call& call, const v1::PollJobRequest& request,
                     v1::PollJobResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  BLASD_ASSIGN_OR_RETURN(const auto job, lease->FindJob(request.job_id()));
  response.set_state(Encode(call.engine.StateOf(*job)));
  return absl::OkStatus();
}

absl::Status CancelJob(const Call& call, const v1::CancelJobRequest& request,
                       v1::CancelJobResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  BLASD_ASSIGN_OR_RETURN(const auto job, lease->FindJob(request.job_id()));
  response.set_cancelled(call.engine.Cancel(*job));
  return absl::OkStatus();
}

absl::Status ReleaseJob(const Call& call, const v1::ReleaseJobRequest& request,
                        v1::ReleaseJobResponse& /*response*/) {
  Settle(call.tenant, request.settled_request_ids());
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  return lease->ReleaseJob(request.job_id());
}

absl::Status PrepareGraph(const Call& call, const v1::PrepareGraphRequest& request,
                          v1::PrepareGraphResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  BLASD_ASSIGN_OR_RETURN(const engine::WholeGraph graph, Decode(request.graph()));
  BLASD_ASSIGN_OR_RETURN(auto prepared, call.engine.admission().Prepare(call.tenant, graph));
  BLASD_ASSIGN_OR_RETURN(const uint64_t id, lease->KeepGraph(std::move(prepared)));
  response.set_graph_id(id);
  return absl::OkStatus();
}

absl::Status ReleaseGraph(const Call& call, const v1::ReleaseGraphRequest& request,
                          v1::ReleaseGraphResponse& /*response*/) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  return lease->ReleaseGraph(request.graph_id());
}

absl::Status ExplainGraph(const Call& call, const v1::ExplainGraphRequest& request,
                          v1::ExplainGraphResponse& response) {
  BLASD_ASSIGN_OR_RETURN(const auto lease, call.tenant.FindLease(request.lease_id()));
  BLASD_ASSIGN_OR_RETURN(const engine::WholeGraph graph, Decode(request.graph()));
  BLASD_ASSIGN_OR_RETURN(const Explanation explanation,
                         call.engine.admission().Explain(call.tenant, graph));
  wire::Encode(explanation, *response.mutable_explanation());
  return absl::OkStatus();
}

absl::Status GetInfo(const Call& call, const v1::GetInfoRequest& /*request*/,
                     v1::GetInfoResponse& response) {
  wire::Encode(call.engine.Info(call.tenant), response);
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<grpc::Service> MakeService(engine::Engine& engine, Poller& poller) {
  auto router = std::make_unique<Router>(engine, poller);
  router->Add("CreateLease", CreateLease);
  router->Add("RenewLease", RenewLease);
  router->Add("CloseLease", CloseLease);
  router->Add("CreateBuffer", CreateBuffer);
  router->Add("FreeBuffer", FreeBuffer);
  router->Add("NameBuffer", NameBuffer);
  router->Add("OpenBuffer", OpenBuffer);
  router->Add("RemoveBuffer", RemoveBuffer);
  router->Add("RunJob", RunJob);
  router->Add("SubmitJob", SubmitJob);
  router->Add("WaitJob", WaitJob);
  router->Add("PollJob", PollJob);
  router->Add("CancelJob", CancelJob);
  router->Add("ReleaseJob", ReleaseJob);
  router->Add("PrepareGraph", PrepareGraph);
  router->Add("ReleaseGraph", ReleaseGraph);
  router->Add("ExplainGraph", ExplainGraph);
  router->Add("GetInfo", GetInfo);
  router->Add("ListBuffers", ListBuffers);
  router->Add("Upload", ServeUpload);
  router->Add("Download", ServeDownload);
  router->Add("StreamJobs", ServeJobStream);
  return router;
}

}  // namespace blasd::server
