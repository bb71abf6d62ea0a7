#include "bench/baseline.h"

#include <grpcpp/create_channel.h>

#include <vector>

#include "bench/timing.h"
#include "blasd/limits.h"
#include "blasd/v1/service.grpc.pb.h"

namespace blasd::bench {
namespace {

using Stub = v1::BlasService::Stub;

std::unique_ptr<Stub> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return std::make_unique<Stub>(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
}

absl::Status Check(bool worked) {
  return worked ? absl::OkStatus() : absl::InternalError("the empty service did not answer");
}

class EmptyExchange final : public Exchange {
 public:
  explicit EmptyExchange(const std::string& address)
      : stub_(Connect(address)), stream_(stub_->StreamJobs(&context_)) {}

  ~EmptyExchange() override {
    context_.TryCancel();
    stream_->Finish();
  }

  absl::Status Send() override { return Check(stream_->Write(request_)); }
  absl::Status Receive() override { return Check(stream_->Read(&response_)); }
  absl::Status RoundTrip() override {
    return Check(stream_->Write(request_) && stream_->Read(&response_));
  }

 private:
  std::unique_ptr<Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StreamJobsRequest, v1::StreamJobsResponse>> stream_;
  v1::StreamJobsRequest request_;
  v1::StreamJobsResponse response_;
};

bool SendBytes(Stub& stub, int64_t bytes) {
  grpc::ClientContext context;
  v1::UploadResponse response;
  const auto writer = stub.Upload(&context, &response);
  v1::UploadRequest request;
  request.mutable_data()->assign(kChunkBytes, 'x');
  while (bytes > 0 && writer->Write(request)) bytes -= kChunkBytes;
  writer->WritesDone();
  return writer->Finish().ok() && bytes <= 0;
}

bool ReceiveBytes(Stub& stub, int64_t bytes) {
  grpc::ClientContext context;
  v1::DownloadRequest request;
  request.mutable_range()->set_length(bytes);
  const auto reader = stub.Download(&context, request);
  for (v1::DownloadResponse response; reader->Read(&response);)
    bytes -= std::ssize(response.data());
  return reader->Finish().ok() && bytes <= 0;
}

absl::StatusOr<double> TimeTransfer(const std::string& address, bool (*transfer)(Stub&, int64_t),
                                    int64_t bytes, int streams, int runs) {
  std::vector<std::unique_ptr<Stub>> stubs(streams);
  for (std::unique_ptr<Stub>& stub : stubs) stub = Connect(address);
  return Median(runs, [&]() -> absl::StatusOr<double> {
    std::atomic<bool> worked = true;
    const double seconds = TimeTogether(streams, [&](int i) {
      if (!transfer(*stubs[i], bytes / streams)) worked = false;
    });
    BLASD_RETURN_IF_ERROR(Check(worked));
    return seconds;
  });
}

}  // namespace

absl::StatusOr<Baseline> Baseline::Start(const Settings& settings) {
  const std::filesystem::path path = settings.scratch / "empty.sock";
  Baseline baseline;
  baseline.address_ = "unix:" + path.string();
  baseline.process_ =
      std::make_unique<Process>(std::vector{Sibling("blasd_empty_service"), baseline.address_});
  BLASD_RETURN_IF_ERROR(AwaitListening(*baseline.process_, path));
  return baseline;
}

std::unique_ptr<Exchange> Baseline::OpenExchange() const {
  return std::make_unique<EmptyExchange>(address_);
}

absl::StatusOr<double> Baseline::TimeUpload(int64_t bytes, int streams, int runs) const {
  return TimeTransfer(address_, SendBytes, bytes, streams, runs);
}

absl::StatusOr<double> Baseline::TimeDownload(int64_t bytes, int streams, int runs) const {
  return TimeTransfer(address_, ReceiveBytes, bytes, streams, runs);
}

}  // namespace blasd::bench
