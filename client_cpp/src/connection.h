// The daemon's calls in the contract's terms, so that the rest of the client needs no gRPC.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "blasd/buffer.h"
#include "blasd/daemon_info.h"
#include "blasd/explanation.h"
#include "blasd/job.h"
#include "client_cpp/src/channel.h"

namespace blasd {

struct GraphJob {
  const GraphSpec& graph;
  JobOptions options;
};

struct PreparedJob {
  uint64_t graph_id;
  const Bindings& bindings;
  const std::string& request_id;
};

using JobRequest = std::variant<GraphJob, PreparedJob>;

// Owns a lease: a thread renews it, and the destructor closes it. Thread-safe. Calls block.
class Connection {
 public:
  struct Stubs;

  static absl::StatusOr<std::shared_ptr<Connection>> Open(const ChannelOpener& open_channel);
  Connection(std::unique_ptr<Stubs> stubs, uint64_t lease_id, absl::Duration lease_timeout);
  ~Connection();

  Stubs& stubs() const { return *stubs_; }
  uint64_t lease_id() const { return lease_id_; }

  absl::StatusOr<BufferId> CreateBuffer(DType type, int64_t length, bool await_upload) const;
  absl::Status NameBuffer(BufferId id, const std::string& name,
                          const std::vector<int64_t>& shape) const;
  absl::StatusOr<NamedBuffer> OpenBuffer(const std::string& name) const;
  absl::StatusOr<std::vector<NamedBuffer>> ListBuffers() const;
  absl::Status RemoveBuffer(const std::string& name) const;

  Outcome RunJob(const JobRequest& job) const;
  absl::StatusOr<uint64_t> SubmitJob(const JobRequest& job) const;
  // An error is the call's own, and says nothing about the job.
  absl::StatusOr<Outcome> WaitJob(uint64_t id, absl::Duration timeout) const;
  absl::StatusOr<bool> IsJobDone(uint64_t id) const;
  absl::StatusOr<bool> CancelJob(uint64_t id) const;

  // Downloads and frees the outputs that `outcome` left in buffers.
  Outcome FetchOverflow(Outcome outcome) const;

  absl::StatusOr<uint64_t> PrepareGraph(const GraphJob& job) const;
  absl::StatusOr<Explanation> ExplainGraph(const GraphJob& job) const;
  absl::StatusOr<DaemonInfo> GetInfo() const;

  // For destructors: they give up after a while, and leave what they missed to the lease's end.
  void FreeBuffer(BufferId id) const;
  void ReleaseJob(uint64_t id) const;
  void ReleaseGraph(uint64_t id) const;

 private:
  void KeepRenewing(absl::Duration period) const;

  const std::unique_ptr<Stubs> stubs_;
  const uint64_t lease_id_;
  absl::Notification closing_;
  std::thread renewer_;
};

}  // namespace blasd
