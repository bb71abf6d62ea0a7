#include "cli/named.h"

#include <span>
#include <utility>

#include "cli/formats/diagnostic.h"
#include "cli/results.h"
#include "cli/selection.h"
#include "cli/table.h"
#include "cli/workspace.h"

namespace blasd::cli {
namespace {

std::string PlaceOf(const NamedOptions& options) {
  return options.name.starts_with('@') ? options.name : "@" + options.name;
}

absl::StatusOr<const formats::Tensor*> OneTensor(const formats::TensorFile& file,
                                                 const std::vector<std::string>& patterns) {
  BLASD_ASSIGN_OR_RETURN(const Selection selection, Select(file, patterns, {}));
  const size_t matches = selection.tensors.size() + selection.skipped.size();
  if (matches == 1) return selection.tensors.front();
  return Fail(Error::kInvalidValue, file.path, ": a buffer holds one tensor, and ",
              patterns.empty() ? "the file has " : "--tensor matches ", matches,
              "; choose with --tensor NAME");
}

}  // namespace

// Uploads into a new buffer, since a write to an existing one needs a second copy on the device.
absl::Status Put(const NamedOptions& options) {
  Workspace workspace(options.session);
  BLASD_ASSIGN_OR_RETURN(const formats::TensorFile file, workspace.Open(options.path));
  BLASD_ASSIGN_OR_RETURN(const formats::Tensor* tensor, OneTensor(file, options.patterns));
  const absl::StatusOr<DType> type = BufferTypeFor(tensor->type);
  if (!type.ok()) return WithContext(file.Label(*tensor), type.status());
  BLASD_ASSIGN_OR_RETURN(const Client client, workspace.DaemonClient());
  BLASD_RETURN_IF_ERROR(workspace.Begin("put", tensor->bytes));

  const stream::OnProgress on_progress = workspace.Track(tensor->bytes);
  const formats::StorePtr elements = tensor->open();
  int64_t sent = 0;
  const auto source = [&](std::span<std::byte> chunk) {
    BLASD_RETURN_IF_ERROR(elements->Read(sent, chunk));
    sent += std::ssize(chunk);
    return on_progress(static_cast<double>(sent) / static_cast<double>(tensor->bytes));
  };
  absl::StatusOr<Buffer> buffer = client.Upload(*type, tensor->length(), source);
  if (!buffer.ok()) return WithContext(PlaceOf(options), buffer.status());
  workspace.Adopt(PlaceOf(options), tensor->shape, *std::move(buffer));
  BLASD_RETURN_IF_ERROR(workspace.End());
  return workspace.Commit();
}

absl::Status Get(const NamedOptions& options) {
  Workspace workspace(options.session);
  BLASD_ASSIGN_OR_RETURN(const formats::TensorFile named, workspace.Open(PlaceOf(options)));
  BLASD_ASSIGN_OR_RETURN(const auto targets, workspace.Create(options.path, named.contents));
  const formats::Tensor& tensor = named.tensors().front();
  BLASD_RETURN_IF_ERROR(workspace.Begin("get", tensor.bytes));
  BLASD_RETURN_IF_ERROR(workspace.Copy(tensor.open(), targets.front()));
  BLASD_RETURN_IF_ERROR(workspace.End());
  return workspace.Commit();
}

absl::Status List(const NamedOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Client client, ConnectToDaemon(options.session));
  BLASD_ASSIGN_OR_RETURN(const std::vector<NamedBuffer> buffers, client.List());
  Json list = Json::array();
  std::vector<TableRow> rows = {{{"name", "type", "shape", "bytes"}}};
  for (const NamedBuffer& buffer : buffers) {
    const int64_t bytes = buffer.length * SizeOf(buffer.type);
    list.push_back({{"name", buffer.name},
                    {"type", Name(buffer.type)},
                    {"shape", buffer.shape},
                    {"bytes", bytes}});
    rows.push_back(
        {{buffer.name, Name(buffer.type), formats::ToText(buffer.shape), WithCommas(bytes)}});
  }
  if (options.json) {
    PrintJson({{"buffers", list}});
  } else if (!buffers.empty()) {
    PrintTable(rows, /*text_columns=*/3);
  }
  return absl::OkStatus();
}

absl::Status Remove(const NamedOptions& options) {
  BLASD_ASSIGN_OR_RETURN(const Client client, ConnectToDaemon(options.session));
  return client.Remove(PlaceOf(options).substr(1));
}

}  // namespace blasd::cli
