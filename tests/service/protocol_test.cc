// What a client written from the .proto files sees, and what the C++ client never sends.
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <string>
#include <thread>
#include <vector>

#include "blasd/limits.h"
#include "blasd/v1/service.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/wire/graph.h"
#include "proto/wire/result.h"
#include "tests/service/daemon_fixture.h"

namespace blasd {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Stub = v1::BlasService::Stub;

std::string ContentOf(const std::vector<float>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(float)};
}

std::string WithEmptyJobs(int64_t count) {
  v1::StreamJobsRequest request;
  while (request.jobs_size() < count) request.add_jobs();
  return request.SerializeAsString();
}

// Holds a lease that nothing renews unasked.
class ProtocolTest : public SandboxTest {
 protected:
  void Begin(absl::Duration lease_timeout = absl::Minutes(10),
             const engine::AccountLimits& limits = {}) {
    server::DaemonOptions options = Options();
    options.lease_timeout = lease_timeout;
    options.tenant_limits = {limits};
    StartAndConnect(options);
    channel_ = grpc::CreateChannel(address(), grpc::InsecureChannelCredentials());
    stub_ = v1::BlasService::NewStub(channel_);
    lease_ = Must(Call(&Stub::CreateLease)).lease_id();
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                std::type_identity_t<Request> request = {}) {
    if constexpr (requires { request.lease_id(); }) request.set_lease_id(lease_);
    grpc::ClientContext context;
    Response response;
    BLASD_RETURN_IF_ERROR(wire::FromGrpc(((*stub_).*method)(&context, request, &response)));
    return response;
  }

  BufferId Create(int64_t length, bool await_upload) {
    v1::CreateBufferRequest request;
    request.set_type(v1::DATA_TYPE_F32);
    request.set_length(length);
    request.set_await_upload(await_upload);
    return Must(Call(&Stub::CreateBuffer, request)).buffer_id();
  }

  template <typename Request>
  Request Ranged(BufferId buffer, int64_t offset = 0, std::optional<int64_t> length = {}) const {
    Request request;
    request.mutable_range()->set_lease_id(lease_);
    request.mutable_range()->set_buffer_id(buffer);
    request.mutable_range()->set_offset(offset);
    if (length) request.mutable_range()->set_length(*length);
    return request;
  }

  absl::Status Upload(BufferId buffer, int64_t offset, std::optional<int64_t> length,
                      const std::vector<std::string>& chunks) {
    grpc::ClientContext context;
    v1::UploadResponse response;
    const auto writer = stub_->Upload(&context, &response);
    auto request = Ranged<v1::UploadRequest>(buffer, offset, length);
    writer->Write(request);
    for (const std::string& chunk : chunks) {
      request.set_data(chunk);
      writer->Write(request);
    }
    writer->WritesDone();
    return wire::FromGrpc(writer->Finish());
  }

  absl::StatusOr<std::string> Download(BufferId buffer) {
    grpc::ClientContext context;
    const auto reader = stub_->Download(&context, Ranged<v1::DownloadRequest>(buffer));
    std::string bytes;
    for (v1::DownloadResponse response; reader->Read(&response);) bytes += response.data();
    BLASD_RETURN_IF_ERROR(wire::FromGrpc(reader->Finish()));
    return bytes;
  }

  template <typename Request>
  static Request WithJob(const GraphSpec& graph) {
    Request request;
    EXPECT_OK(wire::Encode(graph, std::nullopt, *request.mutable_job()->mutable_graph()));
    return request;
  }

  // Sends `messages` as they are on a streaming call, and gives the first answer.
  absl::StatusOr<std::string> Raw(const std::string& method,
                                  const std::vector<std::string>& messages) {
    grpc::CompletionQueue queue;
    const auto await = [&] {
      void* tag = nullptr;
      bool ok = false;
      return queue.Next(&tag, &ok) && ok;
    };
    grpc::ClientContext context;
    const auto call = grpc::GenericStub(channel_).PrepareCall(&context, method, &queue);
    call->StartCall(this);
    await();
    for (const std::string& message : messages) {
      const grpc::Slice slice(message);
      call->Write(grpc::ByteBuffer(&slice, 1), this);
      await();
    }
    call->WritesDone(this);
    await();
    grpc::ByteBuffer answer;
    grpc::Slice whole;
    call->Read(&answer, this);
    if (await()) answer.DumpToSingleSlice(&whole);
    grpc::Status status;
    call->Finish(&status, this);
    await();
    BLASD_RETURN_IF_ERROR(wire::FromGrpc(status));
    return std::string(whole.begin(), whole.end());
  }

  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<Stub> stub_;
  uint64_t lease_ = 0;
};

TEST_F(ProtocolTest, ABufferIsUnusableUntilUploadsCoverIt) {
  Begin();
  const BufferId x = Create(3, /*await_upload=*/true);
  ASSERT_OK(Upload(x, 1, std::nullopt,
                   {ContentOf({2, 3}).substr(0, 3), "", ContentOf({2, 3}).substr(3)}));
  EXPECT_TRUE(Is(Download(x).status(), Error::kInvalidPointer, "1 of its 3"));
  EXPECT_TRUE(Is(client().Run(ScaleAndMeasure(Piece{.buffer = x, .offset = 1, .n = 2}, 2)).status,
                 Error::kInvalidPointer));
  EXPECT_TRUE(Is(Upload(x, 0, 1, {}), Error::kInvalidSize));
  EXPECT_TRUE(Is(Download(x).status(), Error::kInvalidPointer));
  ASSERT_OK(Upload(x, 0, 1, {ContentOf({1})}));
  EXPECT_EQ(Must(Download(x)), ContentOf({1, 2, 3}));
}

TEST_F(ProtocolTest, ABrokenUploadChangesNothing) {
  Begin();
  const BufferId x = Create(2, /*await_upload=*/false);
  const int64_t used = Info().memory_used;
  EXPECT_TRUE(Is(Upload(x, 0, 2, {ContentOf({1})}), Error::kInvalidSize, "after 4 of the 8"));
  EXPECT_TRUE(
      Is(Upload(x, 0, 2, {ContentOf({1, 2}), ContentOf({3})}), Error::kInvalidSize, "past"));

  const std::string upload = "/blasd.v1.BlasService/Upload";
  const std::string range = Ranged<v1::UploadRequest>(x).SerializeAsString();
  v1::UploadRequest half;
  half.set_data(ContentOf({1}));
  const std::string data = half.SerializeAsString();
  EXPECT_TRUE(Is(Raw(upload, {range, data, "\xff\xff"}).status(), Error::kInvalidValue, "parsed"));
  EXPECT_TRUE(Is(Raw(upload, {range, data, range}).status(), Error::kInvalidValue));
  EXPECT_TRUE(Is(Raw(upload, {data}).status(), Error::kInvalidValue));

  grpc::ClientContext context;
  v1::UploadResponse response;
  const auto writer = stub_->Upload(&context, &response);
  writer->Write(Ranged<v1::UploadRequest>(x));
  writer->Write(half);
  WaitUntil([&] { return Info().memory_used > used; });
  context.TryCancel();
  WaitUntil([&] { return Info().memory_used == used; });
  EXPECT_EQ(Must(Download(x)), ContentOf({0, 0}));
}

TEST_F(ProtocolTest, EmptyAndUnparsableRequestsAreRefusedAndTheDaemonGoesOn) {
  Begin();
  EXPECT_TRUE(Is(Call(&Stub::CreateBuffer).status(), Error::kInvalidValue, "type is missing"));
  v1::CreateBufferRequest typed;
  typed.set_type(v1::DATA_TYPE_F32);
  EXPECT_TRUE(Is(Call(&Stub::CreateBuffer, typed).status(), Error::kInvalidValue, "length"));
  EXPECT_TRUE(Is(Call(&Stub::FreeBuffer).status(), Error::kInvalidPointer));
  EXPECT_TRUE(Is(Call(&Stub::RunJob).status(), Error::kInvalidValue, "job is empty"));
  EXPECT_TRUE(Is(Call(&Stub::WaitJob).status(), Error::kInvalidHandle, "job_id"));
  EXPECT_TRUE(Is(Call(&Stub::ReleaseGraph).status(), Error::kInvalidHandle, "graph_id"));
  EXPECT_FALSE(Raw("/blasd.v1.BlasService/RunJob", {"\xff\xff"}).ok());

  v1::StreamJobsResponse response;
  ASSERT_TRUE(
      response.ParseFromString(Must(Raw("/blasd.v1.BlasService/StreamJobs", {WithEmptyJobs(1)}))));
  ASSERT_EQ(response.answers_size(), 1);
  EXPECT_EQ(response.answers(0).result().status().name(), "INVALID_HANDLE");
  EXPECT_EQ(response.answers(0).result().status().code(), grpc::NOT_FOUND);
  EXPECT_OK(CheckHealth(address()));
}

TEST_F(ProtocolTest, EveryMethodOfTheServiceHasAHandler) {
  Begin();
  const auto& service = *v1::RunJobRequest::descriptor()->file()->service(0);
  for (int i = 0; i < service.method_count(); ++i) {
    const std::string path = absl::StrCat("/", service.full_name(), "/", service.method(i)->name());
    EXPECT_TRUE(Is(Raw(path, {"\xff\xff"}).status(), Error::kInvalidValue, "parsed")) << path;
  }
  EXPECT_TRUE(absl::IsUnimplemented(Raw("/blasd.v1.BlasService/Other", {""}).status()));
}

TEST_F(ProtocolTest, ACallWithNoRequestFailsAndTheNextIsServed) {
  Begin();
  EXPECT_FALSE(Raw("/blasd.v1.BlasService/GetInfo", {}).ok());
  EXPECT_OK(Call(&Stub::GetInfo).status());
}

TEST_F(ProtocolTest, RefusalsNameTheFieldAtFault) {
  Begin();
  const BufferId x = Create(2, /*await_upload=*/false);
  v1::CreateBufferRequest negative;
  negative.set_type(v1::DATA_TYPE_F32);
  negative.set_length(-1);
  v1::NameBufferRequest unnamed;
  unnamed.set_buffer_id(x);
  v1::NameBufferRequest misshapen = unnamed;
  misshapen.set_name("x");
  misshapen.mutable_shape()->add_extents(3);
  auto long_id = WithJob<v1::RunJobRequest>({});
  long_id.mutable_request_ids()->set_id(std::string(kMaxNameBytes + 1, 'a'));

  EXPECT_EQ(FieldOf(Call(&Stub::CreateBuffer, negative).status()), "length");
  EXPECT_EQ(FieldOf(Call(&Stub::FreeBuffer).status()), "buffer_id");
  EXPECT_EQ(FieldOf(Call(&Stub::NameBuffer, unnamed).status()), "name");
  EXPECT_EQ(FieldOf(Call(&Stub::NameBuffer, misshapen).status()), "shape");
  EXPECT_EQ(FieldOf(Call(&Stub::OpenBuffer).status()), "name");
  EXPECT_EQ(FieldOf(Call(&Stub::RunJob).status()), "job");
  EXPECT_EQ(FieldOf(Call(&Stub::RunJob, long_id).status()), "request_ids.id");
  EXPECT_EQ(FieldOf(Call(&Stub::WaitJob).status()), "job_id");
  EXPECT_EQ(FieldOf(Call(&Stub::ReleaseGraph).status()), "graph_id");
  EXPECT_EQ(FieldOf(Download(x + 1).status()), "range.buffer_id");
  EXPECT_EQ(FieldOf(Upload(x, 3, 0, {})), "range.offset");
  EXPECT_EQ(FieldOf(Upload(x, 0, 3, {})), "range.length");
  EXPECT_EQ(FieldOf(Upload(x, 0, 2, {})), "data");
  EXPECT_EQ(FieldOf(Raw("/blasd.v1.BlasService/StreamJobs", {""}).status()), "jobs");
  ASSERT_OK(Call(&Stub::CloseLease).status());
  EXPECT_EQ(FieldOf(Call(&Stub::RenewLease).status()), "lease_id");
  EXPECT_EQ(FieldOf(Download(x).status()), "range.lease_id");
}

TEST_F(ProtocolTest, AWaitThatIsCancelledGivesBackItsThreadAndTheJobGoesOn) {
  server::DaemonOptions options = Options();
  options.tenant_limits.waiting_calls = 1;
  StartAndConnect(options);
  const Buffer x = Floats({1});
  gate_->Hold();
  Job job = Must(client().Submit(ScaleAndMeasure(x.All(), 2)));
  // A wait is refused while the daemon still counts the one before it.
  for (int waits = 0; waits < 3; ++waits) {
    WaitUntil([&] { return absl::IsDeadlineExceeded(job.Wait(absl::Milliseconds(50)).status); });
  }
  gate_->Release();
  WaitUntil([&] { return job.Wait().status.ok(); });
}

TEST_F(ProtocolTest, EachJobOfAMessageThatThereIsNoRoomForIsRefused) {
  Begin(absl::Minutes(10), {.host_memory = 1 << 20});
  v1::StreamJobsRequest request;
  request.add_jobs()->mutable_request_ids()->set_id(std::string(1 << 20, 'a'));
  v1::StreamJobsResponse response;
  ASSERT_TRUE(response.ParseFromString(Must(
      Raw("/blasd.v1.BlasService/StreamJobs", {request.SerializeAsString() + WithEmptyJobs(2)}))));
  ASSERT_EQ(response.answers_size(), 3);
  for (const v1::StreamedAnswer& answer : response.answers()) {
    EXPECT_TRUE(answer.refused());
    EXPECT_EQ(answer.result().status().name(), "MEMORY_ERROR");
  }
}

TEST_F(ProtocolTest, AStreamsMessageHasFromOneJobToTheLimit) {
  Begin();
  const auto send = [&](int64_t jobs) {
    return Raw("/blasd.v1.BlasService/StreamJobs", {WithEmptyJobs(jobs)});
  };
  v1::StreamJobsResponse response;
  ASSERT_TRUE(response.ParseFromString(Must(send(kMaxJobsPerMessage))));
  EXPECT_EQ(response.answers_size(), kMaxJobsPerMessage);
  EXPECT_TRUE(Is(send(0).status(), Error::kInvalidValue, "from 1 to 64"));
  EXPECT_TRUE(Is(send(kMaxJobsPerMessage + 1).status(), Error::kInvalidSize, "jobs has 65"));

  v1::StreamJobsRequest stops;
  stops.set_stop_on_failure(true);
  const auto two =
      Raw("/blasd.v1.BlasService/StreamJobs", {stops.SerializeAsString() + WithEmptyJobs(2)});
  EXPECT_TRUE(Is(two.status(), Error::kInvalidValue, "just 1 with stop_on_failure"));
}

TEST_F(ProtocolTest, AJobIsQueuedThenRunningThenKeptUntilReleased) {
  Begin();
  const Buffer x = Floats({1});
  const auto submit = WithJob<v1::SubmitJobRequest>(ScaleAndMeasure(x.All(), 2));
  const auto about = [](auto request, uint64_t job) {
    request.set_job_id(job);
    return request;
  };
  const auto state = [&](uint64_t job) {
    return Must(Call(&Stub::PollJob, about(v1::PollJobRequest(), job))).state();
  };
  gate_->Hold();
  const uint64_t first = Must(Call(&Stub::SubmitJob, submit)).job_id();
  const uint64_t second = Must(Call(&Stub::SubmitJob, submit)).job_id();
  EXPECT_EQ(state(first), v1::JOB_STATE_RUNNING);
  EXPECT_EQ(state(second), v1::JOB_STATE_QUEUED);
  gate_->Release();

  const auto wait = about(v1::WaitJobRequest(), second);
  for (int i = 0; i < 2; ++i) {
    const v1::JobResult result = Must(Call(&Stub::WaitJob, wait)).result();
    EXPECT_EQ(result.status().name(), "OK");
    EXPECT_EQ(result.outputs(0).data(), ContentOf({4}));
  }
  EXPECT_EQ(state(second), v1::JOB_STATE_DONE);
  ASSERT_OK(Call(&Stub::ReleaseJob, about(v1::ReleaseJobRequest(), second)).status());
  EXPECT_TRUE(Is(Call(&Stub::WaitJob, wait).status(), Error::kInvalidHandle));
}

TEST_F(ProtocolTest, OnlyItsOwnLeaseFreesABuffer) {
  Begin();
  const Buffer x = Floats({1});
  v1::FreeBufferRequest request;
  request.set_buffer_id(x.id());
  EXPECT_TRUE(Is(Call(&Stub::FreeBuffer, request).status(), Error::kInvalidPointer));
  EXPECT_EQ(Must(Download(x.id())), ContentOf({1}));
}

TEST_F(ProtocolTest, ClosingALeaseCancelsItsQueuedJobsAndFreesItsBuffers) {
  Begin();
  const Buffer shared = Floats({1});
  const BufferId own = Create(1, /*await_upload=*/false);
  gate_->Hold();
  for (const double alpha : {2, 3}) {
    const GraphSpec graph = ScaleAndMeasure(Batch{shared.All(), {.buffer = own, .n = 1}}, alpha);
    ASSERT_OK(Call(&Stub::SubmitJob, WithJob<v1::SubmitJobRequest>(graph)).status());
  }
  ASSERT_OK(Call(&Stub::CloseLease).status());
  gate_->Release();
  EXPECT_THAT(Read(shared), ElementsAre(2));
  WaitUntil([&] { return Info().memory_used == 256; });
  EXPECT_TRUE(Is(Call(&Stub::RenewLease).status(), Error::kInvalidHandle));
}

TEST_F(ProtocolTest, AStalledClientLosesItsLeaseAndAnIdleOneDoesNot) {
  Begin(absl::Seconds(3));
  const Buffer kept = Floats({1});
  // From here the C++ client's own renewals are all that keep its lease: Info names none.
  const BufferId lost = Create(8 * kChunkBytes, /*await_upload=*/false);
  grpc::ClientContext context;
  const auto unread = stub_->Download(&context, Ranged<v1::DownloadRequest>(lost));

  WaitUntil([&] { return Info().memory_used == 256; });
  EXPECT_TRUE(Is(Call(&Stub::RenewLease).status(), Error::kInvalidHandle));
  EXPECT_THAT(Read(kept), ElementsAre(1));
}

TEST_F(ProtocolTest, CallersOfHealthWatchAreToldOfAStop) {
  namespace health = grpc::health::v1;
  Begin();
  health::HealthCheckRequest request;
  request.set_service("blasd.v1.BlasService");
  grpc::ClientContext context;
  const auto watch = health::Health::NewStub(channel_)->Watch(&context, request);
  health::HealthCheckResponse response;
  ASSERT_TRUE(watch->Read(&response));
  EXPECT_EQ(response.status(), health::HealthCheckResponse::SERVING);

  const std::jthread stopper([this] { Stop(); });
  ASSERT_TRUE(watch->Read(&response));
  EXPECT_EQ(response.status(), health::HealthCheckResponse::NOT_SERVING);
  EXPECT_FALSE(watch->Read(&response));
}

TEST_F(ProtocolTest, ReflectionListsAndDescribesBothServices) {
  Begin();
  // gRPC installs no header for the request, which is one string field, so it is written by hand.
  constexpr int kFileContainingSymbol = 4;
  constexpr int kListServices = 7;
  const auto ask = [&](int field, const std::string& text) {
    const std::string head = {static_cast<char>(field << 3 | 2), static_cast<char>(text.size())};
    return Must(
        Raw("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", {head + text}));
  };
  EXPECT_THAT(ask(kListServices, "*"), HasSubstr("blasd.v1.BlasService"));
  EXPECT_THAT(ask(kListServices, "*"), HasSubstr("grpc.health.v1.Health"));
  EXPECT_THAT(ask(kFileContainingSymbol, "blasd.v1.BlasService"), HasSubstr("OPERATION_NRM2"));
  EXPECT_THAT(ask(kFileContainingSymbol, "grpc.health.v1.Health"), HasSubstr("NOT_SERVING"));
}

}  // namespace
}  // namespace blasd
