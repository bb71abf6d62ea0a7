#include "client_cpp/src/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "blasd/address.h"
#include "blasd/text.h"
#include "client_cpp/src/stubs.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace blasd {
namespace {

// Data must not go to a socket that another user could have put in the default folder.
absl::Status CheckOwner(const std::string& address, const std::filesystem::path& path) {
  std::error_code ignored;
  const bool absent =
      symlink_status(path.parent_path(), ignored).type() == std::filesystem::file_type::not_found;
  if (absent || address != DefaultAddress()) return absl::OkStatus();
  return CheckPrivateFolder(path.parent_path());
}

absl::StatusOr<bool> Answers(const std::string& address) {
  BLASD_ASSIGN_OR_RETURN(const std::string path, SocketPath(address));
  BLASD_RETURN_IF_ERROR(CheckOwner(address, path));
  return IsListening(path);
}

// The socket of the daemon that FindDaemon gives, or a plainer error than gRPC's would be.
absl::StatusOr<std::string> FindSocket(const std::string& address) {
  BLASD_ASSIGN_OR_RETURN(const std::optional<std::string> found, FindDaemon(address));
  if (!found) {
    return absl::UnavailableError(absl::StrCat("no daemon listens at ", Printable(DefaultAddress()),
                                               " or ", kSystemAddress,
                                               "; start one with `blasd serve`"));
  }
  BLASD_ASSIGN_OR_RETURN(const bool answers, Answers(*found));
  if (!answers) return absl::UnavailableError("no daemon listens at " + Printable(*found));
  return SocketPath(*found);
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& path) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // gRPC reads its target as a URI, where two slashes would start a host's name.
  std::string escaped = absl::StrReplaceAll(path, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}});
  while (escaped.starts_with("//")) escaped.erase(0, 1);
  return grpc::CreateCustomChannel("unix:" + escaped, grpc::InsecureChannelCredentials(),
                                   arguments);
}

}  // namespace

absl::StatusOr<std::optional<std::string>> FindDaemon(const std::string& address) {
  if (!address.empty()) return std::optional(address);
  if (const char* named = std::getenv("BLASD_SERVER"); named != nullptr && *named != '\0') {
    return std::optional<std::string>(named);
  }
  for (const std::string& candidate : {DefaultAddress(), std::string(kSystemAddress)}) {
    BLASD_ASSIGN_OR_RETURN(const bool answers, Answers(candidate));
    if (answers) return std::optional(candidate);
  }
  return std::nullopt;
}

absl::StatusOr<ChannelOpener> Dial(const std::string& address, const ConnectOptions& /*options*/) {
  BLASD_ASSIGN_OR_RETURN(const std::string path, FindSocket(address));
  return [path] { return OpenChannel(path); };
}

absl::Status CheckHealth(const std::string& address, absl::Duration timeout,
                         const ConnectOptions& options) {
  namespace health = grpc::health::v1;
  BLASD_ASSIGN_OR_RETURN(const ChannelOpener open_channel, Dial(address, options));
  health::Health::Stub stub(open_channel());
  BLASD_ASSIGN_OR_RETURN(const auto response, Call(stub, &health::Health::Stub::Check,
                                                   health::HealthCheckRequest(), timeout));
  if (response.status() == health::HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(
      "the daemon is ", health::HealthCheckResponse::ServingStatus_Name(response.status())));
}

}  // namespace blasd
