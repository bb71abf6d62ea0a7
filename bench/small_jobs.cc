#include "bench/small_jobs.h"

#include <atomic>
#include <deque>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "bench/harness.h"
#include "bench/host_data.h"
#include "bench/timing.h"
#include "bench/verify.h"

namespace blasd::bench {
namespace {

constexpr int64_t kSmallLength = 1024;
constexpr double kRoundTripAllowance = 30e-6;
constexpr int kClients = 4;
constexpr int kInFlight = 64;
// blasd and the baseline take turns, so that a change in the machine's load falls on both.
constexpr int kTurns = 7;
constexpr double kTurnSeconds = 0.15;

// A client of its own, which sends one job again and again and checks every answer.
class RepeatedJob final : public Exchange {
 public:
  // nrm2 + iamax of one vector. With `negates` a scal comes first, which leaves both as they were.
  static absl::StatusOr<std::unique_ptr<RepeatedJob>> Open(const RemoteDaemon& daemon,
                                                           int64_t length, bool negates) {
    const HostArray host = RandomArray(DType::kF32, length);
    BLASD_ASSIGN_OR_RETURN(const Client client, Client::Connect(daemon.address));
    BLASD_ASSIGN_OR_RETURN(Buffer x, client.Upload(DType::kF32, host.bytes()));
    auto job = std::make_unique<RepeatedJob>(client, std::move(x), negates);
    job->first_ = client.Run(job->graph_.spec(), kReportMode);
    BLASD_ASSIGN_OR_RETURN(const auto outputs, OutputsOf(job->first_, 2));
    BLASD_RETURN_IF_ERROR(
        ExpectReductions({Op::kNrm2, Op::kIamax}, host, {.n = length, .stride = 0}, outputs));
    return job;
  }

  RepeatedJob(const Client& client, Buffer x, bool negates)
      : client_(client), x_(std::move(x)), stream_(client.OpenStream()) {
    if (negates) graph_.Scal(x_.All(), -1.0);
    graph_.Output("norm", graph_.Nrm2(x_.All()));
    graph_.Output("iamax", graph_.Iamax(x_.All()));
  }

  absl::Status Send() override {
    pending_.push_back(stream_.Submit(graph_.spec(), kReportMode));
    return absl::OkStatus();
  }

  absl::Status Receive() override {
    const Outcome outcome = pending_.front().get();
    pending_.pop_front();
    return Check(outcome);
  }

  absl::Status RoundTrip() override {
    return Check(prepared_ ? stream_.Run(*prepared_) : stream_.Run(graph_.spec(), kReportMode));
  }

  // Round trips then send only the graph's id.
  absl::Status Prepare() {
    BLASD_ASSIGN_OR_RETURN(prepared_, client_.Prepare(graph_.spec(), kReportMode));
    return absl::OkStatus();
  }

  absl::Status Keep(const std::string& name) { return x_.Keep(name); }

  // Of the job last received.
  double device_seconds() const { return device_seconds_; }

 private:
  absl::Status Check(const Outcome& outcome) {
    BLASD_RETURN_IF_ERROR(outcome.status);
    device_seconds_ = outcome.stats.device_seconds;
    if (std::ranges::equal(outcome.outputs, first_.outputs, {}, &Output::data, &Output::data)) {
      return absl::OkStatus();
    }
    return absl::DataLossError("the same job gave another answer");
  }

  Client client_;
  Buffer x_;
  Graph graph_;
  std::optional<PreparedGraph> prepared_;
  JobStream stream_;
  std::deque<std::future<Outcome>> pending_;
  Outcome first_;
  double device_seconds_ = 0;
};

absl::StatusOr<std::unique_ptr<Exchange>> OpenSmallJob(const RemoteDaemon& daemon, SmallJobs kind,
                                                       int number = 0) {
  const bool writes = kind == SmallJobs::kWrite || kind == SmallJobs::kWriteNamed;
  BLASD_ASSIGN_OR_RETURN(auto job, RepeatedJob::Open(daemon, kSmallLength, /*negates=*/writes));
  if (kind == SmallJobs::kWriteNamed)
    BLASD_RETURN_IF_ERROR(job->Keep(absl::StrCat("small ", number)));
  return job;
}

// Adds to `times` those of the round trips that fit in `seconds`.
absl::Status TimeRoundTrips(Exchange& exchange, double seconds, std::vector<double>& times) {
  for (const Timer timer; timer.seconds() < seconds;) {
    BLASD_ASSIGN_OR_RETURN(times.emplace_back(), Time([&] { return exchange.RoundTrip(); }));
  }
  return absl::OkStatus();
}

// Keeps `depth` messages in flight while `go_on`, and gives how many were answered.
absl::StatusOr<int64_t> Pipeline(Exchange& exchange, int depth, absl::FunctionRef<bool()> go_on) {
  int64_t count = depth - 1;
  for (int i = 1; i < depth; ++i) BLASD_RETURN_IF_ERROR(exchange.Send());
  for (; go_on(); ++count) {
    BLASD_RETURN_IF_ERROR(exchange.Send());
    BLASD_RETURN_IF_ERROR(exchange.Receive());
  }
  for (int i = 1; i < depth; ++i) BLASD_RETURN_IF_ERROR(exchange.Receive());
  return count;
}

// Calls `measure` while another thread keeps `depth` of the messages of `load` in flight.
absl::Status Beside(Exchange& load, int depth, absl::FunctionRef<absl::Status()> measure) {
  std::atomic<bool> measuring = true;
  auto answered = std::async(
      std::launch::async, [&] { return Pipeline(load, depth, [&] { return measuring.load(); }); });
  absl::Status status = measure();
  measuring = false;
  status.Update(answered.get().status());
  return status;
}

// Answers a second, over all the exchanges at once.
absl::StatusOr<double> Rate(const std::vector<std::unique_ptr<Exchange>>& exchanges) {
  std::vector<absl::StatusOr<int64_t>> counts(exchanges.size());
  const double seconds = TimeTogether(static_cast<int>(exchanges.size()), [&](int i) {
    const Timer timer;
    counts[i] = Pipeline(*exchanges[i], kInFlight, [&] { return timer.seconds() < kTurnSeconds; });
  });
  double total = 0;
  for (const absl::StatusOr<int64_t>& count : counts) {
    BLASD_RETURN_IF_ERROR(count.status());
    total += static_cast<double>(*count);
  }
  return total / seconds;
}

}  // namespace

absl::StatusOr<Figure> RoundTrip(SmallJobs kind, const Servers& servers) {
  BLASD_ASSIGN_OR_RETURN(const auto job, OpenSmallJob(servers.daemon, kind));
  const std::unique_ptr<Exchange> empty = servers.baseline.OpenExchange();
  std::vector<double> times;
  std::vector<double> empty_times;
  for (int turn = 0; turn < kTurns; ++turn) {
    BLASD_RETURN_IF_ERROR(TimeRoundTrips(*job, kTurnSeconds / 2, times));
    BLASD_RETURN_IF_ERROR(TimeRoundTrips(*empty, kTurnSeconds / 2, empty_times));
  }
  const double baseline = Quantile(empty_times, 0.5);
  return Figure{.value = Quantile(times, 0.5),
                .floor = baseline,
                .target = Target::AtMost(1 + kRoundTripAllowance / baseline)};
}

absl::StatusOr<double> TimePreparedRoundTrip(const RemoteDaemon& daemon) {
  BLASD_ASSIGN_OR_RETURN(const auto job,
                         RepeatedJob::Open(daemon, kSmallLength, /*negates=*/false));
  BLASD_RETURN_IF_ERROR(job->Prepare());
  std::vector<double> times;
  BLASD_RETURN_IF_ERROR(TimeRoundTrips(*job, kTurnSeconds, times));
  return Quantile(times, 0.5);
}

absl::StatusOr<Figure> PipelinedRate(SmallJobs kind, const Servers& servers) {
  std::vector<std::unique_ptr<Exchange>> jobs;
  std::vector<std::unique_ptr<Exchange>> empties;
  for (int i = 0; i < kClients; ++i) {
    BLASD_ASSIGN_OR_RETURN(jobs.emplace_back(), OpenSmallJob(servers.daemon, kind, i));
    empties.push_back(servers.baseline.OpenExchange());
  }
  std::unique_ptr<Exchange> writer;
  if (kind == SmallJobs::kReadBesideWrites) {
    BLASD_ASSIGN_OR_RETURN(writer, OpenSmallJob(servers.daemon, SmallJobs::kWriteNamed));
  }
  std::vector<double> rates;
  std::vector<double> empty_rates;
  for (int turn = 0; turn < kTurns; ++turn) {
    const auto measure = [&]() -> absl::Status {
      BLASD_ASSIGN_OR_RETURN(rates.emplace_back(), Rate(jobs));
      return absl::OkStatus();
    };
    BLASD_RETURN_IF_ERROR(writer != nullptr ? Beside(*writer, 1, measure) : measure());
    BLASD_ASSIGN_OR_RETURN(empty_rates.emplace_back(), Rate(empties));
  }
  return Figure{
      .value = Quantile(rates, 0.5),
      .unit = kThousandsASecond,
      .floor = Quantile(empty_rates, 0.5),
      .target = kind == SmallJobs::kWrite ? std::nullopt : std::optional(Target::AtLeast(0.6))};
}

absl::StatusOr<Figure> TailBesideLargeJobs(const Servers& servers) {
  BLASD_ASSIGN_OR_RETURN(const auto small, OpenSmallJob(servers.daemon, SmallJobs::kRead));
  const int64_t length = servers.settings.operand_bytes() / SizeOf(DType::kF32);
  BLASD_ASSIGN_OR_RETURN(const auto large,
                         RepeatedJob::Open(servers.daemon, length, /*negates=*/true));
  BLASD_ASSIGN_OR_RETURN(const double alone,
                         Median(servers.settings.runs, [&]() -> absl::StatusOr<double> {
                           BLASD_RETURN_IF_ERROR(large->RoundTrip());
                           return large->device_seconds();
                         }));

  std::vector<double> times;
  // With the next job already queued, the device never rests.
  BLASD_RETURN_IF_ERROR(
      Beside(*large, 3, [&] { return TimeRoundTrips(*small, kTurns * kTurnSeconds, times); }));
  return Figure{.value = Quantile(times, 0.99), .floor = alone, .target = Target::AtMost(2)};
}

}  // namespace blasd::bench
