#include "blasd/client.h"

#include <utility>

#include "client_cpp/src/transport.h"

namespace blasd {
namespace {

absl::Status CheckType(DType type) {
  if (IsKnown(type)) return absl::OkStatus();
  return FailAt(Error::kNotImplemented, "type", " is ", static_cast<int>(type),
                ", which is not a DType");
}

}  // namespace

Client::Client(std::shared_ptr<Transport> transport) : transport_(std::move(transport)) {}

absl::StatusOr<Buffer> Client::Zeros(DType type, int64_t length) const {
  BLASD_RETURN_IF_ERROR(CheckType(type));
  BLASD_ASSIGN_OR_RETURN(const BufferId id,
                         transport_->CreateBuffer(type, length, /*await_upload=*/false));
  return Buffer(transport_, id, type, length);
}

absl::StatusOr<Buffer> Client::Upload(DType type, std::span<const std::byte> bytes) const {
  BLASD_RETURN_IF_ERROR(CheckType(type));
  BLASD_ASSIGN_OR_RETURN(const int64_t length, CountElements(type, bytes.size()));
  BLASD_ASSIGN_OR_RETURN(const BufferId id,
                         transport_->CreateBuffer(type, length, /*await_upload=*/true));
  Buffer buffer(transport_, id, type, length);
  BLASD_RETURN_IF_ERROR(transport_->Fill({id, type, 0, length}, bytes));
  return buffer;
}

absl::StatusOr<Buffer> Client::Upload(DType type, int64_t length, const ChunkSource& source) const {
  BLASD_RETURN_IF_ERROR(CheckType(type));
  BLASD_ASSIGN_OR_RETURN(const BufferId id,
                         transport_->CreateBuffer(type, length, /*await_upload=*/true));
  Buffer buffer(transport_, id, type, length);
  BLASD_RETURN_IF_ERROR(transport_->Upload({id, type, 0, length}, source));
  return buffer;
}

absl::StatusOr<Buffer> Client::View(DType type, std::span<std::byte> bytes) const {
  return MakeView(type, bytes, /*read_only=*/false);
}

absl::StatusOr<Buffer> Client::View(DType type, std::span<const std::byte> bytes) const {
  return MakeView(type, {const_cast<std::byte*>(bytes.data()), bytes.size()}, /*read_only=*/true);
}

absl::StatusOr<Buffer> Client::MakeView(DType type, std::span<std::byte> bytes,
                                        bool read_only) const {
  BLASD_RETURN_IF_ERROR(CheckType(type));
  BLASD_ASSIGN_OR_RETURN(const int64_t length, CountElements(type, bytes.size()));
  BLASD_ASSIGN_OR_RETURN(const BufferId id, transport_->CreateView(type, bytes, read_only));
  return Buffer(transport_, id, type, length);
}

absl::StatusOr<Buffer> Client::Open(const std::string& name) const {
  BLASD_ASSIGN_OR_RETURN(NamedBuffer named, transport_->OpenBuffer(name));
  Buffer buffer(transport_, named.id, named.type, named.length);
  buffer.name_ = std::move(named.name);
  buffer.shape_ = std::move(named.shape);
  return buffer;
}

absl::StatusOr<std::vector<NamedBuffer>> Client::List() const { return transport_->ListBuffers(); }

absl::Status Client::Remove(const std::string& name) const {
  return transport_->RemoveBuffer(name);
}

Outcome Client::Run(const GraphSpec& graph, const JobOptions& options) const {
  return transport_->RunJob(GraphJob{graph, options});
}

absl::StatusOr<Job> Client::Submit(const GraphSpec& graph, const JobOptions& options) const {
  BLASD_ASSIGN_OR_RETURN(const uint64_t id, transport_->SubmitJob(GraphJob{graph, options}));
  return Job(transport_, id);
}

JobStream Client::OpenStream(const StreamOptions& options) const {
  return JobStream(transport_->OpenPipeline(options));
}

absl::StatusOr<PreparedGraph> Client::Prepare(const GraphSpec& graph,
                                              const JobOptions& options) const {
  BLASD_ASSIGN_OR_RETURN(const uint64_t id, transport_->PrepareGraph({graph, options}));
  return PreparedGraph(transport_, id);
}

absl::StatusOr<Explanation> Client::Explain(const GraphSpec& graph,
                                            const JobOptions& options) const {
  return transport_->ExplainGraph({graph, options});
}

absl::StatusOr<DaemonInfo> Client::Info() const { return transport_->GetInfo(); }

}  // namespace blasd
