// Reads any bytes as the pickle of a PyTorch file with two small storages. Every tensor that it
// describes must have a name of its own, and be readable in full.

#include <cstdint>
#include <cstdlib>
#include <span>

#include "cli/formats/conversions.h"
#include "cli/formats/format.h"
#include "cli/formats/pickle.h"
#include "cli/formats/scratch.h"
#include "cli/formats/torch_tensors.h"

namespace blasd::formats {
namespace {

constexpr int64_t kMaxTensorBytesRead = 1 << 16;

TorchStorages::Storage StorageOf(int64_t bytes) {
  return {[store = Scratch(bytes).value()] { return store; }, bytes};
}

void ExercisePickle(std::span<const uint8_t> bytes) {
  const StorePtr store = Scratch(std::ssize(bytes)).value();
  if (!store->Write(0, std::as_bytes(bytes)).ok()) std::abort();
  Cursor cursor(*store);
  const absl::StatusOr<Pickle> pickle = Pickle::Read(cursor);
  if (!pickle.ok()) return;
  const TorchStorages storages{.by_key = {{"0", StorageOf(96)}, {"1", StorageOf(20'000)}},
                               .big_endian = bytes.size() % 2 == 0};
  const absl::StatusOr<Contents> contents = ReadTorchTensors(*pickle, storages);
  if (!contents.ok()) return;
  if (!ExpectDistinctNames(contents->tensors).ok()) std::abort();
  int64_t read = 0;
  for (const Tensor& tensor : contents->tensors) {
    if ((read += tensor.bytes) > kMaxTensorBytesRead) return;
    const StorePtr numbers = AsNumbers(tensor.open(), tensor.type);
    const int64_t size = tensor.length() * SizeOf(tensor.type.computed_as);
    if (numbers->size() != size || !numbers->ReadText(0, size).ok()) std::abort();
    if (tensor.open_as_stored && tensor.open_as_stored()->size() != tensor.bytes) std::abort();
  }
}

}  // namespace
}  // namespace blasd::formats

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  blasd::formats::ExercisePickle({data, size});
  return 0;
}
