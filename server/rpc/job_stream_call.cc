#include "server/rpc/job_stream_call.h"

#include <grpc/grpc.h>

#include "contract/spin.h"

namespace blasd::server {

bool JobStreamCall::Read(grpc::ByteBuffer& request) {
  if (!Spins()) return stream_.Read(&request);
  poller_.StandAside();
  // Through gRPC's own operations, so that the interceptors see the message.
  grpc::internal::CallOpSet<grpc::internal::CallOpRecvMessage<grpc::ByteBuffer>> read;
  read.RecvMessage(&request);
  read.FillOps(&call_);
  bool ok = false;
  const auto ends_by = [&](gpr_timespec deadline) {
    void* tag = read.core_cq_tag();
    const grpc_event event = grpc_completion_queue_pluck(call_.cq()->cq(), tag, deadline, nullptr);
    ok = event.success != 0;
    return event.type == GRPC_OP_COMPLETE && read.FinalizeResult(&tag, &ok);
  };
  bool ended = SpinUntil([&] { return ends_by(gpr_inf_past(GPR_CLOCK_MONOTONIC)); });
  while (!ended) ended = ends_by(gpr_inf_future(GPR_CLOCK_MONOTONIC));
  return ok && read.got_message;
}

}  // namespace blasd::server
