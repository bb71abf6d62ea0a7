#include "server/backend/hip/run_stream.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "blasd/error.h"
#include "blasd/limits.h"
#include "kernels/pass.h"

namespace blasd::server::hip {
namespace {

using kernels::RunTable;
using kernels::Tally;

// The largest graph has a buffer for each output besides its own, and three constants and four
// checks for each node. Each of those tasks may be a pass, with two launches for each type.
constexpr int64_t kTableBytes =
    (3 * kMaxNodes + kMaxOutputs) * 2 * kElementTypes.size() * sizeof(kernels::Progress) +
    (kMaxBuffers + kMaxOutputs) * sizeof(std::byte*) + 3 * kMaxNodes * sizeof(kernels::Number) +
    kernels::kMaxInlineImageBytes + (4 * kMaxNodes + kMaxOutputs) * sizeof(Tally) + kMaxReplyBytes +
    8 * kernels::kAlignment;

template <typename Range>
void Put(std::byte* to, const Range& entries) {
  std::ranges::copy(std::as_bytes(std::span(entries)), to);
}

}  // namespace

RunStream::RunStream(DeviceBytes table, LaunchOptions options)
    : table_(std::move(table)), launcher_(reinterpret_cast<RunTable*>(table_.get()), options) {}

absl::StatusOr<std::unique_ptr<RunStream>> RunStream::Create(LaunchOptions options) {
  BLASD_ASSIGN_OR_RETURN(DeviceBytes table, NewDeviceBytes(kTableBytes));
  std::unique_ptr<RunStream> stream(new RunStream(std::move(table), options));
  BLASD_ASSIGN_OR_RETURN(stream->mirror_, NewPinnedBytes(kTableBytes));
  BLASD_ASSIGN_OR_RETURN(stream->started_, NewEvent());
  BLASD_ASSIGN_OR_RETURN(stream->ended_, NewEvent());
  BLASD_ASSIGN_OR_RETURN(stream->stream_, NewStream());
  return stream;
}

RunStream::Layout RunStream::LayOut(const Run& run) {
  const kernels::Program& program = *run.program;
  auto end =
      static_cast<int64_t>(sizeof(RunTable) + program.launches.size() * sizeof(kernels::Progress));
  const auto take = [&](size_t bytes) {
    const int64_t start = kernels::RoundUpToVector(end);
    end = start + static_cast<int64_t>(bytes);
    return start;
  };
  return {.addresses = take((kernels::kFirstBufferSlot + run.buffers.size()) * sizeof(std::byte*)),
          .scalars = take(run.scalars.size() * sizeof(kernels::Number)),
          .image = take(run.resident_image == nullptr ? program.image.size() : 0),
          .tallies = take(program.tallies * sizeof(Tally)),
          .reply = take(program.reply_bytes),
          .end = end};
}

void RunStream::FillTable(const Run& run) {
  std::byte* device = table_.get();
  std::byte* host = mirror_.get();
  const RunTable header = {
      .image = run.resident_image != nullptr ? run.resident_image : device + layout_.image,
      .addresses = reinterpret_cast<std::byte**>(device + layout_.addresses),
      .scalars = reinterpret_cast<kernels::Number*>(device + layout_.scalars),
      .tallies = reinterpret_cast<Tally*>(device + layout_.tallies),
      .alarm = 0};
  std::fill_n(host, layout_.addresses, std::byte{0});
  Put(host, std::array{header});
  Put(host + layout_.addresses, std::array{run.scratch, device + layout_.reply});
  Put(host + layout_.addresses + kernels::kFirstBufferSlot * sizeof(std::byte*), run.buffers);
  Put(host + layout_.scalars, run.scalars);
  if (run.resident_image == nullptr) Put(host + layout_.image, run.program->image);
  std::fill(host + layout_.tallies, host + layout_.reply, std::byte{0});
}

absl::Status RunStream::Enqueue(const Run& run) {
  layout_ = LayOut(run);
  tallies_ = run.program->tallies;
  if (layout_.end > kTableBytes) {
    return Fail(Error::kInternalError, "a run's table of ", layout_.end, " bytes is too large");
  }
  BLASD_ASSIGN_OR_RETURN(const Launcher::Prepared prepared,
                         launcher_.Prepare(run.program->launches));
  cache_hit_ = prepared.cache_hit;
  FillTable(run);

  hipStream_t stream = stream_.get();
  BLASD_RETURN_IF_ERROR(Check(
      hipMemcpyAsync(table_.get(), mirror_.get(), layout_.reply, hipMemcpyHostToDevice, stream),
      "sending a job's table"));
  BLASD_RETURN_IF_ERROR(Check(hipEventRecord(started_.get(), stream), "recording an event"));
  BLASD_RETURN_IF_ERROR(launcher_.Launch(run.program->launches, prepared, stream));
  BLASD_RETURN_IF_ERROR(Check(hipEventRecord(ended_.get(), stream), "recording an event"));
  if (layout_.end == layout_.tallies) return absl::OkStatus();
  return Check(hipMemcpyAsync(mirror_.get() + layout_.tallies, table_.get() + layout_.tallies,
                              layout_.end - layout_.tallies, hipMemcpyDeviceToHost, stream),
               "fetching a job's results");
}

void RunStream::Begin(const Run& run) { status_ = Enqueue(run); }

absl::StatusOr<RunResult> RunStream::Collect() const {
  float milliseconds = 0;
  BLASD_RETURN_IF_ERROR(
      Check(hipEventElapsedTime(&milliseconds, started_.get(), ended_.get()), "timing a job"));
  const auto* tallies = reinterpret_cast<const Tally*>(mirror_.get() + layout_.tallies);
  const auto* text = reinterpret_cast<const char*>(mirror_.get());
  return RunResult{.tallies = {tallies, tallies + tallies_},
                   .reply = {text + layout_.reply, text + layout_.end},
                   .graph_cache_hit = cache_hit_,
                   .device_seconds = milliseconds * 1e-3};
}

std::optional<absl::StatusOr<RunResult>> RunStream::Poll() {
  // Even after an error, what was queued before it must drain.
  const hipError_t state = hipStreamQuery(stream_.get());
  if (state == hipErrorNotReady) return std::nullopt;
  if (state != hipSuccess) static_cast<void>(hipStreamSynchronize(stream_.get()));
  status_.Update(Check(state, "running a job"));
  if (!status_.ok()) return status_;
  return Collect();
}

}  // namespace blasd::server::hip
