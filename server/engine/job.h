// A job as a client asks for it, and as the daemon holds it.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "blasd/graph_spec.h"
#include "blasd/outcome.h"
#include "engine/graph/validate.h"
#include "engine/scheduler/scheduler.h"
#include "server/engine/buffer_store.h"
#include "server/engine/plan_cache.h"

namespace blasd::engine {

struct WholeGraph {
  GraphSpec spec;
  std::optional<CheckMode> check;
};

struct PreparedRun {
  uint64_t graph_id = 0;
  Bindings bindings;
};

using JobSource = std::variant<WholeGraph, PreparedRun>;

// Equal for equal jobs within one run of the daemon, and almost never otherwise.
uint64_t Fingerprint(const JobSource& source);

struct JobRequest {
  JobSource source;
  std::string_view request_id;  // Empty: it is not remembered.
};

enum class JobState : uint8_t { kQueued, kRunning, kDone };

struct AcceptedJob {
  // Blocks until the job is done.
  absl::Status Wait(Abandoned abandoned) const;
  // About what it takes with its outcome.
  int64_t host_bytes() const { return host_memory.get_deleter().amount; }

  Ticket ticket = 0;
  uint64_t lease_id = 0;
  int64_t overflow_bytes = 0;  // On the device.
  Charge host_memory;          // For this object and its outcome.

  // What it needs until it is done.
  struct Running {
    std::shared_ptr<AcceptedJob> self;  // Nobody else has to hold it.
    std::shared_ptr<const PlannedGraph> planned;
    std::shared_ptr<const Operands> operands;
    Charge place;
    Charge host_memory;
    bool plan_reused = false;
    std::chrono::steady_clock::time_point submitted;
  } running;

  absl::Notification done;  // Guards the fields below.
  // In an output that overflowed, `overflow` counts from 1 into the list below.
  Outcome outcome;
  // They get handles each time that the outcome is delivered, so a result that nobody collects
  // leaves no buffer behind.
  std::vector<std::shared_ptr<DeviceBuffer>> overflow;
};

struct Prepared {
  explicit Prepared(BufferStore& store) : store(store) {}
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() { store.Forget(this); }

  BufferStore& store;
  ValidJob valid;
  std::shared_ptr<const PlannedGraph> planned;
  GraphSpec logged;  // Empty unless calls are logged.
  Charge place;
  Charge host_memory;
};

}  // namespace blasd::engine
