#include "engine/buffers/view_index.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace blasd::engine {

std::shared_ptr<const View> ViewIndex::Add(std::span<std::byte> bytes) {
  auto view = std::make_unique<View>(View{bytes, {std::make_shared<AccessQueue>()}});
  const absl::MutexLock lock(&mutex_);
  for (auto group = views_.begin(); group != views_.end();) {
    const int size_bits = std::get<0>(group->first);
    const uintptr_t earliest = view->begin() - std::min(view->begin(), uintptr_t{1} << size_bits);
    const auto last = views_.lower_bound({size_bits, view->end(), 0});
    for (auto each = views_.lower_bound({size_bits, earliest, 0}); each != last; ++each) {
      if (each->second->end() > view->begin()) view->queues.push_back(each->second->queues.front());
    }
    group = views_.lower_bound({size_bits + 1, 0, 0});
  }
  views_.emplace(KeyOf(*view), view.get());
  return {view.release(), [this](const View* unused) {
            const std::unique_ptr<const View> owner(unused);
            const absl::MutexLock removal(&mutex_);
            views_.erase(KeyOf(*unused));
          }};
}

void ViewIndex::AwaitUnused(std::shared_ptr<const View> view) {
  const Key key = KeyOf(*view);
  // While this lives, no new view can have the same key.
  const std::shared_ptr<AccessQueue> queue = view->queues.front();
  view.reset();
  const auto is_gone = [&] {
    mutex_.AssertReaderHeld();
    return !views_.contains(key);
  };
  const absl::MutexLock lock(&mutex_, absl::Condition(&is_gone));
}

ViewIndex::Key ViewIndex::KeyOf(const View& view) {
  return {static_cast<int>(std::bit_width(view.bytes.size())), view.begin(),
          reinterpret_cast<uintptr_t>(view.queues.front().get())};
}

}  // namespace blasd::engine
