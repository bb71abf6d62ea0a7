// The handlers of uploads and downloads. Each blocks its thread until the call ends. Their
// streams carry UploadRequests and DownloadResponses as bytes, which spares them a copy.
#pragma once

#include <grpcpp/support/sync_stream.h>

#include "absl/status/status.h"
#include "server/rpc/call.h"

namespace blasd::server {

absl::Status ServeUpload(const Call& call, grpc::ServerReader<grpc::ByteBuffer>& reader);
absl::Status ServeDownload(const Call& call, const v1::DownloadRequest& request,
                           grpc::ServerWriter<grpc::ByteBuffer>& writer);

}  // namespace blasd::server
