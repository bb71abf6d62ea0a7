// The self-test's cases and sweeps, at greater length.
#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "conformance/cases.h"
#include "tests/numerics/fixtures.h"

namespace blasd::conformance {
namespace {

TEST(KnownAnswers, EveryCasePasses) {
  const std::vector<CaseResult> results = RunCases(TestClient());
  EXPECT_GE(results.size(), 47);
  for (const CaseResult& result : results) EXPECT_OK(result.verdict) << result.id;
}

using SweepAndType = std::tuple<Sweep, DType>;
using EverySweep = ::testing::TestWithParam<SweepAndType>;

TEST_P(EverySweep, AgreesWithTheInterpreter) {
  const auto& [sweep, type] = GetParam();
  SweepResult result = RunSweep(TestClient(), sweep, type, TestEffort());
  EXPECT_GT(result.jobs, 0);
  const size_t failed = result.failures.size();
  result.failures.resize(std::min<size_t>(failed, 3));
  EXPECT_EQ(failed, 0) << absl::StrJoin(result.failures, "\n");
}

std::string NameOf(const ::testing::TestParamInfo<SweepAndType>& info) {
  return absl::StrCat(std::get<Sweep>(info.param).name, "_", Name(std::get<DType>(info.param)));
}

std::vector<SweepAndType> SweepsAndTypes() {
  std::vector<SweepAndType> cases;
  for (const Sweep& sweep : Sweeps()) {
    for (const DType type : TypesToSweep(sweep, TestEffort())) cases.emplace_back(sweep, type);
  }
  return cases;
}

INSTANTIATE_TEST_SUITE_P(, EverySweep, ::testing::ValuesIn(SweepsAndTypes()), NameOf);

TEST(Sweeps, FailIfTheyRunNoJob) {
  Sweep empty = Sweeps().front();
  empty.layouts = [](DType, Effort, Random&) { return std::vector<Piece>(); };
  EXPECT_EQ(RunSweep(TestClient(), empty, DType::kF32, TestEffort()).failures.size(), 1);
}

}  // namespace
}  // namespace blasd::conformance
