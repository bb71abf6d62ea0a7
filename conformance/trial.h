// Runs jobs on a daemon, and compares what they did with what the interpreter expects.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "blasd/client.h"
#include "conformance/host_array.h"
#include "conformance/samples.h"

namespace blasd::conformance {

// A few buffers, each with a copy on the host, and the jobs that run on them. Not thread-safe.
class Trial {
 public:
  // `client` outlives the trial.
  explicit Trial(const Client& client) : client_(client) {}

  // Each makes a buffer. An upload that fails is reported by the next job.
  Piece Add(HostArray array);
  Piece Add(DType type, const std::vector<Number>& elements);
  // The items of `layout` hold `data`, and all the elements between and after them hold NaN.
  Piece Add(DType type, Piece layout, Data data, Random& random);

  // Runs a job and brings the host's copies up to date. OK if all could be read back, whatever
  // became of the job.
  absl::Status Run(const Graph& graph, CheckMode check = CheckMode::kReport);

  // Runs a valid job. OK if its status, outputs, report and quick returns, and every element of
  // every buffer, are as the contract says. Otherwise the message gives the first difference and
  // the job. An inexact sum that feeds another node must be among the outputs, as f64 or c128.
  // The job may merge nodes, but may not give out or read partials.
  absl::Status Check(const Graph& graph, CheckMode check = CheckMode::kReport);

  // OK if the job is refused with `error`, and no buffer changes.
  absl::Status CheckRefusal(const Graph& graph, Error error);

  // Of the last job.
  const Outcome& outcome() const { return outcome_; }
  // Empty if it has no such output.
  HostArray output(std::string_view name) const;
  const HostArray& array(BufferId buffer) const { return arrays_.at(buffer); }

 private:
  const Client& client_;
  std::vector<Buffer> buffers_;
  std::map<BufferId, HostArray> arrays_;
  absl::Status uploads_;
  Outcome outcome_;
};

}  // namespace blasd::conformance
