// How the client words the end of a call that the daemon did not answer.
#include "client_cpp/src/raw_call.h"

#include <gmock/gmock.h>
#include <grpcpp/grpcpp.h>

#include "blasd/error.h"
#include "blasd/v1/service.grpc.pb.h"
#include "client_cpp/src/grpc_gate.h"
#include "proto/wire/result.h"

namespace blasd {
namespace {

class EndingService : public v1::BlasService::Service {
 public:
  explicit EndingService(grpc::Status ending) : ending_(std::move(ending)) {}

  grpc::Status Download(grpc::ServerContext* /*context*/, const v1::DownloadRequest* /*request*/,
                        grpc::ServerWriter<v1::DownloadResponse>* /*writer*/) override {
    return ending_;
  }

 private:
  grpc::Status ending_;
};

absl::Status DownloadEndingWith(const grpc::Status& ending) {
  BLASD_RETURN_IF_ERROR(StartGrpc());
  EndingService service(ending);
  const auto server = grpc::ServerBuilder().RegisterService(&service).BuildAndStart();
  RawCall call(server->InProcessChannel({}), PathOf("Download"), WaitLimits());
  call.Write(std::string());
  return call.Finish();
}

TEST(RawCall, IsUnavailableIfGrpcItselfEndsIt) {
  EXPECT_EQ(DownloadEndingWith({grpc::CANCELLED, "CANCELLED"}),
            absl::UnavailableError("the daemon dropped the call: CANCELLED"));
  EXPECT_EQ(DownloadEndingWith({grpc::UNAVAILABLE, "Broken pipe"}),
            absl::UnavailableError("the connection to the daemon failed: Broken pipe"));
}

TEST(RawCall, KeepsTheDaemonsOwnCancellation) {
  const absl::Status own = absl::CancelledError("the transfer was cancelled");
  EXPECT_EQ(DownloadEndingWith(wire::ToGrpc(own)), own);
}

}  // namespace
}  // namespace blasd
