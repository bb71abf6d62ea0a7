#include <algorithm>
#include <cmath>
#include <complex>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "blasd/address.h"
#include "blasd/error.h"
#include "blasd/explanation.h"
#include "blasd/outcome.h"
#include "blasd/text.h"
#include "gmock/gmock.h"
#include "tests/engine/status_matchers.h"

namespace blasd {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

template <typename T>
Outcome Holding(const std::vector<T>& numbers) {
  const auto* bytes = reinterpret_cast<const char*>(numbers.data());
  return {.outputs = {{.name = "x",
                       .type = kDTypeOf<T>,
                       .count = std::ssize(numbers),
                       .data = {bytes, numbers.size() * sizeof(T)}}}};
}

TEST(Outcome, WidensEveryTypeExactly) {
  EXPECT_THAT(Must(Holding<float>({0.1F, -2}).Reals("x")), ElementsAre(double{0.1F}, -2));
  EXPECT_THAT(Must(Holding<Bf16>({{0xC0A0}}).Reals("x")), ElementsAre(-5));
  EXPECT_THAT(Must(Holding<F16>({{0x7BFF}, {0x8001}, {0xFC00}, {0x7E00}}).Reals("x")),
              ElementsAre(65504, -0x1p-24, -HUGE_VAL, IsNan()));
  EXPECT_THAT(Must(Holding<int32_t>({-1, 7}).Integers("x")), ElementsAre(-1, 7));
  EXPECT_THAT(Must(Holding<std::complex<float>>({{1, -2}}).Complexes("x")),
              ElementsAre(std::complex(1.0, -2.0)));
}

TEST(Outcome, RefusesTheWrongNameOrKindAndPassesAFailureOn) {
  EXPECT_TRUE(Is(Holding<float>({1}).Reals("y").status(), Error::kInvalidValue, "\"y\""));
  EXPECT_TRUE(Is(Holding<int64_t>({1}).Reals("x").status(), Error::kInvalidValue, "i64"));
  const Outcome failed{.status = absl::CancelledError("no")};
  EXPECT_EQ(failed.Reals("x").status(), failed.status);
}

TEST(Outcome, DescribesFindings) {
  EXPECT_EQ(Describe({.operand = "x",
                      .side = Side::kAfter,
                      .nan = 2,
                      .zero = 5,
                      .first_nonfinite = ElementIndex{3, 7}}),
            "nodes[0].x after: 2 NaN, 0 Inf, 5 zero, 0 subnormal; first at item 3, position 7");
  EXPECT_EQ(Describe({.operand = "a\nb", .side = Side::kOutput}),
            "output \"a\\x0ab\": 0 NaN, 0 Inf, 0 zero, 0 subnormal");
}

Explanation TwoPasses() {
  return {.passes = {{.steps = {"nrm2 #0", "keep \"a\""}, .items = 1, .reads = 2048, .launches = 2},
                     {.steps = {"scal #1"},
                      .after = {0},
                      .items = 3,
                      .reads = 12,
                      .writes = 12,
                      .conditional = true,
                      .launches = 1}},
          .dropped = {2, 3},
          .reads = 2060,
          .writes = 12,
          .scratch = 3 << 19};
}

TEST(Explanation, AsText) {
  EXPECT_EQ(ToText(TwoPasses()),
            "pass 0: nrm2 #0, keep \"a\"\n"
            "  1 item, reads 2.0 KiB, 2 launches\n"
            "pass 1 (after 0): scal #1\n"
            "  3 items, reads 12 B, writes 12 B, 1 launch, skipped if alpha changes nothing\n"
            "dropped, as unused or repeated: #2, #3\n"
            "total: reads 2.0 KiB, writes 12 B, scratch 1.5 MiB\n");
}

TEST(Explanation, AsGraphvizHasEdgesAndEscapesNames) {
  const std::string dot = ToGraphviz(TwoPasses());
  EXPECT_THAT(dot, HasSubstr("pass0 -> pass1;"));
  EXPECT_THAT(dot, HasSubstr(R"(keep \"a\")"));
}

// Programs and stored partials hold these numbers, so a new row takes the next and none moves.
TEST(Tables, KeepTheWireNumbersThatHaveBeenGivenOut) {
  int wire = 0;
  for (const std::string_view name : {"scal",
                                      "axpy",
                                      "copy",
                                      "nrm2",
                                      "asum",
                                      "iamax",
                                      "iamin",
                                      "amax",
                                      "amin",
                                      "count_nan",
                                      "count_inf",
                                      "count_zero",
                                      "count_subnormal",
                                      "first_nonfinite",
                                      "dot",
                                      "dotc",
                                      "load",
                                      "add",
                                      "subtract",
                                      "multiply",
                                      "divide",
                                      "min",
                                      "max",
                                      "sqrt",
                                      "abs",
                                      "less",
                                      "less_equal",
                                      "greater",
                                      "greater_equal",
                                      "equal",
                                      "not_equal",
                                      "is_finite",
                                      "where",
                                      "sum",
                                      "max_value",
                                      "min_value",
                                      "argmax_value",
                                      "argmin_value",
                                      "argmax_magnitude",
                                      "argmin_magnitude",
                                      "merge",
                                      "divide_or",
                                      "swap",
                                      "rot",
                                      "rotm"}) {
    const auto row = std::ranges::find(kOps, name, &OpInfo::name);
    ASSERT_NE(row, kOps.end()) << name;
    EXPECT_EQ(row->wire, ++wire) << name;
  }
  wire = 0;
  for (const std::string_view name :
       {"f16", "bf16", "f32", "f64", "c64", "c128", "i32", "i64", "partial"}) {
    const auto* row = std::ranges::find(kTypes, name, &TypeInfo::name);
    ASSERT_NE(row, std::end(kTypes)) << name;
    EXPECT_EQ(row->wire, ++wire) << name;
  }
}

TEST(Tables, GiveEachRowANameOfItsOwn) {
  std::set<std::string> names;
  for (const OpInfo& row : kOps) EXPECT_TRUE(names.insert(row.name).second) << row.name;
  for (const TypeInfo& row : kTypes) EXPECT_TRUE(names.insert(row.name).second) << row.name;
}

TEST(Tables, HaveColumnsThatAgreeWithEachOperationsKind) {
  for (const OpInfo& row : kOps) {
    EXPECT_EQ(row.accumulator != Accumulator::kNone, IsReduction(row.op)) << row.name;
    EXPECT_EQ(row.yields == Yields::kNothing, IsWrite(row.op)) << row.name;
    EXPECT_EQ(row.batches == 0, IsArithmetic(row.op)) << row.name;
  }
}

TEST(Errors, HaveTheirDocumentedNamesAndGrpcCodes) {
  using enum absl::StatusCode;
  for (const auto& [error, name, code] :
       {std::tuple(Error::kInvalidHandle, "INVALID_HANDLE", kNotFound),
        {Error::kNotImplemented, "NOT_IMPLEMENTED", kUnimplemented},
        {Error::kInvalidPointer, "INVALID_POINTER", kNotFound},
        {Error::kInvalidSize, "INVALID_SIZE", kOutOfRange},
        {Error::kMemoryError, "MEMORY_ERROR", kResourceExhausted},
        {Error::kInternalError, "INTERNAL_ERROR", kInternal},
        {Error::kInvalidValue, "INVALID_VALUE", kInvalidArgument},
        {Error::kCheckNumericsFail, "CHECK_NUMERICS_FAIL", kFailedPrecondition},
        {Error::kOutcomeUnknown, "OUTCOME_UNKNOWN", kUnknown}}) {
    const absl::Status status = Fail(error, "cause ", 1);
    EXPECT_EQ(status.code(), code) << name;
    EXPECT_EQ(status.message(), absl::StrCat(name, ": cause 1"));
    EXPECT_EQ(ErrorOf(status), error);
    EXPECT_EQ(ErrorNamed(name), error);
    EXPECT_EQ(CauseOf(status), "cause 1");
    EXPECT_EQ(FieldOf(status), "");
  }
}

TEST(Errors, GrowTheirFieldPathOnTheWayOut) {
  const absl::Status status =
      Within("nodes[2]", Within("x[0]", FailAt(Error::kInvalidSize, "n", " is ", 9)));
  EXPECT_EQ(status.message(), "INVALID_SIZE: nodes[2].x[0].n is 9");
  EXPECT_EQ(FieldOf(status), "nodes[2].x[0].n");

  const absl::Status whole = Within("nodes[2]", Within("y", Fail(Error::kInvalidValue, "bad")));
  EXPECT_EQ(whole.message(), "INVALID_VALUE: nodes[2].y: bad");
  EXPECT_EQ(FieldOf(whole), "nodes[2].y");
  EXPECT_EQ(Within("x", absl::CancelledError("no")), absl::CancelledError("no"));
}

TEST(Errors, TakeAContextAndKeepTheirCodeFieldAndMarks) {
  const absl::Status status = WithContext("a.npy", FailAt(Error::kInvalidSize, "n", " is 9"));
  EXPECT_EQ(status.message(), "INVALID_SIZE: a.npy: n is 9");
  EXPECT_EQ(ErrorOf(status), Error::kInvalidSize);
  EXPECT_EQ(FieldOf(status), "n");
  EXPECT_EQ(WithContext("a.npy", absl::CancelledError("no")), absl::CancelledError("a.npy: no"));
  EXPECT_OK(WithContext("a.npy", absl::OkStatus()));
  EXPECT_TRUE(IsDeviceFault(Within("x", WithContext("a.npy", DeviceFault("lost")))));
  EXPECT_TRUE(IsStopping(WithContext("a.npy", Stopping())));
}

TEST(Errors, AreNeverToldFromTheirText) {
  EXPECT_EQ(ErrorOf(absl::InvalidArgumentError("INVALID_VALUE: n is 9")), std::nullopt);
  EXPECT_FALSE(IsStopping(absl::UnavailableError(Stopping().message())));
  EXPECT_FALSE(IsDeviceFault(Fail(Error::kInternalError, "lost")));
  EXPECT_EQ(DeviceFault("lost").message(), Fail(Error::kInternalError, "lost").message());
}

TEST(Text, KnowsUtf8) {
  EXPECT_TRUE(IsUtf8("aé€\U0001F600"));
  for (const char* bad : {"\xff", "\x80", "\xc3", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(IsUtf8(bad)) << Printable(bad);
  }
}

TEST(Text, PrintableEscapesOnlyWhatCouldControlATerminal) {
  EXPECT_EQ(Printable("é\x1b[2J\xc2\x9b\xff"), "é\\x1b[2J\\xc2\\x9b\\xff");
}

TEST(Text, ShortenKeepsCharactersWhole) {
  EXPECT_EQ(Shorten("a€", 4), "a€");
  EXPECT_EQ(Shorten("a€", 3), "a...");
}

TEST(Address, IsAUnixPathThatFitsASocket) {
  EXPECT_EQ(Must(SocketPath("unix:a/b:c")), "a/b:c");
  EXPECT_TRUE(Is(SocketPath("host:7471").status(), Error::kInvalidValue, "unix:PATH"));
  EXPECT_TRUE(Is(SocketPath("a/b").status(), Error::kInvalidValue, "unix:PATH"));
  EXPECT_TRUE(Is(SocketPath("unix:").status(), Error::kInvalidValue));
  EXPECT_TRUE(
      Is(SocketPath("unix:" + std::string(108, 'a')).status(), Error::kInvalidValue, "107"));
}

}  // namespace
}  // namespace blasd
