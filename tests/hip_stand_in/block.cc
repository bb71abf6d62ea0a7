#include "tests/hip_stand_in/block.h"

#include <hip/hip_runtime.h>

#include <algorithm>
#include <bit>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace blasd::stand_in {
namespace {

// Room for UBSan to print a report from inside a kernel.
constexpr size_t kStackBytes = 256 << 10;
// Watched after a launch's shared memory. One stray element for each thread would land in it.
constexpr size_t kGuardBytes = sizeof(uint64_t) * kMaxBlockThreads;

Block* current_block = nullptr;

}  // namespace

Block::Block(int wave_width)
    : wave_width_(wave_width), shared_(kMaxSharedBytes + kGuardBytes), threads_(kMaxBlockThreads) {}

absl::Status Block::Run(const std::function<void()>& kernel, unsigned threads,
                        size_t shared_bytes) {
  current_block = this;
  kernel_ = &kernel;
  std::fill_n(shared_.begin(), shared_bytes + kGuardBytes, kDirt);

  const std::span<Thread> block(threads_.data(), threads);
  for (Thread& thread : block) {
    if (!thread.fiber) Spawn(thread);
  }
  std::vector<std::span<Thread>> waves;
  for (unsigned first = 0; first < threads; first += wave_width_) {
    waves.push_back(block.subspan(first, std::min<unsigned>(wave_width_, threads - first)));
  }

  do {
    std::ranges::shuffle(waves, random_);
    for (std::span<Thread> wave : waves) {
      if (absl::Status status = RunWave(wave); !status.ok()) return status;
    }
    if (absl::Status status = CheckTogether(block); !status.ok()) return status;
  } while (block.front().stop == Stop::kBarrier);

  static const std::vector<std::byte> kUntouched(kGuardBytes, kDirt);
  if (std::memcmp(&shared_[shared_bytes], kUntouched.data(), kGuardBytes) != 0) {
    return absl::InternalError(absl::StrCat("a write past ", shared_bytes, " shared bytes"));
  }
  return absl::OkStatus();
}

void Block::Barrier(std::source_location site) { Suspend(Stop::kBarrier, site); }

uint32_t Block::ShuffleXor(uint32_t value, int lane_mask, int width, std::source_location site) {
  Thread& self = *running_;
  self.offered = value;
  self.lane_mask = lane_mask;
  self.width = width;
  Suspend(Stop::kShuffle, site);
  return self.received;
}

void Block::Spawn(Thread& thread) {
  thread.fiber = {std::allocator_arg, boost::context::protected_fixedsize_stack(kStackBytes),
                  [this](boost::context::fiber&& scheduler) -> boost::context::fiber {
                    scheduler_ = std::move(scheduler);
                    for (;;) {
                      (*kernel_)();
                      Suspend(Stop::kEnd, {});
                    }
                  }};
}

void Block::Suspend(Stop stop, std::source_location site) {
  running_->stop = stop;
  running_->site = site;
  scheduler_ = std::move(scheduler_).resume();
}

absl::Status Block::RunWave(std::span<Thread> wave) {
  for (;;) {
    // Any mask permutes the lanes, and lets either of two lanes go first.
    const size_t mask = random_() % wave_width_;
    for (int i = 0; i < wave_width_; ++i) {
      if ((i ^ mask) >= wave.size()) continue;
      running_ = &wave[i ^ mask];
      threadIdx.x = static_cast<unsigned>(running_ - threads_.data());
      running_->fiber = std::move(running_->fiber).resume();
    }
    if (absl::Status status = CheckTogether(wave); !status.ok()) return status;
    if (wave.front().stop != Stop::kShuffle) return absl::OkStatus();
    if (absl::Status status = Exchange(wave); !status.ok()) return status;
  }
}

absl::Status Block::Exchange(std::span<Thread> wave) const {
  for (int lane = 0; lane < std::ssize(wave); ++lane) {
    Thread& thread = wave[lane];
    if (thread.width > wave_width_ || !std::has_single_bit(static_cast<unsigned>(thread.width))) {
      return absl::InternalError(
          absl::StrCat("a shuffle of width ", thread.width, " in a wave of ", wave_width_));
    }
    // As in HIP, a lane may read from an earlier group, but gets its own value for a later one.
    int source = lane ^ thread.lane_mask;
    if (source >= ((lane + thread.width) & ~(thread.width - 1))) source = lane;
    if (source >= std::ssize(wave)) return absl::InternalError("a shuffle from a missing lane");
    thread.received = wave[source].offered;
  }
  return absl::OkStatus();
}

absl::Status Block::CheckTogether(std::span<const Thread> threads) const {
  const Thread& first = threads.front();
  const auto stray = std::ranges::find_if(threads, [&](const Thread& thread) {
    return thread.stop != first.stop || thread.site.line() != first.site.line();
  });
  if (stray == threads.end()) return absl::OkStatus();

  const auto describe = [&](const Thread& thread) {
    const std::string name = absl::StrCat("thread ", &thread - threads_.data());
    if (thread.stop == Stop::kEnd) return name + " has ended";
    return absl::StrCat(name, " is at the ", thread.stop == Stop::kBarrier ? "barrier" : "shuffle",
                        " at ", thread.site.file_name(), ":", thread.site.line());
  };
  return absl::InternalError(absl::StrCat(describe(first), ", but ", describe(*stray)));
}

std::byte* SharedMemory() { return current_block->shared_memory(); }
int WaveWidth() { return current_block->wave_width(); }

}  // namespace blasd::stand_in

void __syncthreads(std::source_location site) { blasd::stand_in::current_block->Barrier(site); }

int __all(int predicate, std::source_location site) {
  const int width = blasd::stand_in::WaveWidth();
  uint32_t all = predicate != 0 ? 1 : 0;
  for (int mask = 1; mask < width; mask *= 2) all &= __shfl_xor(all, mask, width, site);
  return static_cast<int>(all);
}

uint32_t __shfl_xor(uint32_t value, int lane_mask, int width, std::source_location site) {
  return blasd::stand_in::current_block->ShuffleXor(value, lane_mask, width, site);
}
