// The server's side of mutual TLS.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "tls/certificate_check.h"
#include "tls/credentials.h"

namespace grpc {
class AuthContext;
class ServerCredentials;
}  // namespace grpc

namespace blasd::server {

// The caller's certificate as PEM text, or empty if the connection has no TLS.
std::string CertificateOf(const grpc::AuthContext* context);

// Admits only the clients of one CA, and follows changes to its revocation list.
class MutualTls {
 public:
  // `folder` is a server's, or the tree that holds it as server/.
  static absl::StatusOr<std::unique_ptr<MutualTls>> Open(std::string folder);
  MutualTls(tls::Credentials credentials, std::shared_ptr<tls::CertificateCheck> check);
  ~MutualTls();

  // For a server's ports. They check the caller's certificate at the start of each call.
  std::shared_ptr<grpc::ServerCredentials> MakeCredentials() const;
  // The same check, for use during a long call.
  bool Admits(const std::string& certificate) const { return check_->Admit(certificate).ok(); }

  absl::Time expiry() const { return credentials_.expiry; }

 private:
  void KeepRefreshing() const;

  const tls::Credentials credentials_;
  const std::shared_ptr<tls::CertificateCheck> check_;
  absl::Notification closing_;
  std::thread refresher_;
};

}  // namespace blasd::server
