#include "tls/folders.h"

#include <fcntl.h>
#include <openssl/x509.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "blasd/address.h"
#include "blasd/error.h"
#include "blasd/text.h"
#include "tls/authority.h"

namespace blasd::tls {
namespace {

constexpr absl::Duration kRenewWithin = absl::Hours(30 * 24);
constexpr size_t kMaxNameBytes = 64;  // X.509's bound on a common name.
constexpr mode_t kPrivate = 0600;
constexpr mode_t kPublic = 0644;

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0 || errno != ENOENT; }

absl::Status MakeFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return absl::OkStatus();
  return FileError("create", path);
}

absl::Status Save(const std::string& path, const std::string& text, mode_t mode) {
  std::string pending = path + ".XXXXXX";
  const int file = mkostemp(pending.data(), O_CLOEXEC);  // Private from the start.
  if (file < 0) return FileError("create", path);
  errno = ENOSPC;  // What a short write means.
  const bool saved = write(file, text.data(), text.size()) == std::ssize(text) &&
                     fchmod(file, mode) == 0 && fsync(file) == 0 &&
                     rename(pending.c_str(), path.c_str()) == 0;
  const absl::Status status = saved ? absl::OkStatus() : FileError("write", path);
  if (!saved) unlink(pending.c_str());
  close(file);
  return status;
}

absl::StatusOr<Owned<X509>> LoadCertificate(const std::string& path) {
  BLASD_ASSIGN_OR_RETURN(const std::string pem, ReadPem(path));
  return ParseCertificate(pem, path);
}

std::string Date(absl::Time time) { return absl::FormatTime("%F", time, absl::UTCTimeZone()); }

absl::Status CheckClientName(const std::string& name) {
  if (!name.empty() && name.size() <= kMaxNameBytes && name == Printable(name) &&
      name.find('/') == std::string::npos && !name.starts_with('.') && name != "ca" &&
      name != "server") {
    return absl::OkStatus();
  }
  return Fail(Error::kInvalidValue, "\"", Printable(name),
              "\" cannot name a client: it needs 1 to ", kMaxNameBytes,
              " bytes of printable text, with no slash or leading dot, other than ca and server");
}

class Tree {
 public:
  Tree(const FolderRequest& request, absl::FunctionRef<void(const std::string&)> report)
      : request_(request), report_(report) {}

  absl::Status Update(std::set<std::string> hosts) {
    BLASD_RETURN_IF_ERROR(OpenAuthority());
    BLASD_RETURN_IF_ERROR(UpdateRevocations());
    if (const auto old = LoadCertificate(server_ + kCertificateFile); old.ok()) {
      hosts.merge(HostsOf(**old));
    }
    if (hosts.empty()) hosts = {"localhost", "127.0.0.1", "::1"};
    BLASD_RETURN_IF_ERROR(Provide(server_, {Role::kServer, "blasd server", std::move(hosts)}));
    for (const std::string& name : request_.clients) {
      BLASD_RETURN_IF_ERROR(Provide(Folder(name), {Role::kClient, name}));
    }
    return absl::OkStatus();
  }

 private:
  std::string Folder(const std::string& name) const {
    return std::filesystem::path(request_.root) / name;
  }

  absl::Status OpenAuthority() {
    const std::string certificate = ca_ + kAuthorityFile;
    const std::string key = ca_ + "/ca.key";
    // A server's certificate shows that there was a CA, which may have been moved for safety.
    const bool is_new = !Exists(certificate) && !Exists(key) && !Exists(server_ + kCertificateFile);
    if (is_new) {
      BLASD_ASSIGN_OR_RETURN(const Identity made, NewAuthority());
      BLASD_RETURN_IF_ERROR(MakeFolder(ca_));
      BLASD_RETURN_IF_ERROR(Save(key, ToPem(*made.key), kPrivate));
      BLASD_RETURN_IF_ERROR(Save(certificate, ToPem(*made.certificate), kPublic));
    }
    BLASD_ASSIGN_OR_RETURN(authority_.certificate, LoadCertificate(certificate));
    BLASD_ASSIGN_OR_RETURN(const std::string pem, ReadPem(key));
    BLASD_ASSIGN_OR_RETURN(authority_.key, ParseKey(pem, key));
    if (X509_check_private_key(authority_.certificate.get(), authority_.key.get()) != 1) {
      return Fail(Error::kInvalidValue, Printable(key), " is not the key of the CA beside it");
    }
    const absl::Time expiry = Expiry(*authority_.certificate);
    if (expiry < absl::Now()) {
      return Fail(Error::kInvalidValue, "the CA in ", Printable(ca_), " expired on ", Date(expiry),
                  "; start again in a new folder");
    }
    report_(absl::StrCat(ca_, is_new ? ": made" : ": kept", ", valid until ", Date(expiry)));
    return MakeFolder(issued_);
  }

  absl::StatusOr<std::set<std::string>> SerialsGivenTo(const std::string& name) const {
    std::set<std::string> serials;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(issued_, error)) {
      if (entry.path().extension() != ".crt") continue;
      BLASD_ASSIGN_OR_RETURN(const Owned<X509> certificate, LoadCertificate(entry.path()));
      if (CommonName(*certificate) == name) serials.insert(Serial(*certificate));
    }
    if (!serials.empty()) return serials;
    return Fail(Error::kInvalidValue, Printable(issued_),
                " has no certificate of a client named \"", Printable(name), "\"");
  }

  absl::Status UpdateRevocations() {
    const std::string path = ca_ + kRevocationsFile;
    const std::string pem = ToPem(*authority_.certificate);
    if (Exists(path)) {
      BLASD_ASSIGN_OR_RETURN(revoked_, ReadRevocations(path, pem));
    }
    // The loss of one copy must not let anyone back in.
    if (auto copy = ReadRevocations(server_ + kRevocationsFile, pem); copy.ok()) {
      revoked_.merge(*copy);
    }
    for (const std::string& name : request_.revoke) {
      BLASD_ASSIGN_OR_RETURN(std::set<std::string> serials, SerialsGivenTo(name));
      revoked_.merge(serials);
    }
    BLASD_ASSIGN_OR_RETURN(const Owned<X509_CRL> list, Revoke(authority_, revoked_));
    BLASD_RETURN_IF_ERROR(Save(path, ToPem(*list), kPublic));
    BLASD_RETURN_IF_ERROR(MakeFolder(server_));
    BLASD_RETURN_IF_ERROR(Save(server_ + kRevocationsFile, ToPem(*list), kPublic));
    for (const std::string& name : request_.revoke) {
      report_(absl::StrCat(name, ": revoked, in ", server_, kRevocationsFile));
    }
    return absl::OkStatus();
  }

  bool StillServes(const X509& certificate, const std::string& folder,
                   const Subject& subject) const {
    return LoadCredentials(folder, subject.role).ok() && !revoked_.contains(Serial(certificate)) &&
           Expiry(certificate) > absl::Now() + kRenewWithin &&
           CommonName(certificate) == subject.name && HostsOf(certificate) == subject.hosts;
  }

  absl::Status Provide(const std::string& folder, const Subject& subject) const {
    const auto report = [&](const char* verb, const X509& certificate) {
      report_(absl::StrCat(folder, ": ", verb, ", valid until ", Date(Expiry(certificate)),
                           subject.hosts.empty() ? "" : ", for ",
                           absl::StrJoin(subject.hosts, ", ")));
      return absl::OkStatus();
    };
    const auto old = LoadCertificate(folder + kCertificateFile);
    if (old.ok() && !HasIssued(authority_, **old)) {
      return Fail(Error::kInvalidValue, Printable(folder),
                  " holds another CA's certificate; move it away first");
    }
    if (old.ok() && StillServes(**old, folder, subject)) return report("kept", **old);

    BLASD_ASSIGN_OR_RETURN(const Identity made, Issue(authority_, subject, request_.days));
    const std::string pem = ToPem(*made.certificate);
    if (subject.role == Role::kClient) {  // First, so that none exists that cannot be revoked.
      BLASD_RETURN_IF_ERROR(Save(issued_ + "/" + Serial(*made.certificate) + ".crt", pem, kPublic));
    }
    BLASD_RETURN_IF_ERROR(MakeFolder(folder));
    BLASD_RETURN_IF_ERROR(Save(folder + kAuthorityFile, ToPem(*authority_.certificate), kPublic));
    BLASD_RETURN_IF_ERROR(Save(folder + kKeyFile, ToPem(*made.key), kPrivate));
    BLASD_RETURN_IF_ERROR(Save(folder + kCertificateFile, pem, kPublic));
    return report(old.ok() ? "replaced" : "made", *made.certificate);
  }

  const FolderRequest& request_;
  const absl::FunctionRef<void(const std::string&)> report_;
  const std::string ca_ = Folder("ca");
  const std::string issued_ = Folder("ca/issued");
  const std::string server_ = Folder("server");
  Identity authority_;
  std::set<std::string> revoked_;
};

}  // namespace

absl::Status UpdateFolders(const FolderRequest& request,
                           absl::FunctionRef<void(const std::string&)> report) {
  if (request.days < 1 || request.days > kAuthorityDays) {
    return Fail(Error::kInvalidValue, "a certificate lasts 1 to ", kAuthorityDays, " days, not ",
                request.days);
  }
  std::set<std::string> hosts;
  for (const std::string& host : request.hosts) {
    BLASD_ASSIGN_OR_RETURN(std::string canonical, CanonicalHost(host));
    hosts.insert(std::move(canonical));
  }
  for (const std::string& name : request.clients) BLASD_RETURN_IF_ERROR(CheckClientName(name));
  // A mistyped folder must not get a new CA.
  if (!request.revoke.empty() && !Exists(request.root + "/ca")) {
    return Fail(Error::kInvalidValue, Printable(request.root), " has no CA to revoke with");
  }

  std::error_code error;
  std::filesystem::create_directories(request.root, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + Printable(request.root));
  const int root = open(request.root.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (root < 0) return FileError("open", request.root);
  const absl::Cleanup unlock = [root] { close(root); };
  // Two runs at once could each make a CA, or lose the other's revocation.
  if (flock(root, LOCK_EX) != 0) return FileError("lock", request.root);
  return Tree(request, report).Update(std::move(hosts));
}

}  // namespace blasd::tls
