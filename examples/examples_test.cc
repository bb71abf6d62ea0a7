// Runs each example as a user would: in a process of its own, which has to find the daemon.
#include "tests/support/child_process.h"
#include "tests/support/test_daemon.h"

namespace blasd::testing {
namespace {

using Example = ::testing::TestWithParam<std::string>;

TEST_P(Example, GetsItsAnswerFromTheDaemon) {
  const int64_t jobs = TestClient().Info().value().jobs_finished;
  const ChildResult child =
      RunChild(BesideThisProgram("example_" + GetParam()), {{"BLASD_SERVER", TestAddress()}});
  EXPECT_TRUE(child.succeeded) << child.output;
  EXPECT_GT(TestClient().Info().value().jobs_finished, jobs);
}

INSTANTIATE_TEST_SUITE_P(, Example, ::testing::Values(BLASD_EXAMPLES),
                         [](const auto& example) { return example.param; });

}  // namespace
}  // namespace blasd::testing
