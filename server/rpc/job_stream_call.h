// The daemon's end of one call of StreamJobs.
#pragma once

#include <grpcpp/impl/call.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/sync_stream.h>

#include "blasd/v1/service.grpc.pb.h"
#include "server/rpc/poller.h"

namespace blasd::server {

// gRPC's blocking stream, with a read that spins for a moment before it sleeps: the next small job
// often comes sooner than a thread can wake. One thread may read while another writes.
class JobStreamCall {
 public:
  using Stream = grpc::ServerReaderWriter<v1::StreamJobsResponse, grpc::ByteBuffer>;

  JobStreamCall(Stream& stream, grpc::internal::Call& call, Poller& poller)
      : stream_(stream), call_(call), poller_(poller) {}

  // Both give false once the call has ended.
  bool Read(grpc::ByteBuffer& request);
  bool Write(const v1::StreamJobsResponse& response) { return stream_.Write(response); }

 private:
  Stream& stream_;
  grpc::internal::Call& call_;
  Poller& poller_;
};

}  // namespace blasd::server
