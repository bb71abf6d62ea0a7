#include "tests/service/daemon_fixture.h"

#include <cstdlib>
#include <utility>

#include "absl/time/clock.h"

namespace blasd {

void SandboxTest::SetUp() {
  std::string pattern = std::filesystem::temp_directory_path() / "blasd-test-XXXXXX";
  ASSERT_NE(mkdtemp(pattern.data()), nullptr);
  folder_ = pattern;
  SetVariable("XDG_RUNTIME_DIR", folder_);
  for (const char* name :
       {"BLASD_SERVER", "ROCBLAS_LAYER", "ROCBLAS_CHECK_NUMERICS", "ROCBLAS_LOG_PATH",
        "ROCBLAS_LOG_TRACE_PATH", "ROCBLAS_LOG_BENCH_PATH", "ROCBLAS_LOG_PROFILE_PATH"}) {
    SetVariable(name, "");
  }
}

void SandboxTest::TearDown() {
  Stop();
  for (const auto& [name, value] : saved_variables_) {
    if (value) {
      setenv(name.c_str(), value->c_str(), /*replace=*/1);
    } else {
      unsetenv(name.c_str());
    }
  }
  std::filesystem::remove_all(folder_);
}

void SandboxTest::SetVariable(const std::string& name, const std::string& value) {
  const char* old = std::getenv(name.c_str());
  saved_variables_.emplace(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
  setenv(name.c_str(), value.c_str(), /*replace=*/1);
}

server::DaemonOptions SandboxTest::Options() const {
  return {.listen = {address()}, .memory_limit = kMemoryLimit};
}

absl::Status SandboxTest::Start(const server::DaemonOptions& options) {
  BLASD_ASSIGN_OR_RETURN(auto backend, engine::GatedBackend::Open());
  engine::GatedBackend* const gate = backend.get();
  BLASD_ASSIGN_OR_RETURN(daemon_,
                         server::Daemon::Start(options, [&] { return std::move(backend); }));
  gate_ = gate;
  return absl::OkStatus();
}

void SandboxTest::StartAndConnect(const server::DaemonOptions& options) {
  ASSERT_OK(Start(options));
  client_ = Must(Client::Connect(options.listen.front()));
}

void SandboxTest::Stop() {
  if (daemon_ != nullptr) gate_->Release();
  client_.reset();
  daemon_.reset();
}

void DaemonTest::SetUp() {
  SandboxTest::SetUp();
  StartAndConnect(Options());
}

GraphSpec ScaleAndMeasure(const Vectors& x, double alpha) {
  Graph graph;
  graph.Scal(x, Constant{.value = alpha, .name = "alpha"});
  graph.Output("norms", graph.Nrm2(x));
  return graph.spec();
}

void WaitUntil(const std::function<bool()>& condition) {
  const absl::Time give_up = absl::Now() + absl::Minutes(2);
  while (!condition()) {
    ASSERT_LT(absl::Now(), give_up) << "the condition never came to hold";
    absl::SleepFor(absl::Milliseconds(2));
  }
}

}  // namespace blasd
