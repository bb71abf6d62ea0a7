// The tree that `blasd certs` keeps:
//
//   ca/       ca.crt, ca.key, crl.pem, and issued/, a copy of each client's certificates
//   server/   ca.crt, tls.crt, tls.key, crl.pem
//   NAME/     ca.crt, tls.crt, tls.key, for each client
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace blasd::tls {

struct FolderRequest {
  std::string root;
  std::vector<std::string>
      hosts;  // Added to the server's. If it has none: this machine's loopback.
  std::vector<std::string> clients;
  std::vector<std::string> revoke;  // Every certificate that these clients have been given.
  int days = 365;
};

// Makes what is missing. The server's certificate, and those of `clients`, are replaced if they are
// revoked, damaged or near their end; the CA never is. Names are checked before anything is
// written, and each file appears whole. `report` gets a line for each folder.
absl::Status UpdateFolders(const FolderRequest& request,
                           absl::FunctionRef<void(const std::string&)> report);

}  // namespace blasd::tls
