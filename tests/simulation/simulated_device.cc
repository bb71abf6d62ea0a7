#include "tests/simulation/simulated_device.h"

#include <algorithm>
#include <future>

#include "blasd/error.h"
#include "gtest/gtest.h"

namespace blasd::server {

void SimulatedDevice::Finish(size_t index) {
  Started started = std::move(runs_.at(index));
  runs_.erase(runs_.begin() + static_cast<ptrdiff_t>(index));
  const auto result = std::make_shared<std::promise<absl::StatusOr<RunResult>>>();
  auto ended = result->get_future();
  started.run.attended = true;
  cpu_->Start(started.stream, std::move(started.run),
              [result](auto end) { result->set_value(std::move(end)); });
  ++computed_;
  started.done(ended.get());
}

void SimulatedDevice::Break() {
  for (const Started& started : std::exchange(runs_, {})) {
    started.done(Fail(Error::kInternalError, "the simulated device broke"));
  }
}

absl::StatusOr<Slab> SimulatedDevice::Reserve(int64_t bytes) {
  if (out_of_memory_) return Fail(Error::kMemoryError, "the simulated device is full");
  BLASD_ASSIGN_OR_RETURN(Slab slab, cpu_->Reserve(bytes));
  std::fill_n(slab.get(), bytes, std::byte{0xff});
  return slab;
}

void SimulatedDevice::Start(int stream, Run run, DoneCallback done) {
  EXPECT_EQ(std::ranges::count(runs_, stream, &Started::stream), 0) << "the stream is busy";
  runs_.push_back({stream, std::move(run), std::move(done)});
}

}  // namespace blasd::server
