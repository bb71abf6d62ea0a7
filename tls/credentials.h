// A folder that lets its holder be one end of a mutual TLS connection.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace blasd::tls {

// The first three are the names in a Kubernetes TLS Secret.
inline constexpr const char* kAuthorityFile = "/ca.crt";
inline constexpr const char* kCertificateFile = "/tls.crt";
inline constexpr const char* kKeyFile = "/tls.key";
inline constexpr const char* kRevocationsFile = "/crl.pem";  // A server's.

// The common name of each CA that `blasd certs` makes.
inline constexpr const char* kAuthorityName = "blasd CA";

enum class Role : uint8_t { kServer, kClient };

struct Credentials {
  // As PEM text.
  std::string authority;
  std::string certificate;
  std::string key;
  absl::Time expiry;  // Of the certificate or its authority, whichever is first.
};

// Reads `folder`, and checks now what a handshake would refuse without a reason: a key that does
// not match, an expired certificate, one for the other role, or a client's that has no name.
absl::StatusOr<Credentials> LoadCredentials(const std::string& folder, Role role);

}  // namespace blasd::tls
