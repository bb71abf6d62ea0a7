// Where a daemon listens, as both ends understand it.
#pragma once

#include <sys/un.h>

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace blasd {

// A daemon that the system runs for all its users.
inline constexpr const char* kSystemAddress = "unix:/run/blasd/blasd.sock";

// This user's own daemon: $XDG_RUNTIME_DIR/blasd/blasd.sock, else /tmp/blasd-UID/blasd.sock.
std::string DefaultAddress();

// An address is "unix:PATH", or else "HOST:PORT" for TCP.
inline bool IsUnix(const std::string& address) { return address.starts_with("unix:"); }

// The PATH of "unix:PATH". Anything else is INVALID_VALUE.
absl::StatusOr<std::string> SocketPath(const std::string& address);

struct HostPort {
  std::string host;  // An IPv6 address comes without its brackets.
  int port = 0;
};

// Anything but "HOST:PORT" is INVALID_VALUE.
absl::StatusOr<HostPort> SplitHostPort(const std::string& address);

// For bind and connect. `path` came from SocketPath, so it fits.
sockaddr_un SocketAddress(const std::string& path);

// PERMISSION_DENIED unless `folder` is a real directory that this user owns and no other can enter.
// Anyone can create a name under /tmp, so both ends check the default socket's folder.
absl::Status CheckPrivateFolder(const std::string& folder);

// Whether something accepts connections at `path`. It does not block. A socket that denies access
// is an error.
absl::StatusOr<bool> IsListening(const std::string& path);

// The error that `errno` stands for, as "cannot <action> <path>: <reason>".
absl::Status FileError(const char* action, const std::string& path);

}  // namespace blasd
