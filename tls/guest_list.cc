#include "tls/guest_list.h"

#include <utility>

#include "absl/time/clock.h"
#include "blasd/error.h"
#include "blasd/text.h"
#include "tls/credentials.h"
#include "tls/x509.h"

namespace blasd::tls {
namespace {

// Parsing a certificate takes longer than a small job, so this many are remembered.
constexpr size_t kMaxParsed = 4096;

}  // namespace

absl::StatusOr<std::unique_ptr<GuestList>> GuestList::Open(const std::string& folder) {
  auto list = std::make_unique<GuestList>(folder + kRevocationsFile);
  BLASD_RETURN_IF_ERROR(list->Refresh());
  return list;
}

absl::Status GuestList::Refresh() {
  const absl::StatusOr<std::string> pem = ReadPem(path_);
  if (!pem.ok()) return absl::IsNotFound(pem.status()) ? absl::OkStatus() : pem.status();
  BLASD_ASSIGN_OR_RETURN(const Owned<X509_CRL> list, ParseRevocations(*pem, path_));
  std::set<std::string> serials = Serials(*list);
  const absl::MutexLock lock(&mutex_);
  revoked_.swap(serials);
  return absl::OkStatus();
}

absl::Status GuestList::Admit(const std::string& pem) {
  const absl::MutexLock lock(&mutex_);
  auto found = parsed_.find(pem);
  if (found == parsed_.end()) {
    const auto certificate = ParseCertificate(pem, "");
    if (!certificate.ok()) return absl::UnauthenticatedError("the caller has no certificate");
    if (parsed_.size() == kMaxParsed) parsed_.clear();
    const X509& own = **certificate;
    found = parsed_.emplace(pem, Guest{CommonName(own), Serial(own), Expiry(own)}).first;
  }
  const Guest& guest = found->second;
  const auto refuse = [&](const char* reason) {
    return absl::UnauthenticatedError(
        absl::StrCat("the certificate of \"", Printable(guest.name), "\" ", reason));
  };
  if (guest.name.empty()) return absl::UnauthenticatedError("the certificate has no common name");
  if (revoked_.contains(guest.serial)) return refuse("has been revoked");
  if (guest.expiry < absl::Now()) return refuse("has expired");
  return absl::OkStatus();
}

}  // namespace blasd::tls
