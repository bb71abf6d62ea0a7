// Reads any bytes as the graph of `blasd run`. A refusal must name a line, and what is accepted
// must be valid.

#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "cli/formats/scratch.h"
#include "cli/graph_file.h"
#include "tests/fuzz/temporary_folder.h"

namespace blasd::cli {
namespace {

formats::Tensor Zeros(std::string name, DType type, formats::Shape shape) {
  formats::Tensor tensor{std::move(name), formats::ElementTypeOf(type), std::move(shape)};
  tensor.bytes = tensor.length() * SizeOf(type);
  tensor.open = [bytes = tensor.bytes] { return formats::Scratch(bytes).value(); };
  return tensor;
}

bool IsSound(const std::string& path) {
  GraphInputs inputs({
      {"x", {"x.npy", {{Zeros("x", DType::kF32, {3, 3, 5})}}}},
      {"z", {"z.npy", {{Zeros("z", DType::kC128, {4, 6})}}}},
      {"m", {"m.npz", {{Zeros("a", DType::kF16, {}), Zeros("b", DType::kF64, {0, 2})}}}},
  });
  const absl::StatusOr<GraphFile> graph = ReadGraphFile(path, inputs);
  if (!graph.ok()) {
    const absl::string_view message = graph.status().message();
    return absl::StrContains(message, ": line ") || absl::StrContains(message, "UTF-16");
  }
  const auto job = inputs.operands().Validate(graph->spec, CheckMode::kReport);
  if (!job.ok()) return false;
  for (size_t i = 0; i < job->graph.nodes.size(); ++i) {
    const formats::Tensor value{.shape = graph->shapes[i]};
    if (value.length() != job->graph.nodes[i].shape.count) return false;
    int64_t named = 0;
    for (const TensorCount& tensor : graph->tensors[i]) named += tensor.count;
    if (!graph->tensors[i].empty() && named != value.length()) return false;
  }
  return true;
}

}  // namespace
}  // namespace blasd::cli

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const blasd::TemporaryFolder kFolder;
  const std::string path = kFolder.Save("graph.json", {reinterpret_cast<const char*>(data), size});
  if (!blasd::cli::IsSound(path)) std::abort();
  return 0;
}
