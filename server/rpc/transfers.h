// The handlers of uploads and downloads. Each blocks its thread until the call ends.
#pragma once

#include <grpcpp/support/sync_stream.h>

#include "absl/status/status.h"
#include "server/rpc/call.h"

namespace blasd::server {

absl::Status ServeUpload(const Call& call, grpc::ServerReader<v1::UploadRequest>& reader);
absl::Status ServeDownload(const Call& call, const v1::DownloadRequest& request,
                           grpc::ServerWriter<v1::DownloadResponse>& writer);

}  // namespace blasd::server
