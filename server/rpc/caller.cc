#include "server/rpc/caller.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>
#include <grpcpp/server_context.h>

#include "absl/strings/match.h"

namespace blasd::server {

std::string TenantOf(const grpc::ServerContextBase& context) {
  if (!absl::StartsWith(context.peer(), "ipv")) return "local";
  const std::shared_ptr<const grpc::AuthContext> auth = context.auth_context();
  if (auth == nullptr) return "insecure";
  const std::vector<grpc::string_ref> names = auth->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  if (names.empty()) return "insecure";
  return "cert:" + std::string(names.front().data(), names.front().size());
}

}  // namespace blasd::server
