// Who is calling.
#pragma once

#include <string>

namespace grpc {
class ServerContextBase;
}

namespace blasd::server {

// The caller's tenant, which is one of:
//   "cert:NAME"  over mutual TLS, where NAME is the certificate's common name;
//   "insecure"   over TCP without TLS;
//   "local"      over a Unix socket, or from inside this process.
// A certificate without a name is refused before any handler runs. NAME is the user's text: pass it
// through Printable before showing it, and keep it out of metric labels.
std::string TenantOf(const grpc::ServerContextBase& context);

}  // namespace blasd::server
