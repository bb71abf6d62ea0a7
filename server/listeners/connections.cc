#include "server/listeners/connections.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "blasd/address.h"
#include "blasd/error.h"

namespace blasd::server {
namespace {

// A connection also takes about 100 KiB of host memory.
constexpr size_t kMaxConnections = 1 << 14;
// For the GPU's driver, the logs and the files of named buffers.
constexpr size_t kOwnDescriptors = 192;
// A stranger has this long for its handshake, unless it is one of a crowd.
constexpr absl::Duration kHandshakeGrace = absl::Milliseconds(100);

struct Capacity {
  size_t strangers;
  size_t clients;
  size_t descriptors;  // A connection may not have one with this number, or a higher one.
};

// Read each time, since `prlimit` can change the limit of a running daemon.
Capacity CapacityNow() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  const size_t own = std::min<size_t>(limit.rlim_cur / 2, kOwnDescriptors);
  const size_t all = std::clamp<size_t>((limit.rlim_cur - own) / 2, 4, kMaxConnections);
  return {.strangers = all / 4, .clients = all - all / 4, .descriptors = limit.rlim_cur - own / 4};
}

// A new descriptor has the lowest free number, so a high one shows that few are left.
absl::StatusOr<Descriptor> Duplicate(int descriptor) {
  Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (copy.get() >= 0 && std::cmp_less(copy.get(), CapacityNow().descriptors)) return copy;
  return absl::ResourceExhaustedError("the daemon is at its limit of open files");
}

// A check that the port is open sends nothing.
bool HasSentData(int socket) {
  tcp_info info = {};
  socklen_t size = sizeof(info);
  return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_data_segs_in > 0;
}

}  // namespace

void RaiseDescriptorLimit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::StatusOr<std::unique_ptr<Connections>> Connections::Open() {
  Descriptor ended(epoll_create1(EPOLL_CLOEXEC));
  if (ended.get() < 0) return FileError("watch", "connections");
  return std::make_unique<Connections>(std::move(ended));
}

absl::Status Connections::Admit(int socket, Peer peer, const std::string& address, bool has_tls) {
  std::string sender = absl::StrCat(peer.origin, " at ", address);
  const absl::MutexLock lock(&mutex_);
  // First, so that no other connection is closed for one that is then refused.
  BLASD_ASSIGN_OR_RETURN(Descriptor copy, Duplicate(socket));
  MakeRoomForStranger(sender);
  const uint64_t number = ++last_number_;
  epoll_event hang_up = {.events = EPOLLHUP, .data = {.u64 = number}};
  if (epoll_ctl(ended_.get(), EPOLL_CTL_ADD, copy.get(), &hang_up) != 0) {
    return FileError("watch", "a connection");
  }
  numbers_[peer.name] = number;
  strangers_.Add(sender, number);
  connections_.emplace(number, Connection{.socket = std::move(copy),
                                          .peer = std::move(peer),
                                          .sender = std::move(sender),
                                          .since = absl::Now(),
                                          .may_be_refused_handshake = has_tls});
  return absl::OkStatus();
}

void Connections::MakeRoomForStranger(const std::string& sender) {
  const size_t capacity = CapacityNow().strangers;
  if (strangers_.size() < capacity) return;
  if (const Room::Numbers& largest = strangers_.Largest(); !strangers_.IsCrowd(largest, sender)) {
    const absl::Duration age = absl::Now() - connections_.at(*largest.begin()).since;
    const auto has_room = [&] {
      mutex_.AssertReaderHeld();
      return strangers_.size() < capacity;
    };
    mutex_.AwaitWithTimeout(absl::Condition(&has_room),
                            kHandshakeGrace - std::max(age, absl::ZeroDuration()));
  }
  ForgetEndedLocked();
  while (strangers_.size() >= capacity) Shed(*strangers_.Largest().begin());
}

absl::StatusOr<std::optional<ucred>> Connections::AdmitCall(const std::string& uri,
                                                            const std::string& certificate_name) {
  const absl::MutexLock lock(&mutex_);
  const auto found = numbers_.find(PeerName(uri));
  if (found == numbers_.end()) return std::nullopt;  // It has ended, or is within this process.
  const uint64_t number = found->second;
  Connection& connection = connections_.at(number);  // Erasing others does not move it.
  if (connection.is_client) return connection.peer.credentials;

  connection.may_be_refused_handshake = false;
  const std::string& sender = certificate_name.empty() ? connection.peer.origin : certificate_name;
  if (clients_.size() >= CapacityNow().clients) {
    const Room::Numbers& largest = clients_.Largest();
    if (!clients_.IsCrowd(largest, sender)) {
      ++shed_;
      if (shed_log_.Allows()) {
        Log(LogLevel::kWarning, "too many connections; refusing one", {{"sender", sender}});
      }
      return absl::ResourceExhaustedError(absl::StrCat(
          "the daemon has ", clients_.size(),
          " connections, which is its limit; close some, or raise its limit of open files"));
    }
    Shed(*largest.rbegin());  // The sender's older ones are the likeliest to be at work.
  }
  strangers_.Remove(connection.sender, number);
  clients_.Add(sender, number);
  connection.sender = sender;
  connection.is_client = true;
  return connection.peer.credentials;
}

void Connections::NoteCall(const std::string& uri) {
  const absl::MutexLock lock(&mutex_);
  const auto found = numbers_.find(PeerName(uri));
  if (found != numbers_.end()) connections_.at(found->second).may_be_refused_handshake = false;
}

void Connections::ForgetEnded() {
  const absl::MutexLock lock(&mutex_);
  ForgetEndedLocked();
}

void Connections::ForgetEndedLocked() {
  for (epoll_event event = {}; epoll_wait(ended_.get(), &event, 1, 0) == 1;) {
    const uint64_t number = event.data.u64;
    const Connection& connection = connections_.at(number);
    if (connection.may_be_refused_handshake && HasSentData(connection.socket.get()) &&
        handshake_log_.Allows()) {
      Log(LogLevel::kWarning, "a TLS connection ended with no call admitted",
          {{"peer", connection.peer.name}});
    }
    Forget(number);
  }
}

void Connections::Shed(uint64_t number) {
  const Connection& connection = connections_.at(number);
  ++shed_;
  if (shed_log_.Allows()) {
    Log(LogLevel::kWarning, "too many connections; closing one", {{"sender", connection.sender}});
  }
  shutdown(connection.socket.get(), SHUT_RDWR);  // Its server sees that, and closes it.
  Forget(number);
}

void Connections::Forget(uint64_t number) {
  const auto node = connections_.extract(number);
  const Connection& connection = node.mapped();
  // Closing would not take it out of the set while its server still has the socket open.
  epoll_ctl(ended_.get(), EPOLL_CTL_DEL, connection.socket.get(), nullptr);
  (connection.is_client ? clients_ : strangers_).Remove(connection.sender, number);
  const auto named = numbers_.find(connection.peer.name);
  if (named != numbers_.end() && named->second == number) numbers_.erase(named);
}

absl::Status Connections::CheckDescriptors() const { return Duplicate(ended_.get()).status(); }

Connections::Counts Connections::counts() const {
  const absl::MutexLock lock(&mutex_);
  return {.open = std::ssize(connections_), .shed = shed_};
}

}  // namespace blasd::server
