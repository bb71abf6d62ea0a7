#include "blasd/address.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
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
  const bool is_unix = absl::ConsumePrefix(&path, "unix:");
  if (!is_unix && absl::StrContains(address, ':')) {
    return Fail(Error::kNotImplemented, "the address \"", Printable(address),
                "\" needs TCP, which this version does not have; use unix:PATH");
  }
  if (!is_unix || path.empty() || absl::StrContains(path, '\0')) {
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
