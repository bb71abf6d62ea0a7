// A client whose engine runs in this process, with no daemon. It needs the library blasd::local.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "blasd/client.h"

namespace blasd {

struct LocalOptions {
  // "cpu", or "gpu" for the first one that the driver shows. Only "gpu" starts a GPU's runtime.
  std::string device = "cpu";
};

// The clients of one device share an engine, and so each other's buffers and request ids. It starts
// with the first of them, and stops when they and all that was made from them are gone. A device
// that is missing or gives wrong answers is an error. Thread-safe.
absl::StatusOr<Client> OpenLocalClient(const LocalOptions& options = {});

}  // namespace blasd
