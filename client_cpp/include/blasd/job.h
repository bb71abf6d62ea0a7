// Ways to have jobs in flight.
#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "blasd/graph_spec.h"
#include "blasd/outcome.h"

namespace blasd {

class JobPipeline;
class Transport;

struct JobOptions {
  std::optional<CheckMode> check;  // Left out: the engine's default.
  // Every job runs at most once, however often the client has to send it. An id of your own extends
  // that to your repeats, from any client of the tenant or of the local engine: they get the first
  // outcome.
  std::string request_id;
};

struct StreamOptions {
  // After a job fails or is refused, those behind it end with ABORTED and do not run.
  bool stop_on_failure = false;
};

// The future of a job that the engine has accepted. Destroying it forgets the outcome; the job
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
  Job(std::shared_ptr<Transport> transport, uint64_t id);

  std::shared_ptr<Transport> transport_;
  uint64_t id_;
  std::optional<Outcome> outcome_;
};

// A graph that the engine has validated and planned. It does not keep its buffers alive.
// Thread-safe.
class PreparedGraph {
 public:
  PreparedGraph(PreparedGraph&& other) noexcept;
  PreparedGraph& operator=(PreparedGraph&& other) noexcept;
  ~PreparedGraph();

  uint64_t id() const { return id_; }

  // `request_id` is as in JobOptions.
  Outcome Run(const Bindings& bindings = {}, const std::string& request_id = "") const;
  absl::StatusOr<Job> Submit(const Bindings& bindings = {},
                             const std::string& request_id = "") const;

 private:
  friend class Client;
  PreparedGraph(std::shared_ptr<Transport> transport, uint64_t id);

  std::shared_ptr<Transport> transport_;
  uint64_t id_;
};

// Sends jobs without waiting for the engine, which accepts and answers them in order. It outlasts a
// lost connection. Thread-safe. The destructor waits for every answer.
class JobStream {
 public:
  JobStream(JobStream&& other) noexcept;
  JobStream& operator=(JobStream&& other) noexcept;
  ~JobStream();

  // A job's buffers must live until its future is ready.
  std::future<Outcome> Submit(const GraphSpec& graph, const JobOptions& options = {});
  std::future<Outcome> Submit(const PreparedGraph& graph, const Bindings& bindings = {},
                              const std::string& request_id = "");

  // These submit and wait. It is the shortest round trip, since no other thread takes part.
  Outcome Run(const GraphSpec& graph, const JobOptions& options = {});
  Outcome Run(const PreparedGraph& graph, const Bindings& bindings = {},
              const std::string& request_id = "");

 private:
  friend class Client;
  explicit JobStream(std::unique_ptr<JobPipeline> pipeline);

  std::unique_ptr<JobPipeline> pipeline_;
};

}  // namespace blasd
