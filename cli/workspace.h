// What a file command works with: its inputs and outputs, a client, and the progress bar.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/draft.h"
#include "cli/formats/tensor_file.h"
#include "cli/progress.h"
#include "cli/session.h"
#include "cli/stream/streamer.h"

namespace blasd::cli {

// A place is a file's path, or "@NAME" for a named buffer, which needs a running daemon. A
// command that has such a place does all its work in that daemon.
//
// A command opens and creates its places, calls Begin, works, calls End, prints its results, and
// calls Commit. Until then no place changes. It must make its one workspace before any thread
// starts, and destroy it last.
class Workspace {
 public:
  explicit Workspace(SessionOptions options);

  absl::StatusOr<formats::TensorFile> Open(const std::string& place);
  // A store to fill for each tensor. Fails unless the place can hold all of `contents`.
  absl::StatusOr<std::vector<formats::StorePtr>> Create(const std::string& place,
                                                        const formats::Contents& contents);

  // Has Commit give a finished buffer the name in `place`.
  formats::StorePtr Adopt(const std::string& place, const formats::Shape& shape, Buffer buffer);

  // A client of a running daemon. Call it before Begin, which may otherwise open a local one.
  absl::StatusOr<Client> DaemonClient();

  // Each call below counts its `bytes`, or those that it copies, towards `total_bytes`.
  absl::Status Begin(const char* activity, int64_t total_bytes);
  absl::StatusOr<stream::Result> Run(const GraphSpec& graph, const stream::Operands& operands,
                                     std::optional<CheckMode> check, int64_t bytes);
  absl::Status Copy(const formats::StorePtr& from, const formats::StorePtr& to);
  absl::Status MoveToTarget(stream::Array& array);
  absl::Status MakeResident(stream::Array& array);
  // Counts other work towards the progress bar. The callback fails after an interrupt.
  stream::OnProgress Track(int64_t bytes);

  // Puts every file on the disk, and takes the progress bar away.
  absl::Status End();
  // Once stdout has taken the results, makes all that was created appear.
  absl::Status Commit();

 private:
  struct NamedDraft {
    std::string name;
    formats::Shape shape;
    formats::StorePtr resident;
  };

  absl::StatusOr<formats::StorePtr> CreateNamed(const std::string& place,
                                                const formats::Contents& contents);
  absl::Status Claim(const std::string& place);

  SessionOptions options_;
  std::optional<Client> client_;
  std::optional<stream::Streamer> streamer_;
  std::vector<formats::Draft> drafts_;
  std::vector<NamedDraft> named_drafts_;
  std::set<std::string> claimed_;
  std::optional<Progress> progress_;
};

// The type of the buffer that holds elements of `type` as they are.
absl::StatusOr<DType> BufferTypeFor(const formats::ElementType& type);

}  // namespace blasd::cli
