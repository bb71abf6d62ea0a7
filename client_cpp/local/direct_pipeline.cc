#include "client_cpp/local/direct_pipeline.h"

#include <deque>
#include <functional>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "blasd/error.h"

namespace blasd::local {
namespace {

// Submit waits while this many jobs are unanswered. A loop that outruns the device would otherwise
// fill the engine's queue, and be refused.
constexpr size_t kMaxUnanswered = 4096;

// Jobs are answered in order, by one thread at a time: a caller of Run whose job is alone, and
// otherwise `answerer_`.
class DirectPipeline final : public JobPipeline {
 public:
  DirectPipeline(std::shared_ptr<const Transport> transport, const StreamOptions& options)
      : transport_(std::move(transport)), options_(options) {}

  ~DirectPipeline() override {
    {
      const absl::MutexLock lock(&mutex_);
      closing_ = true;
    }
    if (answerer_.joinable()) answerer_.join();
  }

  std::future<Outcome> Submit(const JobRequest& job) override {
    const absl::MutexLock lock(&mutex_, absl::Condition(this, &DirectPipeline::HasRoom));
    if (!answerer_.joinable()) answerer_ = std::thread(&DirectPipeline::KeepAnswering, this);
    pending_.push_back({.finish = options_.stop_on_failure ? Postpone(job) : Start(job)});
    return pending_.back().promise.get_future();
  }

  Outcome Run(const JobRequest& job) override {
    if (!AnswerAlone()) return Submit(job).get();
    Outcome outcome = RunUnlessStopped(job);
    const absl::MutexLock lock(&mutex_);
    answering_ = false;
    return outcome;
  }

 private:
  // Blocks until its job is done.
  using Finish = std::function<Outcome()>;

  struct Pending {
    Finish finish;
    std::promise<Outcome> promise;
  };

  // Has the engine accept the job now.
  Finish Start(const JobRequest& job) const {
    return [this, id = transport_->SubmitJob(job)]() -> Outcome {
      if (!id.ok()) return {.status = id.status()};
      absl::StatusOr<Outcome> outcome = transport_->WaitJob(*id, absl::InfiniteDuration());
      transport_->ReleaseJob(*id);
      if (!outcome.ok()) return {.status = outcome.status()};
      return *std::move(outcome);
    };
  }

  // Keeps a copy of the job, to run once those before it have succeeded.
  Finish Postpone(const JobRequest& job) {
    if (const auto* whole = std::get_if<GraphJob>(&job)) {
      return [this, graph = whole->graph, options = whole->options] {
        return RunUnlessStopped(GraphJob{graph, options});
      };
    }
    const auto& run = std::get<PreparedJob>(job);
    return [this, graph_id = run.graph_id, bindings = run.bindings, id = run.request_id] {
      return RunUnlessStopped(PreparedJob{graph_id, bindings, id});
    };
  }

  Outcome RunUnlessStopped(const JobRequest& job) {
    if (stopped_) return {.status = Skipped()};
    Outcome outcome = transport_->RunJob(job);
    stopped_ = options_.stop_on_failure && !outcome.status.ok();
    return outcome;
  }

  // Makes this the answering thread, if no job is unanswered.
  bool AnswerAlone() {
    const absl::MutexLock lock(&mutex_);
    return pending_.empty() && !std::exchange(answering_, true);
  }

  void KeepAnswering() {
    while (true) {
      Finish finish;
      {
        const absl::MutexLock lock(&mutex_, absl::Condition(this, &DirectPipeline::NeedsAnswerer));
        if (pending_.empty()) return;
        answering_ = true;
        finish = std::move(pending_.front().finish);
      }
      Outcome outcome = finish();
      // Under the lock, so that a later Run cannot return before this future is ready.
      const absl::MutexLock lock(&mutex_);
      pending_.front().promise.set_value(std::move(outcome));
      pending_.pop_front();
      answering_ = false;
    }
  }

  bool HasRoom() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return pending_.size() < kMaxUnanswered;
  }
  bool NeedsAnswerer() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !answering_ && (closing_ || !pending_.empty());
  }

  const std::shared_ptr<const Transport> transport_;
  const StreamOptions options_;
  bool stopped_ = false;  // Only the answering thread uses it.

  absl::Mutex mutex_;
  std::deque<Pending> pending_ ABSL_GUARDED_BY(mutex_);
  bool answering_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread answerer_;  // Started under the lock.
};

}  // namespace

std::unique_ptr<JobPipeline> NewDirectPipeline(std::shared_ptr<const Transport> transport,
                                               const StreamOptions& options) {
  return std::make_unique<DirectPipeline>(std::move(transport), options);
}

}  // namespace blasd::local
