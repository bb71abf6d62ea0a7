#include "tls/x509.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>

#include "absl/strings/escaping.h"
#include "blasd/address.h"
#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::tls {
namespace {

// A system's whole bundle of authorities is about 200 KiB, and this holds 20,000 revocations.
constexpr size_t kMaxPemBytes = size_t{1} << 20;

// OpenSSL would otherwise prompt on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

template <typename T>
absl::StatusOr<Owned<T>> Parse(T* (*read)(BIO*, T**, pem_password_cb*, void*),
                               const std::string& pem, const std::string& path, const char* what) {
  const Owned<BIO> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  Owned<T> object(read(text.get(), nullptr, NoPassphrase, nullptr));
  if (object != nullptr) return object;
  ERR_clear_error();  // gRPC would take this thread's errors for its own.
  return Fail(Error::kInvalidValue, Printable(path), " does not hold ", what, " in PEM form");
}

template <typename Write>
std::string Written(Write write) {
  const Owned<BIO> text(BIO_new(BIO_s_mem()));
  write(text.get());
  std::string pem(BIO_ctrl_pending(text.get()), '\0');
  BIO_read(text.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

std::string Hex(const ASN1_INTEGER* number) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(ASN1_STRING_get0_data(number)),
                                 static_cast<size_t>(ASN1_STRING_length(number))});
}

}  // namespace

void Free::operator()(ASN1_STRING* string) const { ASN1_STRING_free(string); }
void Free::operator()(BIGNUM* number) const { BN_free(number); }
void Free::operator()(BIO* bio) const { BIO_free(bio); }
void Free::operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
void Free::operator()(X509* certificate) const { X509_free(certificate); }
void Free::operator()(X509_CRL* list) const { X509_CRL_free(list); }
void Free::operator()(X509_STORE* store) const { X509_STORE_free(store); }
void Free::operator()(X509_STORE_CTX* context) const { X509_STORE_CTX_free(context); }

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  std::ifstream file(path);
  if (!file) return FileError("read", path);
  std::string pem;
  for (std::array<char, 4096> block; file && pem.size() <= kMaxPemBytes;) {
    pem.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  if (file.bad()) return FileError("read", path);
  if (pem.size() <= kMaxPemBytes) return pem;
  return Fail(Error::kInvalidValue, Printable(path), " is larger than ", kMaxPemBytes, " bytes");
}

absl::StatusOr<Owned<X509>> ParseCertificate(const std::string& pem, const std::string& path) {
  return Parse(PEM_read_bio_X509, pem, path, "a certificate");
}

absl::StatusOr<Owned<EVP_PKEY>> ParseKey(const std::string& pem, const std::string& path) {
  return Parse(PEM_read_bio_PrivateKey, pem, path, "an unencrypted private key");
}

std::vector<Owned<X509>> AllCertificates(const std::string& pem) {
  const Owned<BIO> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  std::vector<Owned<X509>> certificates;
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next);
  }
  ERR_clear_error();  // The end of the text counts as one.
  return certificates;
}

absl::StatusOr<std::set<std::string>> ReadRevocations(const std::string& path,
                                                      const std::string& authorities) {
  BLASD_ASSIGN_OR_RETURN(const std::string pem, ReadPem(path));
  BLASD_ASSIGN_OR_RETURN(const Owned<X509_CRL> list,
                         Parse(PEM_read_bio_X509_CRL, pem, path, "a revocation list"));
  const bool signed_here = std::ranges::any_of(AllCertificates(authorities), [&](const auto& ca) {
    return X509_CRL_verify(list.get(), X509_get0_pubkey(ca.get())) == 1;
  });
  ERR_clear_error();
  if (!signed_here) return Fail(Error::kInvalidValue, Printable(path), " is another CA's list");

  std::set<std::string> serials;
  const STACK_OF(X509_REVOKED)* entries = X509_CRL_get_REVOKED(list.get());
  for (int i = 0; i < sk_X509_REVOKED_num(entries); ++i) {
    serials.insert(Hex(X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(entries, i))));
  }
  return serials;
}

std::string ToPem(const X509& certificate) {
  return Written([&](BIO* text) { PEM_write_bio_X509(text, &certificate); });
}

std::string ToPem(const EVP_PKEY& key) {
  return Written([&](BIO* text) {
    PEM_write_bio_PrivateKey(text, &key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string ToPem(const X509_CRL& list) {
  return Written([&](BIO* text) { PEM_write_bio_X509_CRL(text, &list); });
}

std::string CommonName(const X509& certificate) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  std::string name = size > 0 ? std::string(text, text + size) : "";
  OPENSSL_free(text);
  return name;
}

absl::Time Expiry(const X509& certificate) {
  std::tm fields = {};
  if (ASN1_TIME_to_tm(X509_get0_notAfter(&certificate), &fields) != 1) return absl::InfinitePast();
  return absl::FromTM(fields, absl::UTCTimeZone());
}

std::string Serial(const X509& certificate) { return Hex(X509_get0_serialNumber(&certificate)); }

}  // namespace blasd::tls
