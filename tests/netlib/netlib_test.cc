// Netlib's own level-1 test programs, with the routines that blasd has sent to a daemon.
#include <set>
#include <sstream>
#include <string>

#include "absl/strings/match.h"
#include "tests/support/child_process.h"
#include "tests/support/lying_daemon.h"
#include "tests/support/test_daemon.h"

namespace blasd::testing {
namespace {

using Routines = std::set<std::string>;

struct Program {
  std::string name;
  Routines ours;
};

struct Verdicts {
  Routines passed;
  Routines failed;
};

// The programs exit with 0 whatever they find, so their report has to be read.
Verdicts RunNetlib(const Program& program, const std::string& address) {
  const ChildResult child =
      RunChild(BLASD_NETLIB_FOLDER "/" + program.name,
               {{"BLASD_SERVER", address},
                {"LD_PRELOAD", BLASD_SANITIZER " " + BesideThisProgram("netlib_shim.so")}});
  EXPECT_TRUE(child.succeeded) << child.output;
  Verdicts verdicts;
  std::istringstream lines(child.output);
  std::string routine;
  for (std::string line; std::getline(lines, line);) {
    std::string number;
    if (absl::StrContains(line, "Test of subprogram number")) {
      std::istringstream(line.substr(line.find_first_of("0123456789"))) >> number >> routine;
    }
    if (absl::StrContains(line, "- PASS -")) verdicts.passed.insert(routine);
    if (absl::StrContains(line, "FAIL")) verdicts.failed.insert(routine);
  }
  return verdicts;
}

using Netlib = ::testing::TestWithParam<Program>;

TEST_P(Netlib, Passes) {
  const int64_t jobs = TestClient().Info().value().jobs_finished;
  const Verdicts verdicts = RunNetlib(GetParam(), TestAddress());
  EXPECT_EQ(verdicts.failed, Routines());
  for (const std::string& routine : GetParam().ours) {
    EXPECT_TRUE(verdicts.passed.contains(routine)) << routine;
  }
  EXPECT_GT(TestClient().Info().value().jobs_finished, jobs);
}

// This also proves that each of our routines reaches the daemon, and not the system's BLAS.
TEST_P(Netlib, FailsExactlyOurRoutinesWhenTheDaemonIsWrong) {
  const LyingDaemon liar({.graph = SkipLastElements});
  EXPECT_EQ(RunNetlib(GetParam(), liar.address()).failed, GetParam().ours);
}

INSTANTIATE_TEST_SUITE_P(
    , Netlib,
    ::testing::Values(
        Program{"xblat1s", {"SDOT", "SAXPY", "SCOPY", "SNRM2", "SASUM", "SSCAL", "ISAMAX"}},
        Program{"xblat1d", {"DDOT", "DAXPY", "DCOPY", "DNRM2", "DASUM", "DSCAL", "IDAMAX"}},
        Program{
            "xblat1c",
            {"CDOTC", "CDOTU", "CAXPY", "CCOPY", "SCNRM2", "SCASUM", "CSCAL", "CSSCAL", "ICAMAX"}},
        Program{
            "xblat1z",
            {"ZDOTC", "ZDOTU", "ZAXPY", "ZCOPY", "DZNRM2", "DZASUM", "ZSCAL", "ZDSCAL", "IZAMAX"}}),
    [](const auto& program) { return program.param.name; });

}  // namespace
}  // namespace blasd::testing
