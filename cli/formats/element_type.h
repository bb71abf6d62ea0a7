// The types of element that files hold, and what each format calls them.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "blasd/dtype.h"

namespace blasd::formats {

struct ElementType {
  enum class Kind : uint8_t {
    kFloating,
    kSigned,
    kUnsigned,
    // The bytes of these two can be copied, and no more.
    kUnreadable,  // It may hold floating numbers, as FP8 does.
    kNotNumbers,  // Text or dates.
  };

  std::string name;
  Kind kind = Kind::kUnreadable;
  int size = 1;
  DType computed_as = DType::kF64;
  std::string npy;          // Without the byte order. Empty if the format lacks the type.
  std::string safetensors;  // Empty if the format lacks the type.

  bool is_integer() const { return kind == Kind::kSigned || kind == Kind::kUnsigned; }
  bool is_readable() const { return kind == Kind::kFloating || is_integer(); }
};

std::span<const ElementType> ReadableTypes();

// How a buffer of `type` is saved.
const ElementType& ElementTypeOf(DType type);

}  // namespace blasd::formats
