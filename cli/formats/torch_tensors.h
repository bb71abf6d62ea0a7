// Turns the tensors of a PyTorch pickle, which are views of storages, into tensors of a file.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "cli/formats/pickle.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// How a pickle refers to a storage, whose bytes are elsewhere in the file.
struct StorageId {
  // Empty unless `id` is such a reference.
  static std::optional<StorageId> Of(const Pickle& pickle, Pickle::Id id);

  std::string key;
  std::string class_name;
  const ElementType* type = nullptr;  // Null if the class is unknown.
  // In elements. Only old files have a storage that is a part of another.
  int64_t offset = 0;
  int64_t length = 0;
};

struct TorchStorages {
  struct Storage {
    std::function<StorePtr()> open;
    int64_t bytes = 0;
    bool random_access = true;
  };

  absl::flat_hash_map<std::string, Storage> by_key;
  bool big_endian = false;
};

// Safe on any pickle: each tensor lies within its storage, and together they are no more than 256
// MiB and 64 times the storages. A tensor of an unknown type becomes an object.
absl::StatusOr<Contents> ReadTorchTensors(const Pickle& pickle, const TorchStorages& storages);

}  // namespace blasd::formats
