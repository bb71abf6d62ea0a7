// Memory between two pages that end the process when they are touched.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

namespace blasd {

// It holds zeros at first.
class GuardedMemory {
 public:
  // The end of the bytes that touches its guard page. The other does too if they are whole pages.
  enum class Edge : uint8_t { kStart, kEnd };

  GuardedMemory(size_t size, Edge edge) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t usable = (size + page - 1) / page * page;
    void* start = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::runtime_error("mmap failed");
    mapped_ = {static_cast<std::byte*>(start), usable + 2 * page};
    usable_ = mapped_.subspan(page, usable);
    bytes_ = edge == Edge::kStart ? usable_.first(size) : usable_.last(size);
    Protect(PROT_READ | PROT_WRITE);
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(mapped_.data(), mapped_.size()); }

  std::span<std::byte> bytes() const { return bytes_; }

  void Protect(int access) const {
    if (mprotect(usable_.data(), usable_.size(), access) != 0) {
      throw std::runtime_error("mprotect failed");
    }
  }

 private:
  std::span<std::byte> mapped_;
  std::span<std::byte> usable_;
  std::span<std::byte> bytes_;
};

}  // namespace blasd
