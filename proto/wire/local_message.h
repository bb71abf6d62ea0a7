// A message whose parts take no trip to the heap while they are small.
#pragma once

#include <google/protobuf/arena.h>

#include <array>
#include <cstddef>

namespace blasd::wire {

template <typename Message>
class LocalMessage {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the arena needs no zeros.
  LocalMessage()
      : arena_(block_.data(), block_.size()), message_(Message::default_instance().New(&arena_)) {}

  Message& operator*() const { return *message_; }
  Message* operator->() const { return message_; }

 private:
  // Enough for a job of a few nodes, or for its result.
  alignas(std::max_align_t) std::array<char, 2048> block_;
  google::protobuf::Arena arena_;
  Message* const message_;
};

}  // namespace blasd::wire
