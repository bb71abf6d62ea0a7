#include "tls/authority.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "blasd/error.h"
#include "blasd/text.h"

namespace blasd::tls {
namespace {

// A certificate starts this long before it is made, for machines whose clocks are behind.
constexpr int kClockSkewSeconds = 3600;
constexpr int kSerialBits = 127;

// In the words of OpenSSL's configuration files.
using Extensions = std::vector<std::pair<int, std::string>>;

absl::Status OpenSslError(const char* doing) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  return Fail(Error::kInternalError, "OpenSSL failed while ", doing, ": ",
              reason != nullptr ? reason : "it gave no reason");
}

std::string IpText(int family, const void* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text = {};
  return inet_ntop(family, bytes, text.data(), text.size());
}

std::optional<std::string> AsIp(const std::string& host) {
  for (const int family : {AF_INET, AF_INET6}) {
    if (in6_addr bytes; inet_pton(family, host.c_str(), &bytes) == 1) return IpText(family, &bytes);
  }
  return std::nullopt;
}

bool IsLabel(absl::string_view label) {
  return !label.empty() && label.size() <= 63 && std::ranges::all_of(label, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  });
}

bool Extend(X509& certificate, X509& issuer, const Extensions& extensions) {
  X509V3_CTX context = {};
  X509V3_set_ctx(&context, &issuer, &certificate, nullptr, nullptr, 0);
  return std::ranges::all_of(extensions, [&](const auto& wanted) {
    X509_EXTENSION* made =
        X509V3_EXT_nconf_nid(nullptr, &context, wanted.first, wanted.second.c_str());
    const bool added = made != nullptr && X509_add_ext(&certificate, made, -1) == 1;
    X509_EXTENSION_free(made);
    return added;
  });
}

// With no `authority`, the certificate signs itself.
absl::StatusOr<Identity> Make(const Identity* authority, const std::string& name, int days,
                              Extensions extensions) {
  Identity made{.certificate = Owned<X509>(X509_new()),
                .key = Owned<EVP_PKEY>(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))};
  if (made.key == nullptr) return OpenSslError("making a key");
  const Identity& issuer = authority != nullptr ? *authority : made;
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  extensions.emplace_back(NID_authority_key_identifier, "keyid:always");

  X509* const own = made.certificate.get();
  const Owned<BIGNUM> serial(BN_new());
  const auto* const utf8 = reinterpret_cast<const unsigned char*>(name.c_str());
  const bool done =
      X509_set_version(own, X509_VERSION_3) == 1 &&
      BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(own)) != nullptr &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(own), NID_commonName, MBSTRING_UTF8, utf8,
                                 -1, -1, 0) == 1 &&
      X509_set_issuer_name(own, X509_get_subject_name(issuer.certificate.get())) == 1 &&
      X509_time_adj_ex(X509_getm_notBefore(own), 0, -kClockSkewSeconds, nullptr) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(own), days, 0, nullptr) != nullptr &&
      X509_set_pubkey(own, made.key.get()) == 1 && Extend(*own, *issuer.certificate, extensions) &&
      X509_sign(own, issuer.key.get(), EVP_sha256()) > 0;
  if (!done) return OpenSslError("making a certificate");
  return made;
}

bool AddRevocation(X509_CRL& list, const std::string& serial, ASN1_TIME& now) {
  BIGNUM* parsed = nullptr;
  if (BN_hex2bn(&parsed, serial.c_str()) == 0) return false;
  const Owned<BIGNUM> number(parsed);
  const Owned<ASN1_INTEGER> integer(BN_to_ASN1_INTEGER(parsed, nullptr));
  X509_REVOKED* entry = X509_REVOKED_new();
  return X509_CRL_add0_revoked(&list, entry) == 1 &&
         X509_REVOKED_set_serialNumber(entry, integer.get()) == 1 &&
         X509_REVOKED_set_revocationDate(entry, &now) == 1;
}

}  // namespace

absl::StatusOr<std::string> CanonicalHost(const std::string& host) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (const auto ip = AsIp(bracketed ? host.substr(1, host.size() - 2) : host)) return *ip;
  const absl::string_view name = absl::StripSuffix(host, ".");
  const std::vector<absl::string_view> labels = absl::StrSplit(absl::StripPrefix(name, "*."), '.');
  if (name.size() <= 253 && std::ranges::all_of(labels, IsLabel))
    return absl::AsciiStrToLower(name);
  return Fail(Error::kInvalidValue, "the host \"", Printable(host),
              "\" must be a DNS name in ASCII or an IP address, with no port");
}

std::set<std::string> HostsOf(const X509& certificate) {
  auto* const names = static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr));
  std::set<std::string> hosts;
  for (int i = 0; i < sk_GENERAL_NAME_num(names); ++i) {
    int type = 0;
    const auto* const value =
        static_cast<ASN1_STRING*>(GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type));
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    const unsigned char* const bytes = ASN1_STRING_get0_data(value);
    const int size = ASN1_STRING_length(value);
    if (type == GEN_DNS) {
      hosts.emplace(bytes, bytes + size);
    } else if (size == sizeof(in_addr) || size == sizeof(in6_addr)) {
      hosts.insert(IpText(size == sizeof(in_addr) ? AF_INET : AF_INET6, bytes));
    }
  }
  GENERAL_NAMES_free(names);
  return hosts;
}

absl::StatusOr<Identity> NewAuthority() {
  return Make(nullptr, kAuthorityName, kAuthorityDays,
              {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
               {NID_key_usage, "critical,keyCertSign,cRLSign"}});
}

absl::StatusOr<Identity> Issue(const Identity& authority, const Subject& subject, int days) {
  Extensions extensions = {
      {NID_basic_constraints, "critical,CA:FALSE"},
      {NID_key_usage, "critical,digitalSignature"},
      {NID_ext_key_usage, subject.role == Role::kServer ? "serverAuth" : "clientAuth"}};
  if (!subject.hosts.empty()) {
    const auto tagged = [](std::string* out, const std::string& host) {
      absl::StrAppend(out, AsIp(host) ? "IP:" : "DNS:", host);
    };
    extensions.emplace_back(NID_subject_alt_name, absl::StrJoin(subject.hosts, ",", tagged));
  }
  return Make(&authority, subject.name, days, std::move(extensions));
}

bool HasIssued(const Identity& authority, X509& certificate) {
  return X509_verify(&certificate, authority.key.get()) == 1;
}

absl::StatusOr<Owned<X509_CRL>> Revoke(const Identity& authority,
                                       const std::set<std::string>& serials) {
  Owned<X509_CRL> list(X509_CRL_new());
  const Owned<ASN1_TIME> now(X509_gmtime_adj(nullptr, 0));
  const X509* const issuer = authority.certificate.get();
  const auto add = [&](const std::string& serial) { return AddRevocation(*list, serial, *now); };
  const bool done = X509_CRL_set_version(list.get(), X509_CRL_VERSION_2) == 1 &&
                    X509_CRL_set_issuer_name(list.get(), X509_get_subject_name(issuer)) == 1 &&
                    X509_CRL_set1_lastUpdate(list.get(), now.get()) == 1 &&
                    X509_CRL_set1_nextUpdate(list.get(), X509_get0_notAfter(issuer)) == 1 &&
                    std::ranges::all_of(serials, add) &&
                    X509_CRL_sign(list.get(), authority.key.get(), EVP_sha256()) > 0;
  if (!done) return OpenSslError("making a revocation list");
  return list;
}

}  // namespace blasd::tls
