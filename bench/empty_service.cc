// The baseline of the S rows: blasd's protocol, answered with no work at all.
//
//   blasd_empty_service unix:PATH
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "blasd/limits.h"
#include "blasd/v1/service.grpc.pb.h"
#include "proto/wire/runtime.h"

namespace blasd::bench {
namespace {

class EmptyService final : public v1::BlasService::Service {
  grpc::Status StreamJobs(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::StreamJobsResponse, v1::StreamJobsRequest>* stream) override {
    const v1::StreamJobsResponse response;
    for (v1::StreamJobsRequest request; stream->Read(&request) && stream->Write(response);) {
    }
    return grpc::Status::OK;
  }

  grpc::Status Upload(grpc::ServerContext* /*context*/,
                      grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* /*response*/) override {
    for (v1::UploadRequest request; reader->Read(&request);) {
    }
    return grpc::Status::OK;
  }

  // The range counts bytes.
  grpc::Status Download(grpc::ServerContext* /*context*/, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::DownloadResponse>* writer) override {
    v1::DownloadResponse response;
    response.mutable_data()->assign(kChunkBytes, 'x');
    for (int64_t left = request->range().length(); left > 0 && writer->Write(response);) {
      left -= kChunkBytes;
    }
    return grpc::Status::OK;
  }
};

}  // namespace
}  // namespace blasd::bench

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  blasd::wire::KeepGrpcRunning();  // As the daemon does.
  blasd::bench::EmptyService service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(argv[1], grpc::InsecureServerCredentials());
  builder.RegisterService(&service);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return 2;
  server->Wait();
}
