#include "cli/stream/streamer.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "cli/formats/scratch.h"
#include "cli/stream/report.h"
#include "cli/stream/resident.h"
#include "cli/stream/sweep_run.h"

namespace blasd::stream {
namespace {

constexpr int64_t kMaxTileBytes = int64_t{8} << 20;
constexpr int64_t kMinTileBytes = int64_t{4} << 10;
// A job holds up to four tiles of operands and as much again in values. The rest is left for plans,
// and for the tenant's other work.
constexpr int64_t kTilesInFreeMemory = 16;

std::optional<Finding> FirstBad(const std::vector<Finding>& report) {
  const auto bad = std::ranges::find_if(
      report, [](const Finding& finding) { return finding.first_nonfinite.has_value(); });
  return bad == report.end() ? std::nullopt : std::optional(*bad);
}

absl::Status AddOutputs(const Program& program, Result& result) {
  for (const engine::GraphOutput& output : program.graph.outputs) {
    Finding finding{.node = output.node, .operand = output.name, .side = Side::kOutput};
    BLASD_ASSIGN_OR_RETURN(result.outputs.emplace_back(),
                           Numbers::Round(*program.values[output.node], output.type, finding));
    if (program.graph.check != CheckMode::kOff && !IsInteger(output.type)) {
      result.report.push_back(std::move(finding));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Streamer> Streamer::Open(const Client& client) {
  BLASD_ASSIGN_OR_RETURN(const DaemonInfo info, client.Info());
  const uint64_t share = std::clamp((info.memory_limit - info.memory_used) / kTilesInFreeMemory,
                                    kMinTileBytes, kMaxTileBytes);
  // A power of two, so that the last bits of a result seldom depend on what else the daemon holds.
  return Streamer(client, static_cast<int64_t>(std::bit_floor(share)), info.default_check);
}

Streamer::Streamer(Client client, int64_t tile_bytes, CheckMode default_check)
    : client_(std::move(client)), tile_bytes_(tile_bytes), default_check_(default_check) {}

absl::StatusOr<Result> Streamer::Run(const GraphSpec& graph, const Operands& operands,
                                     std::optional<CheckMode> check, const Tick& tick) const {
  const CheckMode mode = check.value_or(default_check_);
  BLASD_ASSIGN_OR_RETURN(engine::ValidJob job, operands.Validate(graph, mode));
  double work = 0;
  double done = 0;
  const auto did = [&](double more) { return tick((done += more) / std::max(work, 1.0)); };
  const Tick wait = [&](double /*fraction*/) { return did(0); };

  BLASD_RETURN_IF_ERROR(ChooseTargets(job, operands, wait));
  const Program program = MakeProgram(std::move(job), operands, tile_bytes_);
  for (const Sweep& sweep : program.sweeps) work += WorkOf(program, sweep);
  for (const std::shared_ptr<Array>& value : program.values) {
    if (value == nullptr) continue;
    BLASD_ASSIGN_OR_RETURN(value->now, formats::Scratch(value->length * SizeOf(value->type)));
  }

  Result result;
  for (uint32_t i = 0; i < program.graph.nodes.size(); ++i) {
    if (program.graph.nodes[i].quick_return) result.quick_returns.push_back(i);
  }
  const auto fails = [&] {
    if (mode == CheckMode::kFail) result.failed_check = FirstBad(result.report);
    return result.failed_check.has_value();
  };
  Report report(program);
  for (const Sweep& sweep : program.sweeps) {
    BLASD_ASSIGN_OR_RETURN(const std::vector<Array*> leaving, PrepareWrites(program, sweep, wait));
    BLASD_RETURN_IF_ERROR(
        RunSweep(client_, program, sweep, mode == CheckMode::kOff ? nullptr : &report, did));
    for (Array* array : leaving) array->now = std::exchange(array->target, nullptr);
    report.EndSweep(sweep);
    result.report = report.Findings();
    if (fails()) return result;
  }
  BLASD_RETURN_IF_ERROR(AddOutputs(program, result));
  if (fails()) result.outputs.clear();
  return result;
}

// An array whose target is resident goes there first, and is then worked on in place.
absl::Status Streamer::ChooseTargets(const engine::ValidJob& job, const Operands& operands,
                                     const Tick& tick) const {
  std::set<Array*> written;
  for (const engine::Node& node : job.graph.nodes) {
    if (!IsWrite(node.op)) continue;
    for (const engine::ValidPiece& grid : job.graph.batches[WrittenBy(node)]) {
      written.insert(operands.view(job.inputs.buffers[grid.buffer]).array.get());
    }
  }
  for (Array* array : written) {
    if (array->target == nullptr) {
      BLASD_ASSIGN_OR_RETURN(array->target, formats::Scratch(array->now->size()));
    } else if (Resident::BufferOf(array->target) != nullptr) {
      BLASD_RETURN_IF_ERROR(MoveToTarget(*array, tick));
    }
  }
  return absl::OkStatus();
}

// Gives the arrays that the sweep itself takes to their targets, by writing every element. Those
// that it writes only in part are copied there now.
absl::StatusOr<std::vector<Array*>> Streamer::PrepareWrites(const Program& program,
                                                            const Sweep& sweep,
                                                            const Tick& tick) const {
  std::map<Array*, int64_t> written;  // Elements, none of them twice.
  for (const int batch : sweep.written) {
    for (const engine::ValidPiece& grid : program.graph.batches[batch]) {
      written[program.views[grid.buffer].array.get()] += grid.n * grid.count;
    }
  }
  std::vector<Array*> leaving;
  for (const auto& [array, elements] : written) {
    if (elements < array->length) BLASD_RETURN_IF_ERROR(MoveToTarget(*array, tick));
    if (array->target != nullptr) leaving.push_back(array);
  }
  return leaving;
}

absl::Status Streamer::MoveToTarget(Array& array, const Tick& tick) const {
  if (array.target == nullptr) return absl::OkStatus();
  BLASD_RETURN_IF_ERROR(Copy(array.now, array.target, tick));
  array.now = std::exchange(array.target, nullptr);
  return absl::OkStatus();
}

absl::Status Streamer::Copy(const formats::StorePtr& from, const formats::StorePtr& to,
                            const Tick& tick) const {
  const Buffer* source = Resident::BufferOf(from);
  const Buffer* target = Resident::BufferOf(to);
  if (source != nullptr && target != nullptr && !IsInteger(source->type())) {
    const GraphSpec copy{.nodes = {{.op = Op::kCopy, .x = {source->All()}, .y = {target->All()}}}};
    return client_.Run(copy, {.check = CheckMode::kOff}).status;
  }
  const int64_t size = from->size();
  const auto reached = [&](int64_t bytes) {
    return tick(static_cast<double>(bytes) / static_cast<double>(size));
  };
  if (source != nullptr && target == nullptr) {
    // One download, so that no job of another client's comes between its parts.
    int64_t done = 0;
    return source->Read(0, source->length(), [&](std::span<const std::byte> chunk) {
      BLASD_RETURN_IF_ERROR(to->Write(done, chunk));
      return reached(done += std::ssize(chunk));
    });
  }
  std::vector<std::byte> chunk;
  for (int64_t done = 0; done < size; done += tile_bytes_) {
    chunk.resize(std::min(tile_bytes_, size - done));
    BLASD_RETURN_IF_ERROR(from->Read(done, chunk));
    BLASD_RETURN_IF_ERROR(to->Write(done, chunk));
    BLASD_RETURN_IF_ERROR(reached(done + std::ssize(chunk)));
  }
  return absl::OkStatus();
}

}  // namespace blasd::stream
