#include "cli/attempts.h"

#include <sys/resource.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/console.h"
#include "cli/interrupt.h"

namespace blasd::cli {
namespace {

// A command gives up once it is past both. Of several that race, at least one wins each round.
constexpr int kMinAttempts = 8;
constexpr absl::Duration kMinTimeTrying = absl::Seconds(5);

// Every file and shard stays open, and the usual soft limit is 1024.
void AllowManyOpenFiles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Whether another client is the cause of `status`, or may be.
bool IsConflict(const absl::Status& status, const NamedInputs& inputs, const Client& client) {
  const std::optional<Error> error = ErrorOf(status);
  if (error == Error::kInvalidPointer) return inputs.AnyIsReplaced(client);
  if (error == Error::kCheckNumericsFail) return absl::IsAborted(inputs.ExpectOneState(client));
  return absl::IsAborted(status);
}

}  // namespace

absl::Status RunAttempts(const SessionOptions& options,
                         absl::FunctionRef<absl::Status(Workspace&)> attempt) {
  CleanUpOnInterrupt();
  AllowManyOpenFiles();
  const absl::Time start = absl::Now();
  Workspace::Lasting lasting;
  const std::optional<Client>& client = lasting.client;
  // The first attempt reads in place, which costs nothing if nobody writes. Later ones read copies,
  // unless they write an input, for which a copy would only be more out of date.
  std::vector<std::string> to_copy;
  bool pool_has_room = true;
  for (int attempts = 1;; ++attempts) {
    Workspace workspace(options, lasting);
    NamedInputs& inputs = workspace.named_inputs();
    absl::Status status;
    if (!to_copy.empty()) status = inputs.Snapshot(*client, to_copy, pool_has_room);
    if (status.ok()) status = attempt(workspace);

    const std::vector<std::string> places = inputs.places();
    const bool may_repeat =
        !status.ok() && !places.empty() && !workspace.has_effect() && CheckInterrupt().ok();
    const bool lacked_room =
        !to_copy.empty() && pool_has_room && ErrorOf(status) == Error::kMemoryError;
    const bool repeats = may_repeat && (lacked_room || IsConflict(status, inputs, *client));
    EndHoldingNotes(/*print=*/!repeats);
    if (!repeats) return status;
    if (attempts >= kMinAttempts && absl::Now() - start > kMinTimeTrying) {
      return absl::AbortedError(absl::StrCat(absl::StrJoin(places, ", "),
                                             ": another client wrote during each of ", attempts,
                                             " attempts; this command changed nothing"));
    }
    pool_has_room &= !lacked_room;
    to_copy = workspace.writes_an_input() ? std::vector<std::string>() : places;
  }
}

}  // namespace blasd::cli
