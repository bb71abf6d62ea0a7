#include "server/rpc/rpc_server.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/health_check_service_server_builder_option.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <grpcpp/version_info.h>

#include <chrono>
#include <utility>

#include "absl/strings/str_join.h"
#include "grpc/health/v1/health.pb.h"
#include "proto/wire/graph.h"
#include "proto/wire/runtime.h"
#include "server/rpc/health_service.h"
#include "server/rpc/poller.h"
#include "server/rpc/router.h"
#include "server/rpc/service.h"
#include "server/telemetry/log.h"

// gRPC has logged through Abseil since 1.65.
#define BLASD_GRPC_LOGS_THROUGH_ABSL (GRPC_CPP_VERSION_MAJOR > 1 || GRPC_CPP_VERSION_MINOR >= 65)
#if BLASD_GRPC_LOGS_THROUGH_ABSL
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#endif

namespace blasd::server {

// The server for health probes has only `server`.
struct RpcServer::Parts {
  std::unique_ptr<Poller> poller;
  std::unique_ptr<HealthService> health;
  std::unique_ptr<Router> router;
  std::unique_ptr<grpc::Server> server;
};

namespace {

// Enough for the last answers to go out. Open streams and health watches never end by themselves.
constexpr std::chrono::milliseconds kShutdownGrace(500);

// gRPC buffers some of each call before a handler, and so a tenant's limits, can see it. This is
// twice what a tenant may keep waiting, so that those calls never hold up its others.
constexpr int kMaxCallsPerConnection = 2 * TenantLimits().waiting_calls;

// What callers with no certificate can hold on the port for probes. Health itself needs no thread.
constexpr int kProbeThreads = 8;
constexpr int kProbeMemoryBytes = 64 << 20;
constexpr int kProbeMessageBytes = 4 << 10;

// Must come before a builder is made.
void PrepareGrpc() {
  wire::KeepGrpcRunning();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  // gRPC's health service has no descriptors, and a client that uses reflection needs them.
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
}

void AddPorts(grpc::ServerBuilder& builder, const std::vector<std::string>& ports,
              const std::shared_ptr<grpc::ServerCredentials>& credentials) {
  for (const std::string& port : ports) builder.AddListeningPort(port, credentials);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or a second daemon would share it.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, wire::kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 2 * wire::kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             wire::kMinPingIntervalMs);
}

absl::StatusOr<std::unique_ptr<RpcServer>> Build(grpc::ServerBuilder& builder,
                                                 std::unique_ptr<RpcServer::Parts> parts,
                                                 HealthStatus& health,
                                                 const std::vector<std::string>& ports) {
  parts->server = builder.BuildAndStart();
  if (parts->server != nullptr && parts->router != nullptr) parts->router->Start();
  if (parts->poller != nullptr) parts->poller->Start();
  if (parts->server == nullptr) {
    return absl::UnavailableError("gRPC could not serve " + absl::StrJoin(ports, ", "));
  }
  health.Attach(parts->health != nullptr ? *parts->health
                                         : *parts->server->GetHealthCheckService());
  return std::make_unique<RpcServer>(std::move(parts));
}

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const ServiceContext& context,
                                                            HealthStatus& health,
                                                            const std::vector<std::string>& ports) {
  PrepareGrpc();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(wire::kMaxRequestBytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  auto parts = std::make_unique<Parts>();
  parts->poller = std::make_unique<Poller>(builder);
  parts->router = std::make_unique<Router>(context, *parts->poller);
  AddHandlers(*parts->router);
  parts->health = std::make_unique<HealthService>();
  builder.SetOption(std::make_unique<grpc::HealthCheckServiceServerBuilderOption>(nullptr));
  builder.RegisterService(parts->router->service()).RegisterService(parts->health.get());
  if (!ports.empty()) {
    AddPorts(builder, ports,
             context.tls != nullptr ? context.tls->MakeCredentials()
                                    : grpc::InsecureServerCredentials());
  }
  return Build(builder, std::move(parts), health, ports);
}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::StartHealthAlone(HealthStatus& health,
                                                                       const std::string& port) {
  PrepareGrpc();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(kProbeMessageBytes);
  builder.SetResourceQuota(
      grpc::ResourceQuota().SetMaxThreads(kProbeThreads).Resize(kProbeMemoryBytes));
  AddPorts(builder, {port}, grpc::InsecureServerCredentials());
  return Build(builder, std::make_unique<Parts>(), health, {port});
}

RpcServer::RpcServer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

RpcServer::~RpcServer() {
  parts_->server->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  if (parts_->router != nullptr) parts_->router->Join();
}

void RpcServer::Adopt(int connection) {
  grpc::AddInsecureChannelFromFd(parts_->server.get(), connection);
}

std::shared_ptr<grpc::Channel> RpcServer::InProcessChannel() {
  return parts_->server->InProcessChannel(grpc::ChannelArguments());
}

void AdoptGrpcLog() {
#if BLASD_GRPC_LOGS_THROUGH_ABSL
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      Log(LogLevel::kWarning, "grpc", {{"detail", std::string(entry.text_message())}});
    }
  };
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new Sink);
#else
  gpr_set_log_function([](gpr_log_func_args* entry) {
    Log(LogLevel::kWarning, "grpc", {{"detail", entry->message}});
  });
#endif
}

}  // namespace blasd::server
