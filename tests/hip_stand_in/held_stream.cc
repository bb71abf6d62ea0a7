#include "tests/local/held_stream.h"

#include "tests/hip_stand_in/device.h"

namespace blasd {

std::shared_ptr<void> HoldStream(hipStream_t stream) {
  stand_in::Device::Get().Hold(stream, true);
  return {stream, [](hipStream_t held) { stand_in::Device::Get().Hold(held, false); }};
}

}  // namespace blasd
