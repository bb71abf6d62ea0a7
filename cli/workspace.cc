#include "cli/workspace.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <utility>

#include "cli/console.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/format.h"
#include "cli/interrupt.h"
#include "cli/stream/resident.h"

namespace blasd::cli {

namespace {

using formats::StorePtr;

}  // namespace

Workspace::Workspace(SessionOptions options) : options_(std::move(options)) {
  CleanUpOnInterrupt();
}

absl::StatusOr<Client> Workspace::DaemonClient() {
  if (!client_) {
    BLASD_ASSIGN_OR_RETURN(client_, ConnectToDaemon(options_));
  }
  return *client_;
}

absl::StatusOr<formats::TensorFile> Workspace::Open(const std::string& place) {
  if (!place.starts_with('@')) return formats::TensorFile::Open(place);
  const absl::StatusOr<Client> client = DaemonClient();
  absl::StatusOr<Buffer> buffer = client.ok() ? client->Open(place.substr(1)) : client.status();
  if (!buffer.ok()) return WithContext(place, buffer.status());
  formats::Tensor tensor{.name = buffer->name(),
                         .type = formats::ElementTypeOf(buffer->type()),
                         .shape = buffer->shape()};
  const StorePtr store = std::make_shared<stream::Resident>(*std::move(buffer));
  tensor.bytes = store->size();
  tensor.open = [store] { return store; };
  return formats::TensorFile{place, {.tensors = {std::move(tensor)}}};
}

absl::StatusOr<std::vector<StorePtr>> Workspace::Create(const std::string& place,
                                                        const formats::Contents& contents) {
  ReportWriteFailures();
  if (place.starts_with('@')) {
    BLASD_RETURN_IF_ERROR(Claim(place));
    const absl::StatusOr<StorePtr> store = CreateNamed(place, contents);
    if (!store.ok()) return WithContext(place, store.status());
    return std::vector{*store};
  }
  BLASD_ASSIGN_OR_RETURN(formats::Draft draft, formats::Draft::Create(place, contents));
  for (const std::unique_ptr<formats::PendingFile>& file : draft.files) {
    // The folder exists, since the draft is in it. A link in the last place is not followed.
    std::filesystem::path path = file->target();
    std::error_code ignored;
    BLASD_RETURN_IF_ERROR(
        Claim(std::filesystem::canonical(path.parent_path() / ".", ignored) / path.filename()));
  }
  return drafts_.emplace_back(std::move(draft)).tensors;
}

absl::StatusOr<StorePtr> Workspace::CreateNamed(const std::string& place,
                                                const formats::Contents& contents) {
  BLASD_RETURN_IF_ERROR(formats::ExpectOneArray(contents));
  const formats::Tensor& tensor = contents.tensors.front();
  BLASD_ASSIGN_OR_RETURN(const DType type, BufferTypeFor(tensor.type));
  BLASD_ASSIGN_OR_RETURN(const Client client, DaemonClient());
  BLASD_ASSIGN_OR_RETURN(Buffer buffer, client.Zeros(type, tensor.length()));
  return Adopt(place, tensor.shape, std::move(buffer));
}

StorePtr Workspace::Adopt(const std::string& place, const formats::Shape& shape, Buffer buffer) {
  named_drafts_.push_back(
      {place.substr(1), shape, std::make_shared<stream::Resident>(std::move(buffer))});
  return named_drafts_.back().resident;
}

absl::Status Workspace::Claim(const std::string& place) {
  if (claimed_.insert(place).second) return absl::OkStatus();
  return Fail(Error::kInvalidValue, place, " would be written twice");
}

absl::Status Workspace::Begin(const char* activity, int64_t total_bytes) {
  progress_.emplace(activity, total_bytes);
  if (!client_) {
    BLASD_ASSIGN_OR_RETURN(client_, OpenForFiles(options_));
  }
  BLASD_ASSIGN_OR_RETURN(streamer_, stream::Streamer::Open(*client_));
  return absl::OkStatus();
}

absl::StatusOr<stream::Result> Workspace::Run(const GraphSpec& graph,
                                              const stream::Operands& operands,
                                              std::optional<CheckMode> check, int64_t bytes) {
  return streamer_->Run(graph, operands, check, Track(bytes));
}

absl::Status Workspace::Copy(const StorePtr& from, const StorePtr& to) {
  return streamer_->Copy(from, to, Track(from->size()));
}

absl::Status Workspace::MoveToTarget(stream::Array& array) {
  return streamer_->MoveToTarget(array, Track(0));
}

absl::Status Workspace::MakeResident(stream::Array& array) {
  return streamer_->MakeResident(array);
}

stream::OnProgress Workspace::Track(int64_t bytes) {
  progress_->BeginWork(bytes);
  return [this](double fraction) {
    progress_->Reach(fraction);
    return CheckInterrupt();
  };
}

absl::Status Workspace::End() {
  for (formats::Draft& draft : drafts_) BLASD_RETURN_IF_ERROR(draft.Sync());
  progress_.reset();
  return absl::OkStatus();
}

absl::Status Workspace::Commit() {
  BLASD_RETURN_IF_ERROR(FlushResults());
  std::vector<std::unique_ptr<formats::PendingFile>> files;
  for (formats::Draft& draft : drafts_) std::ranges::move(draft.files, std::back_inserter(files));
  // Last, since a name cannot be taken back.
  const std::function<absl::Status()> give_names = [this] {
    for (const auto& [name, shape, resident] : named_drafts_) {
      BLASD_RETURN_IF_ERROR(
          WithContext("@" + name, stream::Resident::BufferOf(resident)->Keep(name, shape)));
    }
    return absl::OkStatus();
  };
  return formats::PendingFile::CommitAll(files, named_drafts_.empty() ? nullptr : give_names);
}

absl::StatusOr<DType> BufferTypeFor(const formats::ElementType& type) {
  if (type.kind == formats::ElementType::Kind::kFloating) return type.computed_as;
  for (const DType integer : {DType::kI32, DType::kI64}) {
    if (type.is_integer() && type.name == Name(integer)) return integer;
  }
  return Fail(Error::kInvalidValue, "a buffer cannot hold ", type.name,
              "; it holds f16, bf16, f32, f64, c64, c128, i32 or i64");
}

}  // namespace blasd::cli
