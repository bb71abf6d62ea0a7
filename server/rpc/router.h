// Hands gRPC's calls to plain functions.
#pragma once

#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <deque>
#include <string>

#include "blasd/error.h"
#include "blasd/v1/service.grpc.pb.h"
#include "proto/wire/local_message.h"
#include "proto/wire/result.h"
#include "server/rpc/call.h"
#include "server/rpc/caller.h"

namespace blasd::server {

// It registers methods as the generated service does, but takes requests as bytes. That one would
// parse them before the tenant is known, and so outside its quota. A handler's signature gives the
// kind of its call. Each streaming call takes one of the tenant's places for calls that wait.
class Router final : public grpc::Service {
 public:
  // `engine` must outlive it.
  explicit Router(Engine& engine) : engine_(engine) {}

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

  template <typename Request, typename Response>
  void Add(const char* name,
           absl::Status (*handler)(const Call&, grpc::ServerReaderWriter<Response, Request>&)) {
    Register<grpc::internal::BidiStreamingHandler<Router, Request, Response>>(
        name, Kind::BIDI_STREAMING,
        [handler](const Call& call, auto* stream) { return handler(call, *stream); });
  }

 private:
  using Kind = grpc::internal::RpcMethod::RpcType;

  template <typename Request, typename Reply>
  static absl::Status WithRequest(const Call& call, const grpc::ByteBuffer& bytes,
                                  absl::Status (*handler)(const Call&, const Request&, Reply&),
                                  Reply& reply) {
    const wire::LocalMessage<Request> request;
    BLASD_ASSIGN_OR_RETURN(const Charge memory, Parse(call.tenant, bytes, *request));
    return handler(call, *request, reply);
  }

  template <typename Handler, typename Serve>
  void Register(const char* name, Kind kind, Serve serve) {
    const auto on_call = [kind, serve](Router* router, grpc::ServerContext* context,
                                       auto*... streams) {
      const Call call{router->engine_, router->engine_.tenant(TenantOf(*context)), *context};
      absl::StatusOr<Charge> place = Charge();
      if (kind != Kind::NORMAL_RPC) place = call.tenant.quotas().waiting_calls.Take();
      return wire::ToGrpc(place.ok() ? serve(call, streams...) : place.status());
    };
    paths_.push_back(absl::StrCat("/", v1::BlasService::service_full_name(), "/", name));
    // gRPC owns both from here on.
    AddMethod(new grpc::internal::RpcServiceMethod(paths_.back().c_str(), kind,
                                                   new Handler(on_call, this)));
  }

  Engine& engine_;
  std::deque<std::string> paths_;  // gRPC points to them.
};

}  // namespace blasd::server
