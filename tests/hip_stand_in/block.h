// Runs the threads of a GPU block as fibers on the calling thread.
#pragma once

#include <boost/context/fiber.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <source_location>
#include <span>
#include <vector>

#include "absl/status/status.h"

namespace blasd::stand_in {

// What fresh device and shared memory hold: a NaN in every floating type, and no valid count.
inline constexpr std::byte kDirt{0xFF};

// The limits of AMD's cards.
inline constexpr unsigned kMaxBlockThreads = 1024;
inline constexpr size_t kMaxSharedBytes = 64 << 10;

// The schedule is the least friendly one that hardware allows. A wave runs alone until it ends or
// reaches a barrier, and each of its lanes alone until a shuffle. Their order is seeded, and new at
// every barrier. Not thread-safe.
class Block {
 public:
  explicit Block(int wave_width);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  // Runs `kernel` once for each thread. Fails if the threads part ways at a barrier or a shuffle,
  // or write past their shared memory; the block is then good only for destruction.
  absl::Status Run(const std::function<void()>& kernel, unsigned threads, size_t shared_bytes);

  // The rest is for the kernel that is running.
  int wave_width() const { return wave_width_; }
  std::byte* shared_memory() { return shared_.data(); }
  void Barrier(std::source_location site);
  uint32_t ShuffleXor(uint32_t value, int lane_mask, int width, std::source_location site);

 private:
  enum class Stop : uint8_t { kEnd, kBarrier, kShuffle };

  struct Thread {
    boost::context::fiber fiber;
    Stop stop = Stop::kEnd;
    std::source_location site;
    uint32_t offered = 0;
    uint32_t received = 0;
    int lane_mask = 0;
    int width = 0;
  };

  void Spawn(Thread& thread);
  void Suspend(Stop stop, std::source_location site);
  absl::Status RunWave(std::span<Thread> wave);
  absl::Status Exchange(std::span<Thread> wave) const;
  absl::Status CheckTogether(std::span<const Thread> threads) const;

  const int wave_width_;
  std::minstd_rand random_;
  std::vector<std::byte> shared_;
  const std::function<void()>* kernel_ = nullptr;
  boost::context::fiber scheduler_;
  Thread* running_ = nullptr;
  std::vector<Thread> threads_;  // A fiber is made at first need, and kept for later blocks.
};

}  // namespace blasd::stand_in
