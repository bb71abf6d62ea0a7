// Reads where another library's array lies, with as few calls into Python as it allows. What else
// there is to know of each library is in blasd/_libraries.py. All of these need the GIL.
#pragma once

#include <nanobind/ndarray.h>

#include <cstddef>
#include <optional>

#include "blasd/layout.h"
#include "client_python/src/buffer.h"
#include "client_python/src/module.h"

namespace blasd::python {

struct ExchangeApi;

// There is one for each library, and it lives as long as the process.
struct Library {
  nb::handle python;  // A blasd._libraries.Library.
  bool is_pytorch = false;
  bool is_resident = false;
  bool is_mutable = true;
  bool has_streams = false;  // Without them, work on its GPU arrays must end before a call does.
  const ExchangeApi* exchange = nullptr;

  // The one on which it is queueing work for this GPU now.
  void* CurrentStream(int gpu) const;
};

inline constexpr int kHost = -1;

struct Tensor {
  nb::object array;
  const Library* library = nullptr;
  nb::object owner;  // If `array` alone would not keep the memory.

  const BoundBuffer* resident = nullptr;  // If set, there is no address.
  std::byte* address = nullptr;           // That of the first element.
  int gpu = kHost;
  // Unless it is viewable, a stride may be negative, and `stride_bytes` may be 1.
  Layout layout;
  int stride_bytes = 1;

  std::optional<DType> type;
  nb::dlpack::dtype dlpack_type;  // All zeros unless it came through DLPack.
  bool is_writable = false;
  bool is_viewable = false;  // Whether it can be a buffer, and a layout in it, as it is.
};

// With kCall, the memory may be held only through `array`, which can be given another later.
enum class Hold : bool { kCall, kOwner };

// PyTorch negates and conjugates lazily. Where that matters, such a tensor is not viewable.
enum class Signs : bool { kMatter, kIgnored };

// Empty if `array` is of no library, as a list is. Raises INVALID_VALUE if it has no memory that
// can be read.
std::optional<Tensor> ReadTensor(nb::handle array, Hold hold = Hold::kCall);
// The same, into a new Tensor that is already in its place. False if `array` is of no library.
bool ReadInto(Tensor& tensor, nb::handle array, Hold hold, Signs signs);

// An array with any content, which fills `packed` from its first element. It is NumPy's unless
// `like` is on a GPU or resident, and then it is of that kind and in that place.
Tensor NewTensor(const Tensor& like, DType type, const Layout& packed);
Tensor NewHostTensor(DType type, const Layout& packed);
// The same, of `like`'s own library even on the host. No such library has a type for partials, so
// those come as one vector of f64 words.
Tensor NewTensorOfLibrary(const Tensor& like, DType type, const Layout& packed);
// What to give the user for such an array, once work on it is done or queued.
nb::object FinishTensor(const Tensor& made, const Tensor& like);

nb::dlpack::dtype DlpackTypeOf(DType type);

}  // namespace blasd::python
