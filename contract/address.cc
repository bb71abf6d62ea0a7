#include "blasd/address.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd {

std::string DefaultAddress() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  if (runtime != nullptr && *runtime != '\0') {
    return absl::StrCat("unix:", runtime, "/blasd/blasd.sock");
  }
  return absl::StrCat("unix:/tmp/blasd-", geteuid(), "/blasd.sock");
}

absl::StatusOr<std::string> SocketPath(const std::string& address) {
  absl::string_view path = address;
  if (!absl::ConsumePrefix(&path, "unix:") || path.empty() || absl::StrContains(path, '\0')) {
    return Fail(Error::kInvalidValue, "the address is \"", Printable(address),
                "\"; it must be unix:PATH");
  }
  constexpr size_t kMaxPathBytes = sizeof(sockaddr_un::sun_path) - 1;
  if (path.size() > kMaxPathBytes) {
    return Fail(Error::kInvalidValue, "the path of \"", Printable(address), "\" has ", path.size(),
                " bytes; a socket's can have ", kMaxPathBytes);
  }
  return std::string(path);
}

absl::StatusOr<HostPort> SplitHostPort(const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  const std::string digits = colon == std::string::npos ? "" : address.substr(colon + 1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto belongs = [bracketed](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || (bracketed && c == ':');
  };
  int port = 0;
  if (!host.empty() && std::ranges::all_of(host, belongs) &&
      std::ranges::all_of(digits, absl::ascii_isdigit) && absl::SimpleAtoi(digits, &port) &&
      port >= 1 && port <= 65535) {
    return HostPort{host, port};
  }
  return Fail(Error::kInvalidValue, "the address \"", Printable(address),
              "\" is not HOST:PORT, as in gpu1:7471 or [::1]:7471",
              IsUnix(address) ? "" : "; a socket is unix:PATH");
}

sockaddr_un SocketAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  return address;
}

absl::Status CheckPrivateFolder(const std::string& folder) {
  struct stat facts = {};
  if (lstat(folder.c_str(), &facts) != 0) return FileError("inspect", folder);
  if (!S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() || (facts.st_mode & 077) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(Printable(folder), " must be a directory that user ", geteuid(),
                     " owns, with mode 0700; another user could take the socket in it"));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> IsListening(const std::string& path) {
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (probe < 0) return FileError("make a socket for", path);
  const absl::Cleanup close_probe = [probe] { close(probe); };

  const sockaddr_un address = SocketAddress(path);
  if (connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0) {
    return true;
  }
  if (errno == EAGAIN) return true;  // Its backlog is full.
  if (errno == ENOENT || errno == ENOTDIR || errno == ECONNREFUSED) return false;
  return FileError("connect to", path);
}

absl::Status FileError(const char* action, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", Printable(path)));
}

}  // namespace blasd
