// The handlers of the streaming calls. Each blocks its thread until the call ends.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "blasd/v1/service.grpc.pb.h"
#include "server/engine/engine.h"

namespace blasd::server {

// Jobs on one stream that are accepted and not yet answered. Past it the stream is not read, so a
// client that does not read holds a bounded amount of the daemon's memory.
inline constexpr size_t kStreamWindow = 128;

// What every way of sending a job comes down to.
absl::StatusOr<std::shared_ptr<AcceptedJob>> Accept(Engine& engine, const Lease& lease,
                                                    const v1::Job& job);

absl::Status ServeUpload(Engine& engine, grpc::ServerContext& context,
                         grpc::ServerReader<v1::UploadRequest>& reader);

absl::Status ServeDownload(Engine& engine, grpc::ServerContext& context,
                           const v1::BufferRange& message,
                           grpc::ServerWriter<v1::DownloadResponse>& writer);

using JobStreamCall = grpc::ServerReaderWriter<v1::StreamJobsResponse, v1::StreamJobsRequest>;
void ServeJobStream(Engine& engine, grpc::ServerContext& context, JobStreamCall& call);

}  // namespace blasd::server
