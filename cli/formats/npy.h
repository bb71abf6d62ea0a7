// What .npz needs of .npy, since its members are .npy files.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/formats/store.h"
#include "cli/formats/tensor.h"

namespace blasd::formats {

// The array in the file that `open` gives, without a name. If its type is not readable, its
// "elements" are the whole file, header and all. Bytes that follow the array are counted in
// `unread_bytes`, or are an error if that is null.
absl::StatusOr<Tensor> ReadNpy(const std::function<StorePtr()>& open, bool random_access,
                               int64_t* unread_bytes);

// For a tensor whose type has a name in NumPy.
std::string NpyHeader(const Tensor& tensor);

}  // namespace blasd::formats
