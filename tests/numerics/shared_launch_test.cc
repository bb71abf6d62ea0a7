// Jobs that come in one message share a launch, and must not show it.
#include <grpcpp/create_channel.h>

#include <algorithm>

#include "blasd/error.h"
#include "blasd/v1/service.grpc.pb.h"
#include "proto/wire/graph.h"
#include "proto/wire/result.h"
#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

using SharedLaunch = EachType;

std::vector<Outcome> RunInOneMessage(const std::vector<GraphSpec>& graphs) {
  v1::BlasService::Stub stub(
      grpc::CreateChannel(testing::TestAddress(), grpc::InsecureChannelCredentials()));
  grpc::ClientContext lease_context;
  v1::CreateLeaseResponse lease;
  EXPECT_OK(wire::FromGrpc(stub.CreateLease(&lease_context, {}, &lease)));
  v1::StreamJobsRequest request;
  request.set_lease_id(lease.lease_id());
  for (const GraphSpec& graph : graphs) {
    v1::Graph& message = *request.add_jobs()->mutable_job()->mutable_graph();
    EXPECT_OK(wire::Encode(graph, CheckMode::kFail, message));
  }

  grpc::ClientContext context;
  const auto stream = stub.StreamJobs(&context);
  stream->WriteLast(request, {});
  std::vector<Outcome> outcomes;
  for (v1::StreamJobsResponse response; stream->Read(&response);) {
    for (v1::StreamedAnswer& answer : *response.mutable_answers()) {
      outcomes.push_back(wire::Decode(std::move(*answer.mutable_result())));
    }
  }
  EXPECT_OK(wire::FromGrpc(stream->Finish()));
  return outcomes;
}

// It has several launches, scratch, and a scalar.
GraphSpec ScaleByTotal(const Buffer& x, double alpha) {
  Graph graph;
  const Value norms = graph.Nrm2(x.Rows(x.length() / 3));
  graph.Scal(x.All(), alpha / graph.Asum(norms));
  graph.Output("norms", norms);
  graph.Output("iamax", graph.Iamax(x.All()));
  graph.Output("asum", graph.Asum(x.All()));
  return graph.spec();
}

TEST_P(SharedLaunch, EachJobKeepsItsBitsItsStatusAndItsPlace) {
  const Client client = Client::Connect(testing::TestAddress()).value();
  for (const int jobs : {2, 5, IsLight() ? 3 : 32}) {
    std::vector<Buffer> buffers;
    std::vector<GraphSpec> graphs;
    std::vector<Outcome> alone;
    for (int i = 0; i < jobs; ++i) {
      HostArray x(type_, 3 * 70);
      for (int64_t at = 0; at < x.length(); ++at) x.Set(at, random_.Between(-99, 99) / 8.0);
      if (i % 3 == 1) x.Set(i, kNan);
      const Buffer twin = client.Upload(type_, x.bytes()).value();
      alone.push_back(client.Run(ScaleByTotal(twin, 1 + i), {CheckMode::kFail}));
      ASSERT_EQ(ErrorOf(alone.back().status) == Error::kCheckNumericsFail, i % 3 == 1);
      buffers.push_back(client.Upload(type_, x.bytes()).value());
      graphs.push_back(ScaleByTotal(buffers.back(), 1 + i));
    }

    const std::vector<Outcome> together = RunInOneMessage(graphs);
    ASSERT_EQ(together.size(), jobs);
    for (int i = 0; i < jobs; ++i) {
      EXPECT_EQ(together[i].status, alone[i].status) << i;
      EXPECT_EQ(together[i].report, alone[i].report) << i;
      EXPECT_TRUE(std::ranges::equal(together[i].outputs, alone[i].outputs, {}, &Output::data,
                                     &Output::data))
          << i;
      // A GPU times a launch as a whole, so this shows that there was only one.
      if (client.Info().value().backend == "gpu") {
        EXPECT_EQ(together[i].stats.device_seconds, together[0].stats.device_seconds) << i;
      }
    }
  }
}

TEST_P(SharedLaunch, JobsOnOneBufferEachSeeTheLastOnesWrites) {
  const Client client = Client::Connect(testing::TestAddress()).value();
  HostArray host(type_, 3 * 70);
  for (int64_t at = 0; at < host.length(); ++at) host.Set(at, random_.Between(-99, 99) / 8.0);
  const Buffer x = client.Upload(type_, host.bytes()).value();
  const Buffer twin = client.Upload(type_, host.bytes()).value();
  std::vector<GraphSpec> graphs;
  std::vector<Outcome> alone;
  for (int i = 0; i < (IsLight() ? 5 : 45); ++i) {
    const auto job_on = [&](const Buffer& buffer) {
      Graph graph;
      graph.Output("before", graph.Asum(buffer.All()));
      graph.Scal(buffer.All(), i % 2 == 0 ? 1.5 + i : -1.0 / i);
      return graph.spec();
    };
    alone.push_back(client.Run(job_on(twin), {CheckMode::kFail}));
    ASSERT_OK(alone.back().status);
    graphs.push_back(job_on(x));
  }

  const std::vector<Outcome> together = RunInOneMessage(graphs);
  ASSERT_EQ(together.size(), alone.size());
  for (size_t i = 0; i < alone.size(); ++i) {
    ASSERT_OK(together[i].status);
    EXPECT_EQ(together[i].outputs.at(0).data, alone[i].outputs.at(0).data) << i;
  }
  if (client.Info().value().backend == "gpu") {
    EXPECT_EQ(together[1].stats.device_seconds, together[0].stats.device_seconds);
  }
}

BLASD_FOR_EACH_TYPE(SharedLaunch);

}  // namespace
}  // namespace blasd::conformance
