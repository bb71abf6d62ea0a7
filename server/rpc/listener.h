// Claims addresses: a Unix socket that only its owner can open, or a TCP port.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"

namespace blasd::server {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

// gRPC's own listener would accept before the socket could be made private, and would take it from
// a live daemon. This one holds PATH.lock for as long as it lives, and then removes the socket.
class Listener {
 public:
  // Replaces a socket that a killed daemon left, and nothing else. Creates the default address's
  // folder, but no other.
  static absl::StatusOr<std::unique_ptr<Listener>> Claim(const std::string& address);

  Listener(std::string path, Descriptor lock, Descriptor socket);
  ~Listener();

  // Connections are refused until this is called, once. A thread then hands each one, as a
  // non-blocking descriptor, to `adopt`, which must close it in the end.
  absl::Status Start(std::function<void(int)> adopt);

 private:
  void Accept(const std::function<void(int)>& adopt);

  const std::string path_;
  const Descriptor lock_;
  const Descriptor socket_;
  absl::Notification closing_;
  std::thread acceptor_;
};

// Fails unless every address that HOST:PORT stands for is free. gRPC would be content with one of
// a name's addresses, and so share the name with another daemon.
absl::Status CheckPortIsFree(const std::string& address);

}  // namespace blasd::server
