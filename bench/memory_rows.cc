#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <functional>
#include <future>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "bench/jobs.h"
#include "bench/process.h"
#include "bench/suites.h"
#include "bench/timing.h"
#include "bench/verify.h"
#include "blasd/limits.h"

namespace blasd::bench {
namespace {

constexpr int64_t kPieces = 100'000;
constexpr int64_t kRows = 10'000'000;
constexpr int64_t kHugeBytes = 40 * kGiB;
constexpr int64_t kFileBytes = kGiB;
constexpr int64_t kHostAllowance = 256 * kMiB;
constexpr int64_t kF32Bytes = SizeOf(DType::kF32);

struct Context {
  const Settings& settings;
  const RemoteDaemon& daemon;
  int64_t huge_length;  // As near to kHugeBytes as the device has room for.
};

Figure Within(int64_t bytes, int64_t allowance) {
  return {.value = static_cast<double>(bytes),
          .unit = kMebibytes,
          .floor = static_cast<double>(allowance),
          .target = Target::AtMost(1)};
}

// Tensors of `n` to `n` + 6 elements, so irregular that each needs a piece of its own.
Batch Ragged(const Buffer& x, int64_t pieces, int64_t n) {
  Batch batch;
  for (int64_t i = 0; i < pieces; ++i) {
    batch.push_back({.buffer = x.id(), .offset = i * (n + 6), .n = n + i * i % 7});
  }
  return batch;
}

// Runs the graph, and gives its scratch beside what it is allowed. `values` is how many numbers it
// has to keep from one pass to the next.
absl::StatusOr<Figure> Scratch(const Client& client, const Graph& graph, const Batch& operand,
                               int64_t values) {
  BLASD_RETURN_IF_ERROR(client.Run(graph.spec(), kReportMode).status);
  BLASD_ASSIGN_OR_RETURN(const Explanation plan, client.Explain(graph.spec(), kReportMode));
  int64_t bytes = 0;
  for (const Piece& piece : operand) bytes += piece.n * piece.count * kF32Bytes;
  return Within(plan.scratch, bytes / 25 + kMiB + 8 * values + 128 * std::ssize(operand));
}

absl::StatusOr<Figure> ScratchOfClip(int64_t n, const Context& context) {
  const Client& client = context.daemon.client;
  const int64_t pieces = kPieces / context.settings.shrink;
  BLASD_ASSIGN_OR_RETURN(const Buffer x, client.Zeros(DType::kF32, pieces * (n + 6)));
  const Batch tensors = Ragged(x, pieces, n);
  Graph graph;
  BLASD_RETURN_IF_ERROR(Clip(graph, tensors, 1).status());
  return Scratch(client, graph, tensors, pieces);
}

// With `count` 0, of one huge vector.
absl::StatusOr<Figure> ScratchOfNormalize(int64_t count, const Context& context) {
  constexpr int64_t kLength = 32;
  const Client& client = context.daemon.client;
  count /= context.settings.shrink;
  BLASD_ASSIGN_OR_RETURN(
      const Buffer x, client.Zeros(DType::kF32, count > 0 ? count * kLength : context.huge_length));
  const Piece rows = count > 0 ? x.Rows(kLength) : x.All();
  Graph graph;
  graph.Output("left_alone", Normalize(graph, {rows}).left_alone);
  return Scratch(client, graph, {rows}, rows.count);
}

// The most memory that `process` was seen to hold until `done`.
int64_t PeakBytes(const Process& process, absl::FunctionRef<bool()> done) {
  int64_t peak = 0;
  for (; !done(); absl::SleepFor(absl::Milliseconds(2))) {
    peak = std::max(peak, process.ResidentBytes());
  }
  return peak;
}

// Uploads one random chunk over and over, takes the norm, and downloads the last tenth.
absl::Status MoveHugeBuffer(const Context& context) {
  const Client& client = context.daemon.client;
  const HostArray chunk = RandomArray(DType::kF32, kChunkBytes / kF32Bytes);
  const int64_t chunks = context.huge_length / chunk.length();
  int64_t at = 0;
  // Calls `visit` with each stretch of `bytes` and what belongs there.
  const auto walk = [&](auto bytes, auto visit) {
    for (size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
      size = std::min<size_t>(bytes.size(), kChunkBytes - at);
      visit(bytes.data(), &chunk.bytes()[at], size);
      at = (at + static_cast<int64_t>(size)) % kChunkBytes;
    }
  };
  const auto source = [&](std::span<std::byte> bytes) {
    walk(bytes, std::memcpy);
    return absl::OkStatus();
  };
  BLASD_ASSIGN_OR_RETURN(const Buffer x, client.Upload(DType::kF32, context.huge_length, source));

  Graph graph;
  graph.Output("norm", graph.Nrm2(x.All()));
  BLASD_ASSIGN_OR_RETURN(const auto outputs, OutputsOf(client.Run(graph.spec()), 1));
  const long double want =
      ReduceVector(Op::kNrm2, chunk, chunk.length()).exact.real() * std::sqrt(chunks);
  BLASD_RETURN_IF_ERROR(Expect("the norm", outputs[0], WithinUlps(1, DType::kF32, want)));

  const int64_t tail = chunks / 10 * chunk.length();
  return x.Read(x.length() - tail, tail, [&](std::span<const std::byte> bytes) {
    bool same = true;
    walk(bytes, [&](auto... stretch) { same &= std::memcmp(stretch...) == 0; });
    return same ? absl::OkStatus() : absl::DataLossError("the data did not come back as it went");
  });
}

absl::StatusOr<Figure> DaemonGrowth(const Context& context) {
  const Process& daemon = *context.daemon.process;
  // On the CPU back end, the buffer itself is host memory.
  const int64_t before =
      daemon.ResidentBytes() + (context.settings.gpu ? 0 : context.huge_length * kF32Bytes);
  auto moved = std::async(std::launch::async, MoveHugeBuffer, context);
  const int64_t peak = PeakBytes(
      daemon, [&] { return moved.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  BLASD_RETURN_IF_ERROR(moved.get());
  if (peak == 0) return absl::InternalError("the daemon's memory cannot be read");
  return Within(peak - before, kHostAllowance);
}

// All the memory that `blasd scal` holds at once, which is no less than its growth.
absl::StatusOr<Figure> ProgramGrowth(const Context& context) {
  const std::filesystem::path path = context.settings.scratch / "x.npy";
  const int64_t size = kFileBytes / context.settings.shrink;
  constexpr int kHeaderBytes = 128;
  const std::string shape =
      absl::StrCat("{'descr': '<f4', 'fortran_order': False, 'shape': (", size / kF32Bytes, ",)}");
  std::ofstream(path) << absl::StrFormat("\x93NUMPY%c%c%c%c%-117s\n", 1, 0, kHeaderBytes - 10, 0,
                                         shape);
  // A sparse file of zeros, and then a 3.
  std::filesystem::resize_file(path, kHeaderBytes + size - kF32Bytes);
  float last = 3;
  std::ofstream(path, std::ios::app).write(reinterpret_cast<char*>(&last), sizeof(last));

  Process program({Sibling("blasd"), "scal", path, "--alpha", "2", "-o", path, "--server",
                   context.daemon.address});
  const int64_t peak = PeakBytes(program, [&] { return !program.Running(); });
  if (program.Wait() != 0) return absl::InternalError("blasd scal failed");
  std::ifstream(path)
      .seekg(-kF32Bytes, std::ios::end)
      .read(reinterpret_cast<char*>(&last), sizeof(last));
  std::filesystem::remove(path);
  if (last != 6) return absl::DataLossError(absl::StrCat("the last element is ", last, ", not 6"));
  return Within(peak, kHostAllowance);
}

// Its floor is the time for a tenth as many pieces, grown as p log p.
absl::StatusOr<Figure> PlanningTime(const Context& context) {
  constexpr int kRuns = 5;
  constexpr int64_t kLongest = 64;
  const Client& client = context.daemon.client;
  const int64_t many = kPieces / context.settings.shrink;
  BLASD_ASSIGN_OR_RETURN(const Buffer x, client.Zeros(DType::kF32, many * (kLongest + 6)));
  const auto time = [&](int64_t pieces) {
    int64_t n = kLongest;
    return Median(kRuns, [&]() -> absl::StatusOr<double> {
      Graph graph;  // Never the same twice, so no cache has its plan.
      BLASD_RETURN_IF_ERROR(Clip(graph, Ragged(x, pieces, n--), 1).status());
      return Time([&] { return client.Explain(graph.spec(), kReportMode).status(); });
    });
  };
  const int64_t few = many / 10;
  BLASD_ASSIGN_OR_RETURN(const double for_few, time(few));
  BLASD_ASSIGN_OR_RETURN(const double for_many, time(many));
  const auto work = [](int64_t p) { return static_cast<double>(p) * std::log(p); };
  return Figure{
      .value = for_many, .floor = for_few * work(many) / work(few), .target = Target::AtMost(1)};
}

absl::StatusOr<Figure> IdleTime(const Context& context) {
  const Client& client = context.daemon.client;
  BLASD_ASSIGN_OR_RETURN(const Buffer x, client.Zeros(DType::kF32, 1));
  Graph graph;
  graph.Output("norm", graph.Nrm2(x.All()));
  JobStream stream = client.OpenStream();
  BLASD_RETURN_IF_ERROR(stream.Run(graph.spec()).status);

  const Timer timer;
  BLASD_ASSIGN_OR_RETURN(const double before, context.daemon.process->CpuSeconds());
  absl::SleepFor(absl::Seconds(3) / context.settings.shrink);
  BLASD_ASSIGN_OR_RETURN(const double after, context.daemon.process->CpuSeconds());
  return Figure{.value = (after - before) / timer.seconds(),
                .unit = kPercent,
                .floor = 0.01,
                .target = Target::AtMost(1)};
}

}  // namespace

void RunMemoryRows(const Settings& settings, Report& report) {
  // Growth comes first, while the daemon has no memory left over from other rows.
  const std::vector<std::pair<RowName, std::function<absl::StatusOr<Figure>(const Context&)>>>
      rows = {
          {{"M2", "the daemon's growth, moving the huge buffer"}, DaemonGrowth},
          {{"M2", "the program's memory, scaling a 1 GiB file"}, ProgramGrowth},
          {{"M1", "scratch to normalize the huge buffer"}, std::bind_front(ScratchOfNormalize, 0)},
          {{"M1", "scratch to normalize 10 million rows"},
           std::bind_front(ScratchOfNormalize, kRows)},
          {{"M1", "scratch to clip 100,000 tensors of about 4"}, std::bind_front(ScratchOfClip, 1)},
          {{"M1", "scratch to clip 100,000 tensors of about 4600"},
           std::bind_front(ScratchOfClip, 4600)},
          {{"M3", "planning 100,000 pieces, over p log p from 10,000"}, PlanningTime},
          {{"M4", "share of a core, idle with a stream open"}, IdleTime}};
  if (std::ranges::none_of(rows, [&](const auto& row) { return report.Wants(row.first); })) return;

  const absl::StatusOr<RemoteDaemon> daemon = RemoteDaemon::Start(settings);
  const absl::StatusOr<DaemonInfo> info = daemon.ok() ? daemon->client.Info() : daemon.status();
  // Three quarters of a GPU's pool, or half of one in the host's own memory.
  const int64_t room = info.ok() ? info->memory_limit / 4 * (settings.gpu ? 3 : 2) : 0;
  const int64_t huge_mebibytes = std::min(kHugeBytes, room) / settings.shrink / kMiB;
  report.Note("the huge buffer", absl::StrCat(huge_mebibytes, " MiB"));
  for (const auto& row : rows) {
    report.Add(row.first, [&]() -> absl::StatusOr<Figure> {
      BLASD_RETURN_IF_ERROR(info.status());
      return row.second({settings, *daemon, huge_mebibytes * kMiB / kF32Bytes});
    });
  }
}

}  // namespace blasd::bench
