// A certificate authority in memory. Keys are ECDSA P-256.
#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "tls/credentials.h"
#include "tls/x509.h"

namespace blasd::tls {

inline constexpr int kAuthorityDays = 3650;

struct Identity {
  Owned<X509> certificate;
  Owned<EVP_PKEY> key;
};

struct Subject {
  Role role;
  std::string name;             // At most 64 characters of UTF-8.
  std::set<std::string> hosts;  // A server's DNS names and IP addresses, from CanonicalHost.
};

// A DNS name in lower case, or an IP address in its shortest form. Else INVALID_VALUE.
absl::StatusOr<std::string> CanonicalHost(const std::string& host);
std::set<std::string> HostsOf(const X509& certificate);

absl::StatusOr<Identity> NewAuthority();

// A new key, and a certificate that is good for the subject's role and no other.
absl::StatusOr<Identity> Issue(const Identity& authority, const Subject& subject, int days);
bool HasIssued(const Identity& authority, X509& certificate);

// A signed list of these serial numbers.
absl::StatusOr<Owned<X509_CRL>> Revoke(const Identity& authority,
                                       const std::set<std::string>& serials);

}  // namespace blasd::tls
