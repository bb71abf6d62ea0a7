// The server's side of mutual TLS.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "tls/credentials.h"
#include "tls/guest_list.h"

namespace grpc {
class ServerBuilder;
class ServerCredentials;
}  // namespace grpc

namespace blasd::server {

// Admits only the clients of one CA, and follows changes to its revocation list.
class MutualTls {
 public:
  // `folder` is a server's, or the tree that holds it as server/.
  static absl::StatusOr<std::unique_ptr<MutualTls>> Open(std::string folder);
  MutualTls(tls::Credentials credentials, std::shared_ptr<tls::GuestList> guests);
  ~MutualTls();

  // Gives the credentials for `builder`'s ports. Call it once for a builder.
  std::shared_ptr<grpc::ServerCredentials> Secure(grpc::ServerBuilder& builder) const;

  absl::Time expiry() const { return credentials_.expiry; }

 private:
  void KeepRefreshing() const;

  const tls::Credentials credentials_;
  const std::shared_ptr<tls::GuestList> guests_;
  absl::Notification closing_;
  std::thread refresher_;
};

}  // namespace blasd::server
