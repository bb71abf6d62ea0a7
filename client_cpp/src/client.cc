#include "blasd/client.h"

#include <utility>

#include "client_cpp/src/channel.h"
#include "client_cpp/src/connection.h"
#include "client_cpp/src/transfers.h"

namespace blasd {

Client::Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

absl::StatusOr<Client> Client::Connect(const std::string& address, const ConnectOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const ChannelOpener open_channel, Dial(address, options));
  auto connection = Connection::Open(open_channel, options);
  if (!connection.ok()) return ExplainFirstCall(connection.status(), address, options);
  return Client(*std::move(connection));
}

absl::StatusOr<Client> Client::Connect(const std::shared_ptr<grpc::Channel>& channel) {
  BLASD_ASSIGN_OR_RETURN(auto connection, Connection::Open([channel] { return channel; }, {}));
  return Client(std::move(connection));
}

absl::StatusOr<Buffer> Client::Zeros(DType type, int64_t length) const {
  BLASD_ASSIGN_OR_RETURN(const BufferId id,
                         connection_->CreateBuffer(type, length, /*await_upload=*/false));
  return Buffer(connection_, id, type, length);
}

absl::StatusOr<Buffer> Client::Upload(DType type, std::span<const std::byte> bytes) const {
  BLASD_ASSIGN_OR_RETURN(const int64_t length, CountElements(type, bytes.size()));
  BLASD_ASSIGN_OR_RETURN(const BufferId id,
                         connection_->CreateBuffer(type, length, /*await_upload=*/true));
  Buffer buffer(connection_, id, type, length);
  BLASD_RETURN_IF_ERROR(Fill(*connection_, {id, type, 0, length}, bytes));
  return buffer;
}

absl::StatusOr<Buffer> Client::Upload(DType type, int64_t length, const ChunkSource& source) const {
  BLASD_ASSIGN_OR_RETURN(const BufferId id,
                         connection_->CreateBuffer(type, length, /*await_upload=*/true));
  Buffer buffer(connection_, id, type, length);
  BLASD_RETURN_IF_ERROR(blasd::Upload(*connection_, {id, type, 0, length}, source));
  return buffer;
}

absl::StatusOr<Buffer> Client::Open(const std::string& name) const {
  BLASD_ASSIGN_OR_RETURN(NamedBuffer named, connection_->OpenBuffer(name));
  Buffer buffer(connection_, named.id, named.type, named.length);
  buffer.name_ = std::move(named.name);
  buffer.shape_ = std::move(named.shape);
  return buffer;
}

absl::StatusOr<std::vector<NamedBuffer>> Client::List() const { return connection_->ListBuffers(); }

absl::Status Client::Remove(const std::string& name) const {
  return connection_->RemoveBuffer(name);
}

Outcome Client::Run(const GraphSpec& graph, const JobOptions& options) const {
  return connection_->RunJob(GraphJob{graph, options});
}

absl::StatusOr<Job> Client::Submit(const GraphSpec& graph, const JobOptions& options) const {
  BLASD_ASSIGN_OR_RETURN(const uint64_t id, connection_->SubmitJob(GraphJob{graph, options}));
  return Job(connection_, id);
}

JobStream Client::OpenStream(const StreamOptions& options) const { return {connection_, options}; }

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
