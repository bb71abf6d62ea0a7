#include "server/rpc/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/time/time.h"
#include "blasd/address.h"
#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::server {
namespace {

absl::Status MakePrivateFolder(const std::string& folder) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return FileError("create", folder);
  return CheckPrivateFolder(folder);
}

absl::Status InUse(const std::string& path) {
  return absl::AlreadyExistsError("another daemon already listens at unix:" + Printable(path));
}

// The file is never removed: two daemons could then each lock a different one of that name.
absl::StatusOr<Descriptor> Lock(const std::string& path) {
  const std::string name = path + ".lock";
  Descriptor lock(open(name.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (lock.get() < 0) return FileError("create", name);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  return errno == EWOULDBLOCK ? InUse(path) : FileError("lock", name);
}

absl::Status RemoveStaleSocket(const std::string& path) {
  struct stat facts = {};
  if (lstat(path.c_str(), &facts) != 0) {
    return errno == ENOENT ? absl::OkStatus() : FileError("inspect", path);
  }
  if (!S_ISSOCK(facts.st_mode)) {
    return absl::AlreadyExistsError(Printable(path) + " exists, and is not a socket");
  }
  BLASD_ASSIGN_OR_RETURN(const bool live, IsListening(path));
  if (live) return InUse(path);
  return unlink(path.c_str()) == 0 ? absl::OkStatus() : FileError("remove", path);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Claim(const std::string& address) {
  BLASD_ASSIGN_OR_RETURN(const std::string path, SocketPath(address));
  if (address == DefaultAddress()) {
    BLASD_RETURN_IF_ERROR(MakePrivateFolder(std::filesystem::path(path).parent_path()));
  }
  BLASD_ASSIGN_OR_RETURN(Descriptor lock, Lock(path));
  BLASD_RETURN_IF_ERROR(RemoveStaleSocket(path));

  Descriptor bound(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un name = SocketAddress(path);
  if (bound.get() < 0 ||
      bind(bound.get(), reinterpret_cast<const sockaddr*>(&name), sizeof(name)) != 0) {
    return FileError("bind", path);
  }
  auto listener = std::make_unique<Listener>(path, std::move(lock), std::move(bound));
  if (chmod(path.c_str(), 0600) != 0) return FileError("restrict", path);
  return listener;
}

Listener::Listener(std::string path, Descriptor lock, Descriptor socket)
    : path_(std::move(path)), lock_(std::move(lock)), socket_(std::move(socket)) {}

Listener::~Listener() {
  unlink(path_.c_str());
  closing_.Notify();
  shutdown(socket_.get(), SHUT_RDWR);  // Wakes accept.
  if (acceptor_.joinable()) acceptor_.join();
}

absl::Status Listener::Start(std::function<void(int)> adopt) {
  if (listen(socket_.get(), SOMAXCONN) != 0) return FileError("listen at", path_);
  acceptor_ = std::thread(&Listener::Accept, this, std::move(adopt));
  return absl::OkStatus();
}

void Listener::Accept(const std::function<void(int)>& adopt) {
  while (!closing_.HasBeenNotified()) {
    const int connection = accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection >= 0) {
      adopt(connection);
    } else {
      // Out of descriptors, most likely. That passes, and must not become a busy loop.
      closing_.WaitForNotificationWithTimeout(absl::Milliseconds(50));
    }
  }
}

absl::Status CheckPortIsFree(const std::string& address) {
  BLASD_ASSIGN_OR_RETURN(const HostPort parts, SplitHostPort(address));
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(parts.host.c_str(), std::to_string(parts.port).c_str(), &hints, &found)) {
    return Fail(Error::kInvalidValue, "cannot listen at ", address, ": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // localhost stands for ::1 also where IPv6 is off, so one usable address is enough.
  absl::Status status = absl::UnknownError("");
  for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
    const Descriptor probe(socket(next->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int yes = 1;  // The connections of a daemon that has ended do not count.
    setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    if (bind(probe.get(), next->ai_addr, next->ai_addrlen) == 0) {
      status = absl::OkStatus();
    } else if (errno == EADDRINUSE) {
      return absl::AlreadyExistsError("another daemon or program already listens at " + address);
    } else if (!status.ok()) {
      status = FileError("listen at", address);
    }
  }
  return status;
}

}  // namespace blasd::server
