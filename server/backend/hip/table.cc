#include "server/backend/hip/table.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "blasd/error.h"
#include "blasd/limits.h"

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
static_assert(sizeof(Tally) % kernels::kVectorBytes == 0, "The reply must follow the tallies.");

// Offsets in the table.
struct Layout {
  int64_t addresses;
  int64_t scalars;
  int64_t image;
  int64_t tallies;
  int64_t reply;
  int64_t end;
};

Layout LayOut(const Run& run) {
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

template <typename Range>
void Put(std::byte* to, const Range& entries) {
  const std::span bytes = std::as_bytes(std::span(entries));
  std::copy_n(bytes.data(), bytes.size(), to);
}

}  // namespace

absl::StatusOr<Table> Table::Create() {
  Table table;
  BLASD_ASSIGN_OR_RETURN(table.device_, NewDeviceBytes(kTableBytes));
  BLASD_ASSIGN_OR_RETURN(table.host_,
                         NewPinnedBytes(kTableBytes, hipHostMallocCoherent | hipHostMallocMapped));
  void* mapped = nullptr;
  BLASD_RETURN_IF_ERROR(
      Check(hipHostGetDevicePointer(&mapped, table.host_.get(), 0), "mapping pinned memory"));
  table.route_ = {.on_host = static_cast<RunTable*>(mapped),
                  .on_device = reinterpret_cast<RunTable*>(table.device_.get())};
  return table;
}

absl::Status Table::Fill(const Run& run) {
  std::byte* device = device_.get();
  std::byte* host = host_.get();
  const Layout layout = LayOut(run);
  if (layout.end > kTableBytes) {
    return Fail(Error::kInternalError, "a run's table of ", layout.end, " bytes is too large");
  }
  route_.in_end = static_cast<int32_t>(layout.reply);
  route_.out_begin = static_cast<int32_t>(layout.tallies);
  route_.out_end = static_cast<int32_t>(layout.end);
  const RunTable header = {
      .image = run.resident_image != nullptr ? run.resident_image : device + layout.image,
      .addresses = reinterpret_cast<std::byte**>(device + layout.addresses),
      .scalars = reinterpret_cast<kernels::Number*>(device + layout.scalars),
      .tallies = reinterpret_cast<Tally*>(device + layout.tallies),
      .alarm = 0,
      .route = route_};
  std::fill_n(host, layout.addresses, std::byte{0});
  Put(host, std::array{header});
  Put(host + layout.addresses, std::array{run.scratch, device + layout.reply});
  Put(host + layout.addresses + kernels::kFirstBufferSlot * sizeof(std::byte*), run.buffers);
  Put(host + layout.scalars, run.scalars);
  if (run.resident_image == nullptr) Put(host + layout.image, run.program->image);
  std::fill(host + layout.tallies, host + layout.reply, std::byte{0});
  return absl::OkStatus();
}

absl::Status Table::CopyIn(hipStream_t stream) const {
  return Check(
      hipMemcpyAsync(device_.get(), host_.get(), route_.in_end, hipMemcpyHostToDevice, stream),
      "sending a job's table");
}

absl::Status Table::CopyOut(hipStream_t stream) const {
  if (route_.out_end == route_.out_begin) return absl::OkStatus();
  return Check(hipMemcpyAsync(host_.get() + route_.out_begin, device_.get() + route_.out_begin,
                              route_.out_end - route_.out_begin, hipMemcpyDeviceToHost, stream),
               "fetching a job's results");
}

bool Table::IsDelivered() const {
  uint32_t& flag = reinterpret_cast<RunTable*>(host_.get())->route.delivered;
  return std::atomic_ref(flag).load(std::memory_order_acquire) != 0;
}

RunResult Table::Results() const {
  const auto* text = reinterpret_cast<const char*>(host_.get());
  return {.tallies = {reinterpret_cast<const Tally*>(text + route_.out_begin),
                      reinterpret_cast<const Tally*>(text + route_.in_end)},
          .reply = {text + route_.in_end, text + route_.out_end}};
}

}  // namespace blasd::server::hip
