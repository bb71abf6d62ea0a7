// Hands gRPC's calls to plain functions.
#pragma once

#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "blasd/error.h"
#include "blasd/v1/service.grpc.pb.h"
#include "proto/wire/local_message.h"
#include "proto/wire/result.h"
#include "server/rpc/call.h"
#include "server/rpc/caller.h"
#include "server/rpc/job_stream_call.h"

namespace blasd::server {

// It registers methods as the generated service does, but takes requests as bytes. That one would
// parse them before the tenant is known, and so outside its quota. A handler's signature gives the
// kind of its call. Each streaming call takes one of the tenant's places for calls that wait.
class Router final : public grpc::Service {
 public:
  // Both must outlive it.
  Router(engine::Engine& engine, Poller& poller) : engine_(engine), poller_(poller) {}

  template <typename Request, typename Response>
  void Add(const char* name, absl::Status (*handler)(const Call&, const Request&, Response&)) {
    Register<grpc::internal::RpcMethodHandler<Router, grpc::ByteBuffer, Response>>(
        name, Kind::NORMAL_RPC,
        [handler](const Call& call, const grpc::ByteBuffer* bytes, Response* response) {
          return WithRequest(call, *bytes, handler, *response);
        });
  }

  template <typename Request, typename Response>
  void Add(const char* name,
           absl::Status (*handler)(const Call&, const Request&, grpc::ServerWriter<Response>&)) {
    Register<grpc::internal::ServerStreamingHandler<Router, grpc::ByteBuffer, Response>>(
        name, Kind::SERVER_STREAMING,
        [handler](const Call& call, const grpc::ByteBuffer* bytes, auto* writer) {
          return WithRequest(call, *bytes, handler, *writer);
        });
  }

  template <typename Request>
  void Add(const char* name, absl::Status (*handler)(const Call&, grpc::ServerReader<Request>&)) {
    Register<grpc::internal::ClientStreamingHandler<Router, Request, v1::UploadResponse>>(
        name, Kind::CLIENT_STREAMING,
        [handler](const Call& call, auto* reader, auto* /*response*/) {
          return handler(call, *reader);
        });
  }

  void Add(const char* name, absl::Status (*handler)(const Call&, JobStreamCall&)) {
    Register<JobStreamHandler>(
        name, Kind::BIDI_STREAMING,
        [handler](const Call& call, JobStreamCall* stream) { return handler(call, *stream); });
  }

 private:
  using Kind = grpc::internal::RpcMethod::RpcType;

  // gRPC's handler of a stream, but for also giving the call that is behind it.
  class JobStreamHandler final : public grpc::internal::MethodHandler {
   public:
    using Serve = std::function<grpc::Status(Router*, grpc::ServerContext*, JobStreamCall*)>;
    JobStreamHandler(Serve serve, Router* router) : serve_(std::move(serve)), router_(router) {}

    void RunHandler(const HandlerParameter& parameter) override {
      const auto serve = [&](Router* router, grpc::ServerContext* context, auto* stream) {
        JobStreamCall call(*stream, *parameter.call, router->poller_);
        return serve_(router, context, &call);
      };
      grpc::internal::BidiStreamingHandler<Router, grpc::ByteBuffer, v1::StreamJobsResponse>(
          serve, router_)
          .RunHandler(parameter);
    }

   private:
    const Serve serve_;
    Router* const router_;
  };

  template <typename Request, typename Reply>
  static absl::Status WithRequest(const Call& call, const grpc::ByteBuffer& bytes,
                                  absl::Status (*handler)(const Call&, const Request&, Reply&),
                                  Reply& reply) {
    const wire::LocalMessage<Request> request;
    BLASD_ASSIGN_OR_RETURN(const engine::Charge memory, Parse(call.tenant, bytes, *request));
    return handler(call, *request, reply);
  }

  template <typename Handler, typename Serve>
  void Register(const char* name, Kind kind, Serve serve) {
    const auto on_call = [kind, serve](Router* router, grpc::ServerContext* context,
                                       auto*... streams) {
      const Call call{router->engine_, router->engine_.tenant(TenantOf(*context)), *context};
      absl::StatusOr<engine::Charge> place = engine::Charge();
      if (kind != Kind::NORMAL_RPC) place = call.tenant.quotas().waiting_calls.Take();
      return wire::ToGrpc(place.ok() ? serve(call, streams...) : place.status());
    };
    paths_.push_back(absl::StrCat("/", v1::BlasService::service_full_name(), "/", name));
    // gRPC owns both from here on.
    AddMethod(new grpc::internal::RpcServiceMethod(paths_.back().c_str(), kind,
                                                   new Handler(on_call, this)));
  }

  engine::Engine& engine_;
  Poller& poller_;
  std::deque<std::string> paths_;  // gRPC points to them.
};

}  // namespace blasd::server
