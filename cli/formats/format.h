// What each file format implements. Programs use TensorFile and Draft instead.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cli/formats/draft.h"
#include "cli/formats/store.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// No tensor is larger, so neither widening its elements nor adding an offset can overflow.
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 58;

class Format {
 public:
  virtual ~Format() = default;

  // Safe on any bytes, and reads no elements. `file` is at `path`. The caller adds the path to
  // errors, those of the tensors' stores too.
  virtual absl::StatusOr<Contents> Read(const std::string& path, StorePtr file) const = 0;

  // Fails if the format cannot hold `contents`. The error leaves the path out.
  virtual absl::Status CanHold(const Contents& contents) const = 0;
  // For contents that it can hold. Errors name their file.
  virtual absl::StatusOr<Draft> Create(const std::string& path, const Contents& contents) const = 0;
};

class ReadOnlyFormat : public Format {
 public:
  absl::Status CanHold(const Contents& contents) const final;
  absl::StatusOr<Draft> Create(const std::string& path, const Contents& contents) const final;
};

const Format& Npy();
const Format& Npz();
const Format& Fvecs();
const Format& Ivecs();
const Format& Bvecs();
const Format& Safetensors();
const Format& PyTorch();
const Format& Gguf();
const Format& Shards();

// Any .json can be read as an index, but only this is written as one.
inline constexpr absl::string_view kIndexExtension = ".safetensors.index.json";

// By the extension, in any letter case.
absl::StatusOr<const Format*> FormatOf(const std::string& path);

// The bytes of a tensor whose `shape` came from a header, and so may be absurd.
absl::StatusOr<int64_t> CheckedBytes(const Shape& shape, const ElementType& type);

// Fails if two tensors have one name.
absl::Status ExpectDistinctNames(const std::vector<Tensor>& tensors);

// The same for every spelling of one folder's entry. A link in the last place is not followed.
std::string PlaceOf(const std::string& path);

// The name of the array in a file that holds one.
std::string StemOf(const std::string& path);

absl::Status ExpectNoMetadata(const Contents& contents);
// That, and exactly one tensor.
absl::Status ExpectOneArray(const Contents& contents);

// A draft of one file: `header`, and then the tensors' elements end to end.
absl::StatusOr<Draft> DraftEndToEnd(const std::string& path, const std::string& header,
                                    const Contents& contents);

}  // namespace blasd::formats
