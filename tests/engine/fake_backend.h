// A back end that runs nothing, and ends each run when the test says so.
#pragma once

#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "blasd/error.h"
#include "engine/backend/backend.h"
#include "gtest/gtest.h"

namespace blasd::engine {

// Its slabs are neighbours in one arena, and are never reused. Not thread-safe.
class FakeBackend : public Backend {
 public:
  static constexpr int64_t kArenaBytes = int64_t{3} << 30;

  explicit FakeBackend(int streams = 1) : info_{.streams = streams} {}
  ~FakeBackend() override { std::free(arena_); }

  // A run is known by a number, which it carries as its only scalar.
  static Run Numbered(int number, const kernels::Program& program) {
    return {.program = &program, .scalars = {static_cast<double>(number)}};
  }

  // The first of each group.
  std::vector<int> running() const {
    std::vector<int> numbers;
    for (const auto& [number, run] : runs_) numbers.push_back(number);
    return numbers;
  }

  std::vector<int> group(int first) const { return runs_.at(first).numbers; }

  bool is_in_order(int first) const { return runs_.at(first).in_order; }

  // Each run's reply is its number.
  void End(int first, const absl::Status& status = absl::OkStatus()) {
    ASSERT_TRUE(runs_.contains(first)) << first;
    const Started started = std::move(runs_.extract(first).mapped());
    if (!status.ok()) return started.done(status);
    RunResults results;
    for (const int number : started.numbers) results.push_back({.reply = std::to_string(number)});
    started.done(std::move(results));
  }

  int64_t reserved() const { return reserved_; }
  int reservations() const { return reservations_; }
  void FailReservations(absl::Status status) { reserve_status_ = std::move(status); }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<Slab> Reserve(int64_t bytes) override {
    BLASD_RETURN_IF_ERROR(reserve_status_);
    EXPECT_LE(taken_ + bytes, kArenaBytes);
    reserved_ += bytes;
    ++reservations_;
    return Slab(arena_ + std::exchange(taken_, taken_ + bytes),
                [this, bytes](std::byte*) { reserved_ -= bytes; });
  }

  absl::Status Write(std::byte*, std::span<const std::byte>) override { return Unused(); }
  absl::Status Read(const std::byte*, std::span<std::byte>) override { return Unused(); }
  absl::Status Copy(const std::byte*, std::byte*, int64_t) override { return Unused(); }
  absl::Status Clear(std::byte*, int64_t) override { return Unused(); }

  void Start(int stream, RunGroup group, DoneCallback done) override {
    EXPECT_LT(stream, info_.streams);
    for (const auto& [number, other] : runs_) EXPECT_NE(other.stream, stream);
    std::vector<int> numbers;
    for (const Run& run : group.runs) numbers.push_back(static_cast<int>(run.scalars[0].real()));
    runs_[numbers.front()] = {stream, numbers, group.in_order, std::move(done)};
  }

 private:
  struct Started {
    int stream;
    std::vector<int> numbers;
    bool in_order;
    DoneCallback done;
  };

  static absl::Status Unused() { return absl::UnimplementedError("the fake holds no data"); }

  const DeviceInfo info_;
  // Never touched, so it costs only addresses.
  std::byte* const arena_ =
      static_cast<std::byte*>(std::aligned_alloc(kernels::kAlignment, kArenaBytes));
  int64_t taken_ = 0;
  int64_t reserved_ = 0;
  int reservations_ = 0;
  absl::Status reserve_status_;
  std::map<int, Started> runs_;
};

}  // namespace blasd::engine
