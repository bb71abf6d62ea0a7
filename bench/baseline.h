// What gRPC alone costs: the plainest client of an empty service in another process.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "bench/process.h"
#include "bench/settings.h"

namespace blasd::bench {

// One end of a stream that answers each message, in order.
class Exchange {
 public:
  virtual ~Exchange() = default;
  virtual absl::Status Send() = 0;
  virtual absl::Status Receive() = 0;
  // Both, with nothing else in flight.
  virtual absl::Status RoundTrip() = 0;
};

class Baseline {
 public:
  static absl::StatusOr<Baseline> Start(const Settings& settings);

  // A stream of empty messages, on a connection of its own.
  std::unique_ptr<Exchange> OpenExchange() const;

  // The median seconds to move `bytes` over `streams` connections, in messages of blasd's size. One
  // message is sent again and again, and dropped on arrival.
  absl::StatusOr<double> TimeUpload(int64_t bytes, int streams, int runs) const;
  absl::StatusOr<double> TimeDownload(int64_t bytes, int streams, int runs) const;

 private:
  std::string address_;
  std::unique_ptr<Process> process_;
};

}  // namespace blasd::bench
