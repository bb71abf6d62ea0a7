#include "server/rpc/service.h"

#include <utility>

#include "blasd/error.h"
#include "proto/wire/graph.h"
#include "proto/wire/result.h"
#include "server/rpc/streams.h"

namespace blasd::server {
namespace {

using Context = grpc::ServerContext;

v1::JobState Encode(JobState state) {
  if (state == JobState::kQueued) return v1::JOB_STATE_QUEUED;
  return state == JobState::kRunning ? v1::JOB_STATE_RUNNING : v1::JOB_STATE_DONE;
}

absl::Status AwaitResult(const Context& context, Lease& lease, AcceptedJob& job,
                         v1::JobResult& result) {
  BLASD_RETURN_IF_ERROR(job.Wait([&] { return context.IsCancelled(); }));
  wire::Encode(lease.Deliver(job), result);
  return absl::OkStatus();
}

class BlasService final : public v1::BlasService::Service {
 public:
  explicit BlasService(Engine& engine) : engine_(engine) {}

  grpc::Status CreateLease(Context* /*context*/, const v1::CreateLeaseRequest* /*request*/,
                           v1::CreateLeaseResponse* response) override {
    const auto lease = engine_.leases().Create();
    if (!lease.ok()) return wire::ToGrpc(lease.status());
    response->set_lease_id((*lease)->id());
    response->set_timeout_seconds(absl::ToDoubleSeconds(engine_.leases().timeout()));
    return grpc::Status::OK;
  }

  grpc::Status RenewLease(Context* /*context*/, const v1::RenewLeaseRequest* request,
                          v1::RenewLeaseResponse* /*response*/) override {
    return wire::ToGrpc(engine_.leases().Find(request->lease_id()).status());
  }

  grpc::Status CloseLease(Context* /*context*/, const v1::CloseLeaseRequest* request,
                          v1::CloseLeaseResponse* /*response*/) override {
    return wire::ToGrpc(engine_.leases().Close(request->lease_id()));
  }

  grpc::Status CreateBuffer(Context* /*context*/, const v1::CreateBufferRequest* request,
                            v1::CreateBufferResponse* response) override {
    return Under(request->lease_id(), [&](Lease& lease) {
      BLASD_ASSIGN_OR_RETURN(const DType type, wire::Decode(request->type(), "type"));
      if (!request->has_length()) return Fail(Error::kInvalidValue, "length is missing");
      const auto content =
          request->await_upload() ? BufferStore::Content::kAwaited : BufferStore::Content::kZeros;
      BLASD_ASSIGN_OR_RETURN(auto buffer,
                             engine_.buffers().Create({type, request->length()}, content));
      response->set_buffer_id(buffer->id);
      return lease.Adopt(std::move(buffer));
    });
  }

  grpc::Status FreeBuffer(Context* /*context*/, const v1::FreeBufferRequest* request,
                          v1::FreeBufferResponse* /*response*/) override {
    return Under(request->lease_id(),
                 [&](Lease& lease) { return lease.FreeBuffer(request->buffer_id()); });
  }

  grpc::Status Upload(Context* context, grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* /*response*/) override {
    return wire::ToGrpc(ServeUpload(engine_, *context, *reader));
  }

  grpc::Status Download(Context* context, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::DownloadResponse>* writer) override {
    return wire::ToGrpc(ServeDownload(engine_, *context, request->range(), *writer));
  }

  grpc::Status RunJob(Context* context, const v1::RunJobRequest* request,
                      v1::RunJobResponse* response) override {
    return Under(request->lease_id(), [&](Lease& lease) {
      BLASD_ASSIGN_OR_RETURN(const auto job, Accept(engine_, lease, request->job()));
      return AwaitResult(*context, lease, *job, *response->mutable_result());
    });
  }

  grpc::Status StreamJobs(Context* context, JobStreamCall* call) override {
    ServeJobStream(engine_, *context, *call);
    return grpc::Status::OK;
  }

  grpc::Status SubmitJob(Context* /*context*/, const v1::SubmitJobRequest* request,
                         v1::SubmitJobResponse* response) override {
    return Under(request->lease_id(), [&](Lease& lease) {
      BLASD_RETURN_IF_ERROR(lease.CheckRoomForJob());
      BLASD_ASSIGN_OR_RETURN(auto job, Accept(engine_, lease, request->job()));
      BLASD_ASSIGN_OR_RETURN(const uint64_t id, lease.KeepJob(std::move(job)));
      response->set_job_id(id);
      return absl::OkStatus();
    });
  }

  grpc::Status WaitJob(Context* context, const v1::WaitJobRequest* request,
                       v1::WaitJobResponse* response) override {
    return Under(request->lease_id(), [&](Lease& lease) {
      BLASD_ASSIGN_OR_RETURN(const auto job, lease.FindJob(request->job_id()));
      return AwaitResult(*context, lease, *job, *response->mutable_result());
    });
  }

  grpc::Status PollJob(Context* /*context*/, const v1::PollJobRequest* request,
                       v1::PollJobResponse* response) override {
    return Under(request->lease_id(), [&](Lease& lease) {
      BLASD_ASSIGN_OR_RETURN(const auto job, lease.FindJob(request->job_id()));
      response->set_state(Encode(engine_.StateOf(*job)));
      return absl::OkStatus();
    });
  }

  grpc::Status CancelJob(Context* /*context*/, const v1::CancelJobRequest* request,
                         v1::CancelJobResponse* response) override {
    return Under(request->lease_id(), [&](Lease& lease) {
      BLASD_ASSIGN_OR_RETURN(const auto job, lease.FindJob(request->job_id()));
      response->set_cancelled(engine_.Cancel(*job));
      return absl::OkStatus();
    });
  }

  grpc::Status ReleaseJob(Context* /*context*/, const v1::ReleaseJobRequest* request,
                          v1::ReleaseJobResponse* /*response*/) override {
    return Under(request->lease_id(),
                 [&](Lease& lease) { return lease.ReleaseJob(request->job_id()); });
  }

  grpc::Status PrepareGraph(Context* /*context*/, const v1::PrepareGraphRequest* request,
                            v1::PrepareGraphResponse* response) override {
    return Under(request->lease_id(), [&](Lease& lease) {
      BLASD_ASSIGN_OR_RETURN(const GraphSpec spec, wire::Decode(request->graph()));
      BLASD_ASSIGN_OR_RETURN(const auto check, wire::Decode(request->graph().check()));
      BLASD_ASSIGN_OR_RETURN(auto prepared, engine_.Prepare(spec, check));
      BLASD_ASSIGN_OR_RETURN(const uint64_t id, lease.KeepGraph(std::move(prepared)));
      response->set_graph_id(id);
      return absl::OkStatus();
    });
  }

  grpc::Status ReleaseGraph(Context* /*context*/, const v1::ReleaseGraphRequest* request,
                            v1::ReleaseGraphResponse* /*response*/) override {
    return Under(request->lease_id(),
                 [&](Lease& lease) { return lease.ReleaseGraph(request->graph_id()); });
  }

  grpc::Status ExplainGraph(Context* /*context*/, const v1::ExplainGraphRequest* request,
                            v1::ExplainGraphResponse* response) override {
    return Under(request->lease_id(), [&](Lease& /*lease*/) {
      BLASD_ASSIGN_OR_RETURN(const GraphSpec spec, wire::Decode(request->graph()));
      BLASD_ASSIGN_OR_RETURN(const auto check, wire::Decode(request->graph().check()));
      BLASD_ASSIGN_OR_RETURN(const Explanation explanation, engine_.Explain(spec, check));
      wire::Encode(explanation, *response->mutable_explanation());
      return absl::OkStatus();
    });
  }

  grpc::Status GetInfo(Context* /*context*/, const v1::GetInfoRequest* /*request*/,
                       v1::GetInfoResponse* response) override {
    wire::Encode(engine_.Info(), *response);
    return grpc::Status::OK;
  }

 private:
  // Renews the lease, and calls `handle` with it.
  grpc::Status Under(uint64_t lease_id, absl::FunctionRef<absl::Status(Lease&)> handle) {
    const auto lease = engine_.leases().Find(lease_id);
    return wire::ToGrpc(lease.ok() ? handle(**lease) : lease.status());
  }

  Engine& engine_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeService(Engine& engine) {
  return std::make_unique<BlasService>(engine);
}

}  // namespace blasd::server
