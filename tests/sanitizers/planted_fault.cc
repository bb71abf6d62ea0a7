// Has the fault that the sanitizer named in its argument should find, inside the handlers of a real
// gRPC server. That shows that a clean run of the suite means something.
#include <grpcpp/grpcpp.h>

#include <barrier>
#include <memory>
#include <string_view>
#include <thread>

#include "blasd/v1/service.grpc.pb.h"

namespace blasd {
namespace {

class Tally final : public v1::BlasService::Service {
 public:
  explicit Tally(bool racy) : racy_(racy) {}

  grpc::Status GetInfo(grpc::ServerContext* /*context*/, const v1::GetInfoRequest* /*request*/,
                       v1::GetInfoResponse* response) override {
    both_here_.arrive_and_wait();
    if (racy_) {
      ++calls_;
    } else {
      auto count = std::make_unique<int>(1);
      const int* volatile stale = count.get();
      count.reset();
      response->set_buffers(*stale);
    }
    both_here_.arrive_and_wait();
    return grpc::Status::OK;
  }

 private:
  const bool racy_;
  std::barrier<> both_here_{2};
  int calls_ = 0;
};

}  // namespace
}  // namespace blasd

int main(int argc, char** argv) {
  blasd::Tally service(argc == 2 && std::string_view(argv[1]) == "thread");
  const auto server = grpc::ServerBuilder().RegisterService(&service).BuildAndStart();
  const auto stub = blasd::v1::BlasService::NewStub(server->InProcessChannel({}));
  const auto call = [&] {
    grpc::ClientContext context;
    blasd::v1::GetInfoResponse response;
    stub->GetInfo(&context, {}, &response);
  };
  const std::jthread first(call);
  const std::jthread second(call);
}
