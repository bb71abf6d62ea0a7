// An output of a streamed graph, which may be too long to hold in memory.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "blasd/dtype.h"
#include "blasd/outcome.h"
#include "cli/formats/store.h"
#include "cli/stream/operands.h"

namespace blasd::stream {

struct Numbers {
  // Rounds a value of f64 or c128 once, to `type`, which has 32 or 64 bits to a part. Counts in
  // `finding` what comes of it.
  static absl::StatusOr<Numbers> Round(const Array& value, DType type, Finding& finding);

  // T is `type`.
  template <typename T>
  absl::StatusOr<T> First() const {
    T number{};
    BLASD_RETURN_IF_ERROR(data->Read(0, std::as_writable_bytes(std::span(&number, 1))));
    return number;
  }

  DType type;
  int64_t count;
  formats::StorePtr data;
};

}  // namespace blasd::stream
