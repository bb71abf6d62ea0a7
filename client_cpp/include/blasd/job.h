// Ways to have jobs in flight.
#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "blasd/graph_spec.h"
#include "blasd/outcome.h"

namespace blasd {

class Connection;

struct JobOptions {
  std::optional<CheckMode> check;  // Left out: the daemon's default.
};

// The future of a job that the daemon has accepted. Destroying it forgets the outcome; the job
// still runs. Not thread-safe.
class Job {
 public:
  Job(Job&& other) noexcept;
  Job& operator=(Job&& other) noexcept;
  ~Job();

  uint64_t id() const { return id_; }

  // Blocks until the job is done. After DEADLINE_EXCEEDED it goes on, and can be waited for again.
  Outcome Wait(absl::Duration timeout = absl::InfiniteDuration());
  // Whether Wait would return at once.
  absl::StatusOr<bool> Done();
  // True if the job had not started, and now never will. False if it runs, or ran, whole.
  absl::StatusOr<bool> Cancel();

 private:
  friend class Client;
  friend class PreparedGraph;
  Job(std::shared_ptr<Connection> connection, uint64_t id);

  std::shared_ptr<Connection> connection_;
  uint64_t id_;
  std::optional<Outcome> outcome_;
};

// A graph that the daemon has validated and planned. It does not keep its buffers alive.
// Thread-safe.
class PreparedGraph {
 public:
  PreparedGraph(PreparedGraph&& other) noexcept;
  PreparedGraph& operator=(PreparedGraph&& other) noexcept;
  ~PreparedGraph();

  uint64_t id() const { return id_; }

  Outcome Run(const Bindings& bindings = {}) const;
  absl::StatusOr<Job> Submit(const Bindings& bindings = {}) const;

 private:
  friend class Client;
  PreparedGraph(std::shared_ptr<Connection> connection, uint64_t id);

  std::shared_ptr<Connection> connection_;
  uint64_t id_;
};

// Sends jobs without waiting for the daemon, which accepts and answers them in order. A failed job
// does not stop the ones behind it. Thread-safe. The destructor waits for every answer.
class JobStream {
 public:
  JobStream(JobStream&& other) noexcept;
  JobStream& operator=(JobStream&& other) noexcept;
  ~JobStream();

  // A job's buffers must live until its future is ready.
  std::future<Outcome> Submit(const GraphSpec& graph, const JobOptions& options = {});
  std::future<Outcome> Submit(const PreparedGraph& graph, const Bindings& bindings = {});

 private:
  friend class Client;
  class Pipeline;
  explicit JobStream(std::shared_ptr<Connection> connection);

  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace blasd
