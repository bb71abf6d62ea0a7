#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "bench/jobs.h"
#include "bench/small_jobs.h"
#include "bench/suites.h"
#include "bench/timing.h"
#include "bench/transfer.h"
#include "bench/verify.h"
#include "client_cpp/src/connection.h"

namespace blasd::bench {
namespace {

constexpr int64_t kTransferBytes = 4 * kGiB;

constexpr int64_t kTensors = 10'000;
constexpr TorchCase kClipInTorch = {.job = "clip_many", .n = kTensors, .compiles = false};

absl::StatusOr<Figure> Transfer(Direction direction, const Servers& servers) {
  const int64_t size = kTransferBytes / servers.settings.shrink;
  BLASD_ASSIGN_OR_RETURN(const double seconds,
                         TimeTransfer(direction, servers.daemon.client, size));
  const bool up = direction == Direction::kUp;
  BLASD_ASSIGN_OR_RETURN(const double baseline,
                         up ? servers.baseline.TimeUpload(size, kMaxStreams, kTransferRuns)
                            : servers.baseline.TimeDownload(size, kMaxStreams, kTransferRuns));
  return Figure{.value = static_cast<double>(size) / seconds,
                .unit = kGigabytesASecond,
                .floor = static_cast<double>(size) / baseline,
                .target = Target::AtLeast(0.7)};
}

// The median wall time of a job on a stream. Before each run, `restore` undoes it.
template <typename Run>
absl::StatusOr<double> TimeOnStream(const Client& client, int runs, const Graph& restore, Run run,
                                    Outcome& last) {
  JobStream stream = client.OpenStream();
  BLASD_ASSIGN_OR_RETURN(const PreparedGraph undo, client.Prepare(restore.spec()));
  return Median(runs, [&]() -> absl::StatusOr<double> {
    BLASD_RETURN_IF_ERROR(stream.Run(undo).status);
    return Time([&] {
      last = run(stream);
      return last.status;
    });
  });
}

absl::StatusOr<Figure> ManyVectors(const Servers& servers) {
  constexpr int64_t kLength = 1024;
  constexpr int64_t kVectors = 4096;
  const Client& client = servers.daemon.client;
  const HostArray host = RandomArray(DType::kF32, kVectors * kLength);
  BLASD_ASSIGN_OR_RETURN(const Buffer original, client.Upload(DType::kF32, host.bytes()));
  BLASD_ASSIGN_OR_RETURN(const Buffer x, client.Zeros(DType::kF32, host.length()));
  const Piece rows = {.buffer = x.id(), .n = kLength, .stride = kLength, .count = kVectors};
  Graph restore;
  restore.Copy(original.All(), x.All());
  Graph graph;
  graph.Scal(rows, kAlpha);
  graph.Output("norms", graph.Nrm2(rows));
  graph.Output("iamax", graph.Iamax(rows));
  Outcome outcome;
  const auto run = [&](JobStream& stream) { return stream.Run(graph.spec(), kReportMode); };
  Figure figure{.target = Target::AtLeast(200)};
  BLASD_ASSIGN_OR_RETURN(figure.value,
                         TimeOnStream(client, servers.settings.runs, restore, run, outcome));

  BLASD_ASSIGN_OR_RETURN(const HostArray scaled, Download(x));
  BLASD_RETURN_IF_ERROR(ExpectScaled(host, host.length(), kAlpha, scaled));
  BLASD_ASSIGN_OR_RETURN(const auto outputs, OutputsOf(outcome, 2));
  BLASD_RETURN_IF_ERROR(ExpectReductions({Op::kNrm2, Op::kIamax}, scaled, rows, outputs));

  if (!servers.settings.gpu || !servers.settings.Wants("vendor")) return figure;
  BLASD_ASSIGN_OR_RETURN(const auto bare_device, OpenBareGpu(servers.settings.runs));
  BLASD_RETURN_IF_ERROR(bare_device->Load(host.bytes()));
  const VendorJob job = {DType::kF32, kLength, kVectors,
                         kAlpha,      true,    outputs[0].Get(kVectors - 1).real()};
  if (const std::optional<Peer> peer = bare_device->TimeVendor(job)) figure.peers.push_back(*peer);
  return figure;
}

enum class Storage : uint8_t { kOneBuffer, kABufferEach };

absl::StatusOr<Figure> ManyTensors(Storage storage, const TorchPeer& torch,
                                   const Servers& servers) {
  const Client& client = servers.daemon.client;
  Batch flat;
  int64_t elements = 0;
  for (int64_t i = 0; i < kTensors / servers.settings.shrink; ++i) {
    flat.push_back({.offset = elements, .n = 64 * (1 + i * 37 % 143)});  // As in torch_peer.py.
    elements += flat.back().n;
  }
  const HostArray host = RandomArray(DType::kF32, elements);
  BLASD_ASSIGN_OR_RETURN(const Buffer original, client.Upload(DType::kF32, host.bytes()));
  BLASD_ASSIGN_OR_RETURN(const Buffer x, client.Zeros(DType::kF32, elements));
  const auto within = [&](const Buffer& buffer) {
    Batch pieces = flat;
    for (Piece& piece : pieces) piece.buffer = buffer.id();
    return pieces;
  };
  Batch tensors = within(x);
  std::vector<Buffer> buffers;
  if (storage == Storage::kABufferEach) {
    for (Piece& tensor : tensors) {
      BLASD_ASSIGN_OR_RETURN(Buffer buffer, client.Zeros(DType::kF32, tensor.n));
      tensor = buffers.emplace_back(std::move(buffer)).All();
    }
  }

  Graph restore;
  restore.Copy(within(original), tensors);
  Graph graph;
  BLASD_ASSIGN_OR_RETURN(const Clipped clipped, Clip(graph, tensors, 1));
  graph.Output("norm", clipped.global_norm);
  BLASD_ASSIGN_OR_RETURN(const PreparedGraph prepared, client.Prepare(graph.spec(), kReportMode));
  Outcome outcome;
  const auto run = [&](JobStream& stream) { return stream.Run(prepared); };
  Figure figure{.peers = torch.Times(kClipInTorch)};
  BLASD_ASSIGN_OR_RETURN(figure.value,
                         TimeOnStream(client, servers.settings.runs, restore, run, outcome));
  if (storage == Storage::kOneBuffer && servers.settings.gpu) figure.target = Target::AtLeast(50);

  if (storage == Storage::kABufferEach) {
    Graph gather;
    gather.Copy(tensors, within(x));
    BLASD_RETURN_IF_ERROR(client.Run(gather.spec()).status);
  }
  BLASD_ASSIGN_OR_RETURN(const HostArray got, Download(x));
  BLASD_ASSIGN_OR_RETURN(const auto outputs, OutputsOf(outcome, 1));
  BLASD_RETURN_IF_ERROR(ExpectClipped(host, elements, got, outputs[0]));
  return figure;
}

struct ServiceRow {
  RowName name;
  std::function<absl::StatusOr<Figure>(const Servers&)> measure;
};

std::vector<ServiceRow> WantedServiceRows(const Report& report, const TorchPeer& torch) {
  std::vector<ServiceRow> rows = {
      {{"S1", "round trip of a small job (baseline + 30 us)"},
       std::bind_front(RoundTrip, SmallJobs::kRead)},
      {{"S1", "the same, writing a named buffer"},
       std::bind_front(RoundTrip, SmallJobs::kWriteNamed)},
      {{"S2", "small jobs from four pipelined clients"},
       std::bind_front(PipelinedRate, SmallJobs::kRead)},
      {{"S2", "the same, while a fifth writes a named buffer"},
       std::bind_front(PipelinedRate, SmallJobs::kReadBesideWrites)},
      {{"S2", "the same, writing named buffers"},
       std::bind_front(PipelinedRate, SmallJobs::kWriteNamed)},
      {{"S2", "the same, writing buffers with no names"},
       std::bind_front(PipelinedRate, SmallJobs::kWrite)},
      {{"S3", "upload"}, std::bind_front(Transfer, Direction::kUp)},
      {{"S3", "download"}, std::bind_front(Transfer, Direction::kDown)},
      {{"S4", "scal + nrm2 + iamax, 4096 vectors of 1024"}, ManyVectors},
      {{"S5", "clip 10,000 tensors in one buffer, prepared"},
       std::bind_front(ManyTensors, Storage::kOneBuffer, std::cref(torch))},
      {{"S5", "clip 10,000 tensors in a buffer each, prepared"},
       std::bind_front(ManyTensors, Storage::kABufferEach, std::cref(torch))},
      {{"S6", "99th percentile of S1 beside K3, over K3's time"}, TailBesideLargeJobs}};
  std::erase_if(rows, [&](const ServiceRow& row) { return !report.Wants(row.name); });
  return rows;
}

}  // namespace

void RequestServicePeers(const Report& report, TorchPeer& torch) {
  for (const ServiceRow& row : WantedServiceRows(report, torch)) {
    if (row.name.id == "S5") torch.Request(kClipInTorch);
  }
}

void RunServiceRows(const Settings& settings, const TorchPeer& torch, Report& report) {
  const std::vector<ServiceRow> rows = WantedServiceRows(report, torch);
  if (rows.empty()) return;
  const absl::StatusOr<RemoteDaemon> daemon = RemoteDaemon::Start(settings);
  const absl::StatusOr<Baseline> baseline = Baseline::Start(settings);
  for (const ServiceRow& row : rows) {
    report.Add(row.name, [&]() -> absl::StatusOr<Figure> {
      BLASD_RETURN_IF_ERROR(daemon.status());
      BLASD_RETURN_IF_ERROR(baseline.status());
      return row.measure({settings, *daemon, *baseline});
    });
  }
}

}  // namespace blasd::bench
