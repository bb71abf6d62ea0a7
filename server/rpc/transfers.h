// The handlers of uploads and downloads. Each blocks its thread until the call ends. Their
// streams carry UploadRequests and DownloadResponses as bytes, which spares them a copy.
#pragma once

#include "absl/status/status.h"
#include "server/rpc/call.h"

namespace blasd::server {

absl::Status ServeUpload(const Call& call, ReadStream& stream);
absl::Status ServeDownload(const Call& call, const v1::DownloadRequest& request,
                           WriteStream& stream);

}  // namespace blasd::server
