// OpenSSL's objects: who owns them, their PEM text, and the few facts that blasd reads from them.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace blasd::tls {

struct Free {
  void operator()(ASN1_STRING* string) const;
  void operator()(BIGNUM* number) const;
  void operator()(BIO* bio) const;
  void operator()(EVP_PKEY* key) const;
  void operator()(X509* certificate) const;
  void operator()(X509_CRL* list) const;
  void operator()(X509_STORE* store) const;
  void operator()(X509_STORE_CTX* context) const;
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

// A file of PEM text. One too large to be that is INVALID_VALUE.
absl::StatusOr<std::string> ReadPem(const std::string& path);

// The first such object in `pem`, else INVALID_VALUE that names `path`.
absl::StatusOr<Owned<X509>> ParseCertificate(const std::string& pem, const std::string& path);
absl::StatusOr<Owned<EVP_PKEY>> ParseKey(const std::string& pem, const std::string& path);
std::vector<Owned<X509>> AllCertificates(const std::string& pem);

// The serial numbers in the revocation list at `path`. INVALID_VALUE unless one of the certificates
// in the PEM text `authorities` has signed it.
absl::StatusOr<std::set<std::string>> ReadRevocations(const std::string& path,
                                                      const std::string& authorities);

std::string ToPem(const X509& certificate);
std::string ToPem(const EVP_PKEY& key);
std::string ToPem(const X509_CRL& list);

// Empty if it has none.
std::string CommonName(const X509& certificate);
absl::Time Expiry(const X509& certificate);

// In hexadecimal.
std::string Serial(const X509& certificate);

}  // namespace blasd::tls
