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

namespace grpc {
class Channel;
}

namespace blasd {

struct GraphJob {
  const GraphSpec& graph;
  JobOptions options;
};

struct PreparedJob {
  uint64_t graph_id;
  const Bindings& bindings;
};

using JobRequest = std::variant<GraphJob, PreparedJob>;

struct Elements {
  BufferId buffer;
  DType type;
  int64_t offset;
  int64_t length;
};

// INVALID_SIZE unless `bytes` hold whole elements.
absl::StatusOr<int64_t> CountElements(DType type, size_t bytes);

// Gives `bytes` out in order. They must outlive it.
ChunkSource SourceOf(std::span<const std::byte> bytes);

// A channel to the socket at `path` that shares its connection with no other.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& path);

absl::Status CheckServing(const std::shared_ptr<grpc::Channel>& channel, absl::Duration timeout);

// Owns a lease: a thread renews it, and the destructor closes it. Thread-safe. Calls block.
class Connection {
 public:
  struct Stubs;

  // Transfers go through `bulk`, so that a job's messages do not queue behind them.
  static absl::StatusOr<std::shared_ptr<Connection>> Open(
      const std::shared_ptr<grpc::Channel>& calls, const std::shared_ptr<grpc::Channel>& bulk);
  Connection(std::unique_ptr<Stubs> stubs, uint64_t lease_id, absl::Duration lease_timeout);
  ~Connection();

  Stubs& stubs() const { return *stubs_; }
  uint64_t lease_id() const { return lease_id_; }

  absl::StatusOr<BufferId> CreateBuffer(DType type, int64_t length, bool await_upload) const;
  absl::Status Upload(const Elements& elements, const ChunkSource& source) const;
  absl::Status Download(const Elements& elements, const ChunkSink& sink) const;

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
