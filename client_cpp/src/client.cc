#include "blasd/client.h"

#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "blasd/address.h"
#include "blasd/text.h"
#include "client_cpp/src/connection.h"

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

absl::Status CheckHealth(const std::string& address, absl::Duration timeout) {
  BLASD_ASSIGN_OR_RETURN(const std::string path, FindSocket(address));
  return CheckServing(OpenChannel(path), timeout);
}

Client::Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

absl::StatusOr<Client> Client::Connect(const std::string& address) {
  BLASD_ASSIGN_OR_RETURN(const std::string path, FindSocket(address));
  BLASD_ASSIGN_OR_RETURN(auto connection, Connection::Open(OpenChannel(path), OpenChannel(path)));
  return Client(std::move(connection));
}

absl::StatusOr<Client> Client::Connect(const std::shared_ptr<grpc::Channel>& channel) {
  BLASD_ASSIGN_OR_RETURN(auto connection, Connection::Open(channel, channel));
  return Client(std::move(connection));
}

absl::StatusOr<Buffer> Client::Zeros(DType type, int64_t length) const {
  BLASD_ASSIGN_OR_RETURN(const BufferId id,
                         connection_->CreateBuffer(type, length, /*await_upload=*/false));
  return Buffer(connection_, id, type, length);
}

absl::StatusOr<Buffer> Client::Upload(DType type, std::span<const std::byte> bytes) const {
  BLASD_ASSIGN_OR_RETURN(const int64_t length, CountElements(type, bytes.size()));
  return Upload(type, length, SourceOf(bytes));
}

absl::StatusOr<Buffer> Client::Upload(DType type, int64_t length, const ChunkSource& source) const {
  BLASD_ASSIGN_OR_RETURN(const BufferId id,
                         connection_->CreateBuffer(type, length, /*await_upload=*/true));
  Buffer buffer(connection_, id, type, length);
  BLASD_RETURN_IF_ERROR(connection_->Upload({id, type, 0, length}, source));
  return buffer;
}

Outcome Client::Run(const GraphSpec& graph, const JobOptions& options) const {
  return connection_->RunJob(GraphJob{graph, options});
}

absl::StatusOr<Job> Client::Submit(const GraphSpec& graph, const JobOptions& options) const {
  BLASD_ASSIGN_OR_RETURN(const uint64_t id, connection_->SubmitJob(GraphJob{graph, options}));
  return Job(connection_, id);
}

JobStream Client::OpenStream() const { return JobStream(connection_); }

absl::StatusOr<PreparedGraph> Client::Prepare(const GraphSpec& graph,
                                              const JobOptions& options) const {
  BLASD_ASSIGN_OR_RETURN(const uint64_t id, connection_->PrepareGraph({graph, options}));
  return PreparedGraph(connection_, id);
}

absl::StatusOr<Explanation> Client::Explain(const GraphSpec& graph,
                                            const JobOptions& options) const {
  return connection_->ExplainGraph({graph, options});
}

absl::StatusOr<DaemonInfo> Client::Info() const { return connection_->GetInfo(); }

}  // namespace blasd
