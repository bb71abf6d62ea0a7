#include "server/rpc/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <chrono>
#include <utility>

#include "grpc/health/v1/health.pb.h"
#include "proto/wire/graph.h"
#include "proto/wire/runtime.h"
#include "server/rpc/service.h"

namespace blasd::server {
namespace {

// Enough for the last answers to go out. Open streams and health watches never end by themselves.
constexpr std::chrono::milliseconds kShutdownGrace(500);

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Engine& engine) {
  wire::KeepGrpcRunning();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  // gRPC's health service has no descriptors, and a client that uses reflection needs them.
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();

  std::unique_ptr<grpc::Service> service = MakeService(engine);
  // Threads are not capped: streams and waits each hold one, and would starve the other calls.
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(wire::kMaxRequestBytes);
  builder.RegisterService(service.get());
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return absl::UnavailableError("gRPC could not start its server");
  server->GetHealthCheckService()->SetServingStatus(v1::BlasService::service_full_name(), true);
  return std::make_unique<RpcServer>(std::move(service), std::move(server));
}

RpcServer::RpcServer(std::unique_ptr<grpc::Service> service, std::unique_ptr<grpc::Server> server)
    : service_(std::move(service)), server_(std::move(server)) {}

RpcServer::~RpcServer() { Stop(); }

void RpcServer::Adopt(int connection) { grpc::AddInsecureChannelFromFd(server_.get(), connection); }

std::shared_ptr<grpc::Channel> RpcServer::InProcessChannel() {
  return server_->InProcessChannel(grpc::ChannelArguments());
}

void RpcServer::ReportNotServing() { server_->GetHealthCheckService()->Shutdown(); }

void RpcServer::Stop() { server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace); }

}  // namespace blasd::server
