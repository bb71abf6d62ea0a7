#include "tests/simulation/simulated_device.h"

#include <algorithm>
#include <future>

#include "blasd/error.h"
#include "gtest/gtest.h"

namespace blasd::engine {

void SimulatedDevice::Finish(size_t index) {
  Started started = std::move(runs_.at(index));
  runs_.erase(runs_.begin() + static_cast<ptrdiff_t>(index));
  const auto results = std::make_shared<std::promise<absl::StatusOr<RunResults>>>();
  auto ended = results->get_future();
  started.group.caller_waits = true;
  // Runs that are not in order must not depend on it.
  const bool reverses = !started.group.in_order;
  if (reverses) std::ranges::reverse(started.group.runs);
  computed_ += std::ssize(started.group.runs);
  ForwardingBackend::Start(started.stream, std::move(started.group),
                           [results](auto end) { results->set_value(std::move(end)); });
  RunResults in_order = ended.get().value();
  if (reverses) std::ranges::reverse(in_order);
  started.done(std::move(in_order));
}

void SimulatedDevice::Break() {
  for (const Started& started : std::exchange(runs_, {})) {
    started.done(DeviceFault("the simulated device broke"));
  }
}

absl::StatusOr<Slab> SimulatedDevice::Reserve(int64_t bytes) {
  if (out_of_memory_) return Fail(Error::kMemoryError, "the simulated device is full");
  BLASD_ASSIGN_OR_RETURN(Slab slab, ForwardingBackend::Reserve(bytes));
  std::fill_n(slab.get(), bytes, std::byte{0xff});
  return slab;
}

void SimulatedDevice::Start(int stream, RunGroup group, DoneCallback done) {
  EXPECT_EQ(std::ranges::count(runs_, stream, &Started::stream), 0) << "the stream is busy";
  for (const Run& run : group.runs) {
    EXPECT_TRUE(run.program->launches == group.runs.front().program->launches);
    EXPECT_LE(group.runs.size(), run.program->runs_per_launch);
  }
  if (group.runs.size() > 1) ++(group.in_order ? launches_in_order_ : shared_launches_);
  runs_.push_back({stream, std::move(group), std::move(done)});
}

}  // namespace blasd::engine
