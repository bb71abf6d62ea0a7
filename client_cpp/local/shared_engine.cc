#include "client_cpp/local/shared_engine.h"

#include <utility>

#include "blasd/error.h"
#include "client_cpp/local/direct_calls.h"
#include "client_cpp/local/float_mode.h"
#include "engine/known_answers.h"

namespace blasd::local {

absl::StatusOr<std::shared_ptr<SharedEngine>> SharedEngine::Open(engine::BackendChoice choice,
                                                                 SharedEngineOptions options) {
  const DefaultFloatMode mode;
  BLASD_ASSIGN_OR_RETURN(auto backend, engine::OpenBackend({.choice = choice}));
  // The check looks for a missing code object or a faulty driver, and the CPU has neither.
  if (backend->info().backend == "gpu") {
    BLASD_RETURN_IF_ERROR(engine::KnownAnswers(*backend).Check());
  }
  return std::make_shared<SharedEngine>(std::move(backend), std::move(options));
}

SharedEngine::SharedEngine(std::unique_ptr<engine::Backend> backend, SharedEngineOptions options)
    : backend_(std::move(backend)),
      observer_(std::move(options.observer)),
      request_id_lifetime_(options.request_id_lifetime),
      engine_(*backend_,
              {.memory_limit = options.memory_limit.value_or(engine::DefaultMemoryLimit(*backend_)),
               .default_check = options.default_check,
               .observer = observer_.get(),
               .empty_slabs = engine::EmptySlabs::kRelease}),
      account_(engine_.OpenAccount({.views = true}, "this process")) {}

void SharedEngine::ForgetOldRequestIds() {
  const absl::MutexLock lock(&mutex_);
  const Clock::time_point now = Clock::now();
  account_.requests().Age(absl::FromChrono(now - std::exchange(last_aged_, now)),
                          request_id_lifetime_);
}

Client NewClient(std::shared_ptr<SharedEngine> shared) {
  return Client(std::make_shared<DirectCalls>(std::move(shared)));
}

}  // namespace blasd::local
