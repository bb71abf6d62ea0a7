// A job that its user repeats under one id runs once.
#include <future>
#include <thread>
#include <vector>

#include "blasd/limits.h"
#include "tests/service/client_fixture.h"

namespace blasd {
namespace {

using ::testing::ElementsAre;
using RequestIdTest = ClientTest;

TEST_F(RequestIdTest, DuplicatesThatRaceFromSeveralClientsShareOneRun) {
  const Buffer sum = Floats({0});
  const Buffer one = Floats({1});
  Graph count;
  count.Axpy(1.0, one.All(), sum.All());
  count.Output("sum", count.Asum(sum.All()));
  {
    std::vector<std::jthread> twins(4);
    for (std::jthread& twin : twins) {
      twin = std::jthread([&] {
        JobStream stream = NewClient().OpenStream();
        std::vector<std::future<Outcome>> counted(300);
        for (int i = 0; i < 300; ++i)
          counted[i] = stream.Submit(count.spec(), {.request_id = std::to_string(i)});
        for (int i = 0; i < 300; ++i)
          ASSERT_THAT(Must(counted[i].get().Reals("sum")), ElementsAre(i + 1));
      });
    }
  }
  EXPECT_THAT(Read(sum), ElementsAre(300));
}

TEST_F(RequestIdTest, ARepeatGetsTheFirstOutcomeAndAnotherJobIsRefused) {
  GraphSpec twice;
  const JobOptions id = {.request_id = "step 7"};
  {
    const Buffer x = Floats({1});
    twice = ScaleAndMeasure(x.All(), 2);
    EXPECT_TRUE(
        Is(client().Run(ScaleAndMeasure(Piece{.n = 1}, 2), id).status, Error::kInvalidPointer));
    ASSERT_OK(client().Run(twice, id).status);
    EXPECT_TRUE(
        Is(client().Run(ScaleAndMeasure(x.All(), 3), id).status, Error::kInvalidValue, "step 7"));
    EXPECT_TRUE(Is(client().Run(twice, {.check = CheckMode::kOff, .request_id = "step 7"}).status,
                   Error::kInvalidValue));
  }
  EXPECT_THAT(Must(Must(client().Submit(twice, id)).Wait().Reals("norms")), ElementsAre(2));
  EXPECT_TRUE(Is(client().Run(twice, {.request_id = std::string(kMaxNameBytes + 1, 'a')}).status,
                 Error::kInvalidSize));
}

TEST_F(RequestIdTest, EachRepeatGetsALargeOutputWhole) {
  const Buffer x = Floats(std::vector<float>(kMaxReplyBytes, 1));
  const PreparedGraph twice = Must(client().Prepare(ScaleAndMeasure(x.Rows(1), 2)));
  const std::vector<double> expected(x.length(), 2);
  EXPECT_TRUE(Must(twice.Run({}, "a").Reals("norms")) == expected);
  EXPECT_TRUE(Must(Must(twice.Submit({}, "a")).Wait().Reals("norms")) == expected);
  EXPECT_TRUE(Must(client().OpenStream().Run(twice, {}, "a").Reals("norms")) == expected);
}

}  // namespace
}  // namespace blasd
