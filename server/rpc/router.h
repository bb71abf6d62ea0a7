// Hands gRPC's calls to plain blocking functions, each call on a thread of its own.
#pragma once

#include <grpcpp/support/async_unary_call.h>

#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "blasd/error.h"
#include "proto/wire/bytes.h"
#include "proto/wire/local_message.h"
#include "server/rpc/call.h"
#include "server/rpc/poller.h"
#include "server/rpc/raw_service.h"
#include "server/rpc/thread_pool.h"

namespace blasd::server {

// Each streaming call counts against its tenant's `waiting_calls`. Use it in this order: Add each
// method, register service(), build the server, Start; then shut the server down, and Join.
class Router {
 public:
  // How RawService asks gRPC for a method's next call, with or without its one request.
  template <typename Stream>
  using AskWithRequest = void (RawService::*)(grpc::ServerContext*, grpc::ByteBuffer*, Stream*,
                                              grpc::CompletionQueue*, grpc::ServerCompletionQueue*,
                                              void*);
  template <typename Stream>
  using Ask = void (RawService::*)(grpc::ServerContext*, Stream*, grpc::CompletionQueue*,
                                   grpc::ServerCompletionQueue*, void*);

  // `poller` must outlive it.
  Router(ServiceContext context, Poller& poller);
  ~Router();

  // One request and one response.
  template <typename Request, typename Response>
  void Add(AskWithRequest<UnaryStream> ask,
           absl::Status (*handler)(const Call&, const Request&, Response&)) {
    AddUnary(ask, [handler](const Call& call, const auto& request, grpc::ByteBuffer& reply) {
      Response response;
      BLASD_RETURN_IF_ERROR(ParseAndHandle(call, request, handler, response));
      reply = wire::ToBytes(response);
      return absl::OkStatus();
    });
  }

  // One request and a stream of responses.
  template <typename Request>
  void Add(AskWithRequest<WriteStream> ask,
           absl::Status (*handler)(const Call&, const Request&, WriteStream&)) {
    AddWriting(ask, [handler](const Call& call, const auto& request, WriteStream& stream) {
      return ParseAndHandle(call, request, handler, stream);
    });
  }

  // A stream of requests and an empty response.
  void Add(Ask<ReadStream> ask, absl::Status (*handler)(const Call&, ReadStream&));
  // Streams both ways.
  void Add(Ask<ReadWriteStream> ask, absl::Status (*handler)(const Call&, ReadWriteStream&));

  grpc::Service* service() { return &service_; }

  void Start() ABSL_LOCKS_EXCLUDED(mutex_);
  // Waits until every call has ended.
  void Join() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct CallState;
  template <typename Reply>
  using RawHandler = std::function<absl::Status(const Call&, const grpc::ByteBuffer&, Reply&)>;

  struct Method {
    std::function<void(CallState&, void* tag)> ask;
    std::function<absl::Status(const Call&, CallState&)> handle;
    std::shared_ptr<CallState> next;  // gRPC fills it when a call comes.
    Poller::Callback on_call;
  };

  template <typename Request, typename Reply>
  static absl::Status ParseAndHandle(const Call& call, const grpc::ByteBuffer& bytes,
                                     absl::Status (*handler)(const Call&, const Request&, Reply&),
                                     Reply& reply) {
    const wire::LocalMessage<Request> request;
    BLASD_ASSIGN_OR_RETURN(const engine::Charge memory, Parse(call.tenant, bytes, *request));
    return handler(call, *request, reply);
  }

  void AddUnary(AskWithRequest<UnaryStream> ask, RawHandler<grpc::ByteBuffer> handler);
  void AddWriting(AskWithRequest<WriteStream> ask, RawHandler<WriteStream> handler);
  template <typename Stream>
  auto Asker(AskWithRequest<Stream> ask);
  template <typename Stream>
  auto Asker(Ask<Stream> ask);

  static void AskForCall(Method& method);
  void OnCall(Method& method, bool ok) ABSL_LOCKS_EXCLUDED(mutex_);
  void Serve(const Method& method, CallState& state);
  absl::Status Handle(const Method& method, CallState& state);
  bool AllMethodsHaveStopped() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return open_methods_ == 0;
  }

  const ServiceContext context_;
  Poller& poller_;
  RawService service_;
  std::deque<Method> methods_;
  ThreadPool threads_;

  absl::Mutex mutex_;
  size_t open_methods_ ABSL_GUARDED_BY(mutex_) = 0;  // Those that may still get a call.
};

}  // namespace blasd::server
