#include "engine/plan/words.h"

#include <algorithm>
#include <vector>

#include "kernels/partial.h"
#include "kernels/state.h"

namespace blasd::engine {
namespace {

// The words of a reduction's state. Over a batch of mixed types, the widest decides.
int StateWords(const Node& node, bool wide, bool reproducible) {
  const DType real_type = wide ? DType::kF64 : DType::kF32;
  const DType complex_type = wide ? DType::kC128 : DType::kC64;
  const DType type = IsComplex(node.shape.type) ? complex_type : real_type;
  return kernels::VisitType(node.merges ? kernels::kMergeType : type, [&](auto tag) {
    return kernels::VisitState<kernels::Element<decltype(tag)::value>>(
        node.op, reproducible, [](auto state) { return kernels::kWordsOf<decltype(state)>; });
  });
}

// A reduction's value takes the place of its state.
int WordsFor(const Graph& graph, const TaskList& list, int index, bool wide) {
  const Node& node = graph.nodes[index];
  const int value_words = HeldType(graph, list, index) == DType::kC128 ? 2 : 1;
  return IsReduction(node.op) ? std::max(StateWords(node, wide, graph.reproducible), value_words)
                              : value_words;
}

int LastUse(const TaskList& list, const Pass& pass, int task) {
  int last = task;
  for (const int user : pass.tasks) {
    if (std::ranges::count(list.tasks[user].operands, task) > 0) last = user;
  }
  return last;
}

}  // namespace

Words AssignWords(const Graph& graph, const TaskList& list, const Pass& pass) {
  const bool wide = pass.sources[0] != kNone && list.sources[pass.sources[0]].wide;
  Words words;
  std::vector<int> last_use;  // For each word, the last task that needs what is in it.
  const auto assign = [&](int task, int from) {
    const int width = WordsFor(graph, list, list.tasks[task].index, wide);
    const auto is_free = [&](int used_until, int now) { return used_until < now; };
    const size_t size = last_use.size();
    last_use.resize(size + width, kNone);
    const auto first = std::search_n(last_use.begin(), last_use.end(), width, from, is_free);
    const auto word = static_cast<size_t>(first - last_use.begin());
    std::fill_n(first, width, LastUse(list, pass, task));
    last_use.resize(std::max(size, word + width));
    words.of_node[list.tasks[task].index] = static_cast<uint8_t>(word);
  };

  std::vector<int> rest;
  for (const int index : pass.tasks) {
    const Task& task = list.tasks[index];
    if (task.kind != Task::Kind::kNode || task.writes) continue;
    // Over several tiles, every reduction holds its words from the start.
    if (task.has_tiles() && !pass.on_chip()) {
      assign(index, /*from=*/0);
    } else {
      rest.push_back(index);
    }
  }
  words.state_words = static_cast<int>(last_use.size());
  // A step reads all its operands before it writes, so its result can take the place of one.
  for (const int index : rest) assign(index, /*from=*/index + 1);
  words.count = static_cast<int>(last_use.size());
  return words;
}

}  // namespace blasd::engine
