// One of the soak's clients: `soak_client SEED SECONDS`, with the daemon in $BLASD_SERVER.
//
// It runs jobs of ever-changing shapes and checks each answer. When its time is up it prints how
// many it ran, and has itself killed in the middle of an upload, with buffers and jobs left open.
#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "absl/time/clock.h"
#include "blasd/client.h"

namespace blasd {
namespace {

constexpr int64_t kMaxElements = 1 << 19;

class Visitor {
 public:
  Visitor(Client client, uint64_t seed) : client_(std::move(client)), random_(seed) {}

  template <typename T>
  absl::Status RunJob() {
    const int64_t n = Size(kMaxElements);
    const int64_t count = Size(kMaxElements / n);
    const bool columns = Below(2) == 0;
    // Each item is zero but for one peak, so that its answers are exact.
    std::vector<T> data(n * count);
    std::vector<int64_t> peaks(count);
    for (int64_t item = 0; item < count; ++item) {
      const int64_t position = Below(n);
      data[columns ? position * count + item : item * n + position] = -3;
      peaks[item] = position + 1;
    }
    BLASD_ASSIGN_OR_RETURN(const Buffer buffer, client_.Upload(data));

    const Piece x = columns ? buffer.Columns(count) : buffer.Rows(n);
    Graph graph;
    graph.Scal(x, 2);
    graph.Output("norms", Below(2) == 0 ? graph.Nrm2(x) : graph.Asum(x));
    graph.Output("peaks", graph.Iamax(x));
    const Outcome outcome = Run(graph.spec());
    BLASD_ASSIGN_OR_RETURN(const std::vector<double> norms, outcome.Reals("norms"));
    BLASD_ASSIGN_OR_RETURN(const std::vector<int64_t> found, outcome.Integers("peaks"));
    BLASD_ASSIGN_OR_RETURN(const std::vector<T> scaled, buffer.Download<T>());
    for (T& element : data) element *= 2;
    if (norms == std::vector<double>(count, 6) && found == peaks && scaled == data) {
      return absl::OkStatus();
    }
    return absl::InternalError(absl::StrCat("a wrong answer for ", count, " items of ", n));
  }

  absl::Status DieInAnUpload() {
    BLASD_ASSIGN_OR_RETURN(const Buffer held, client_.Zeros(DType::kF32, Size(kMaxElements)));
    Graph graph;
    graph.Output("norm", graph.Nrm2(held.All()));
    BLASD_ASSIGN_OR_RETURN(const PreparedGraph prepared, client_.Prepare(graph.spec()));
    BLASD_ASSIGN_OR_RETURN(const Job uncollected, prepared.Submit());

    constexpr int64_t kBytes = 8 << 20;
    int64_t left = kBytes / 2 + Below(kBytes / 2);
    const auto source = [&](std::span<std::byte> chunk) {
      if ((left -= std::ssize(chunk)) < 0) std::raise(SIGKILL);
      std::ranges::fill(chunk, std::byte{0});
      return absl::OkStatus();
    };
    return client_.Upload(DType::kF32, kBytes / SizeOf(DType::kF32), source).status();
  }

 private:
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }

  // From 1 to `most`, with each order of magnitude as likely as any other.
  int64_t Size(int64_t most) {
    return static_cast<int64_t>(std::pow(most, std::uniform_real_distribution<>()(random_)));
  }

  Outcome Run(const GraphSpec& graph) {
    const int64_t way = Below(3);
    if (way == 0) return client_.Run(graph);
    if (way == 1) return stream_.Submit(graph).get();
    const absl::StatusOr<PreparedGraph> prepared = client_.Prepare(graph);
    absl::StatusOr<Job> job = prepared.ok() ? prepared->Submit() : prepared.status();
    return job.ok() ? job->Wait() : Outcome{.status = job.status()};
  }

  const Client client_;
  JobStream stream_ = client_.OpenStream();
  std::mt19937_64 random_;
};

absl::Status Visit(uint64_t seed, absl::Duration length) {
  const absl::Time end = absl::Now() + length;
  BLASD_ASSIGN_OR_RETURN(Client client, Client::Connect());
  Visitor visitor(std::move(client), seed);
  int jobs = 0;
  do {
    BLASD_RETURN_IF_ERROR(++jobs % 2 == 0 ? visitor.RunJob<float>() : visitor.RunJob<double>());
  } while (absl::Now() < end);
  std::printf("%d\n", jobs);
  std::fflush(stdout);
  return visitor.DieInAnUpload();
}

}  // namespace
}  // namespace blasd

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const absl::Status status = blasd::Visit(std::atoi(argv[1]), absl::Seconds(std::atof(argv[2])));
  std::fprintf(stderr, "client %s ended with %s\n", argv[1], status.ToString().c_str());
  return 1;
}
