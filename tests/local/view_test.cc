// Buffers that are the caller's memory. numerics_test_views judges the answers on them.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <complex>
#include <cstdint>
#include <future>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "blasd/local.h"
#include "client_cpp/local/shared_engine.h"
#include "gmock/gmock.h"
#include "tests/engine/gated_backend.h"
#include "tests/engine/status_matchers.h"
#include "tests/support/guarded_memory.h"

namespace blasd {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

class ViewTest : public ::testing::Test {
 protected:
  ViewTest() {
    auto backend = std::make_unique<engine::GatedBackend>(
        Must(engine::OpenBackend({.choice = engine::BackendChoice::kCpu})));
    gate_ = backend.get();
    shared_ =
        std::make_shared<local::SharedEngine>(std::move(backend), local::SharedEngineOptions());
    client_ = local::NewClient(shared_);
  }

  Buffer ViewOf(std::vector<float>& memory, size_t first, size_t length) const {
    return Must(client_->View(std::span(memory).subspan(first, length)));
  }
  int64_t QueuedJobs() const { return shared_->engine().load().queued; }

  static GraphSpec Times(const Batch& x, double alpha) {
    Graph graph;
    graph.Scal(x, Constant{.value = alpha, .name = "alpha"});
    return graph.spec();
  }
  static GraphSpec Adding(const Piece& x, const Piece& y) {
    Graph graph;
    graph.Axpy(Constant{.value = 1.0, .name = "alpha"}, x, y);
    return graph.spec();
  }

  engine::GatedBackend* gate_;
  std::shared_ptr<local::SharedEngine> shared_;
  std::optional<Client> client_;
};

TEST_F(ViewTest, AJobWorksOnTheCallersMemoryAndTakesNoneOfThePool) {
  std::array<float, 4> memory = {1, 2, 3, 4};
  Buffer x = Must(client_->View(memory));
  EXPECT_EQ(Must(client_->Info()).memory_used, 0);
  memory[0] = 5;
  ASSERT_OK(client_->Run(Times({x.All()}, 2)).status);
  EXPECT_THAT(memory, ElementsAre(10, 4, 6, 8));
  ASSERT_OK(x.Write(1, std::as_bytes(std::span(memory).first(3))));
  EXPECT_THAT(Must(x.Download<float>()), ElementsAre(10, 10, 4, 6));
}

TEST_F(ViewTest, ViewsOfOneShapeShareAPlanWhateverTheirAddresses) {
  std::vector<float> memory(9, 1);
  EXPECT_FALSE(client_->Run(Times({ViewOf(memory, 0, 4).All()}, 2)).stats.plan_cache_hit);
  EXPECT_TRUE(client_->Run(Times({ViewOf(memory, 5, 4).All()}, 2)).stats.plan_cache_hit);
}

TEST_F(ViewTest, ConstMemoryIsNeverWritten) {
  const std::vector<float> memory = {3, 4};
  Buffer x = Must(client_->View(memory));
  Graph store;
  store.Store("norm", store.Nrm2(x.All()), {.buffer = x.id()});
  for (const absl::Status& status :
       {client_->Run(Times({x.All()}, 2)).status, client_->Run(store.spec()).status,
        x.Write(0, std::as_bytes(std::span(memory).last(1)))}) {
    EXPECT_TRUE(Is(status, Error::kInvalidValue, "views const memory"));
  }
  EXPECT_THAT(memory, ElementsAre(3, 4));
}

TEST_F(ViewTest, BadMemoryIsRefused) {
  alignas(16) std::array<std::byte, 32> memory = {};
  const auto view = [&](DType type, size_t first, size_t size) {
    return client_->View(type, std::span(memory).subspan(first, size)).status();
  };
  EXPECT_TRUE(Is(view(DType::kF32, 2, 4), Error::kInvalidPointer, "multiple of 4"));
  EXPECT_TRUE(Is(view(DType::kC128, 4, 16), Error::kInvalidPointer, "multiple of 8"));
  EXPECT_TRUE(Is(view(DType::kF32, 0, 6), Error::kInvalidSize, "whole number"));
  EXPECT_TRUE(Is(view(DType::kEnd, 0, 4), Error::kNotImplemented, "type"));
  EXPECT_TRUE(Is(client_->View(std::span<float>(static_cast<float*>(nullptr), 1)).status(),
                 Error::kInvalidPointer, "null"));
  const GuardedMemory page(4, GuardedMemory::Edge::kEnd);
  EXPECT_TRUE(Is(client_->View(DType::kF32, std::span(page.bytes().data(), 8)).status(),
                 Error::kInvalidPointer, "cannot read"));
  EXPECT_OK(client_->Run(Times({Must(client_->View(std::span<float>())).All()}, 2)).status);
}

TEST_F(ViewTest, AnAccountThatIsNotAllowedThemGetsNone) {
  std::array<std::byte, 0> none;
  engine::BufferStore& store = shared_->engine().OpenAccount().buffers();
  EXPECT_TRUE(Is(store.CreateView(DType::kF32, none, true).status(), Error::kNotImplemented));
}

// Reads x with every reduction, and then writes y with every write.
GraphSpec EveryOperation(const Piece& x, const Piece& y, DType type) {
  Graph graph;
  std::vector<Value> values = {graph.Nrm2(x),    graph.Asum(x),      graph.Sum(x),
                               graph.Iamax(x),   graph.Iamin(x),     graph.Dot(x, y),
                               graph.Dotc(x, y), graph.Check(x).zero};
  if (!IsComplex(type)) values.push_back(graph.Argmax(x, By::kValue));
  for (size_t i = 0; i < values.size(); ++i) graph.Output(std::to_string(i), values[i]);
  graph.Copy(x, y);
  graph.Axpy(graph.Amax(x), x, y);
  graph.Scal(y, 0.5);
  return graph.spec();
}

// A lone write has a loop of its own.
std::vector<GraphSpec> JobsOn(const Piece& x, const Piece& y, DType type) {
  return {EveryOperation(x, y, type),
          {.nodes = {{.op = Op::kAxpy, .x = {x}, .y = {y}, .operands = {Constant{2.0}}}}},
          {.nodes = {{.op = Op::kScal, .x = {y}, .operands = {Constant{3.0}}}}}};
}

// A store that put back what it had read in the gaps would undo some of the other thread's counts.
TEST_F(ViewTest, AnotherThreadMayWriteInTheGapsOfAJob) {
  constexpr int64_t kLength = 512;
  constexpr uint16_t kOne = 0x3c00;
  std::vector<uint16_t> memory(2 * kLength, kOne);
  const Buffer x = Must(client_->View(DType::kF16, std::as_writable_bytes(std::span(memory))));
  uint16_t count = kOne;
  std::jthread counter([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++count) {
      for (int64_t i = 0; i < kLength; ++i) ++std::atomic_ref(memory[2 * i + 1]);
    }
  });
  const GraphSpec negate = Times({{.buffer = x.id(), .n = kLength, .inc = 2}}, -1);
  for (int run = 0; run < 2000; ++run) ASSERT_OK(client_->Run(negate).status);
  counter = {};
  for (int64_t i = 0; i < kLength; ++i) {
    ASSERT_EQ(memory[2 * i], kOne);
    ASSERT_EQ(memory[2 * i + 1], count);
  }
}

TEST_F(ViewTest, NoJobTouchesTheGuardPagesOrWritesWhatItOnlyReads) {
  std::vector<int64_t> lengths(34);
  std::iota(lengths.begin(), lengths.end(), 1);
  lengths.insert(lengths.end(), {63, 64, 65, 255, 257, 1023, 4097, 33'001});
  // As a number of any type, this is normal and not large.
  constexpr std::byte kFiller{0x3c};
  for (const DType type : kElementTypes) {
    for (const int64_t n : lengths) {
      for (const auto edge : {GuardedMemory::Edge::kStart, GuardedMemory::Edge::kEnd}) {
        const GuardedMemory from(3 * n * SizeOf(type), edge);
        const GuardedMemory to(3 * n * SizeOf(type), edge);
        std::ranges::fill(from.bytes(), kFiller);
        from.Protect(PROT_READ);
        const Buffer x = Must(client_->View(type, std::span<const std::byte>(from.bytes())));
        const Buffer y = Must(client_->View(type, to.bytes()));
        const Buffer own_x = Must(client_->Upload(type, from.bytes()));
        const Buffer own_y = Must(client_->Zeros(type, 3 * n));
        for (const auto cut : {&Buffer::Rows, &Buffer::Columns}) {
          for (const int64_t width : {n, 3 * n}) {
            const auto jobs = JobsOn((x.*cut)(width), (y.*cut)(width), type);
            const auto own_jobs = JobsOn((own_x.*cut)(width), (own_y.*cut)(width), type);
            for (size_t i = 0; i < jobs.size(); ++i) {
              const Outcome outcome = client_->Run(jobs[i]);
              ASSERT_OK(outcome.status);
              ASSERT_TRUE(std::ranges::equal(outcome.outputs, client_->Run(own_jobs[i]).outputs, {},
                                             &Output::data, &Output::data));
            }
          }
        }
        std::vector<std::byte> expected(to.bytes().size());
        ASSERT_OK(own_y.Read(0, expected));
        ASSERT_TRUE(std::ranges::equal(to.bytes(), expected)) << Name(type) << " n=" << n;
      }
    }
  }
}

TEST_F(ViewTest, ComplexNumbersNeedOnlyTheAlignmentOfTheirParts) {
  const auto check = [&]<typename Real>(Real two) {
    alignas(64) std::array<Real, 2 * 300 + 2> memory;
    memory.fill(two);
    const std::span<Real> parts = std::span(memory).subspan(1, memory.size() - 2);
    const Buffer x =
        Must(client_->View(kDTypeOf<std::complex<Real>>, std::as_writable_bytes(parts)));
    Graph graph;
    graph.Scal(x.All(), Constant{std::complex<double>(0, 1)});
    graph.Store("sum", graph.Sum(x.All()), {.buffer = x.id(), .offset = 299});
    ASSERT_OK(client_->Run(graph.spec()).status);
    EXPECT_THAT(std::vector(memory.begin(), memory.begin() + 3), ElementsAre(2, -2, 2));
    EXPECT_THAT(std::vector(memory.end() - 3, memory.end()), ElementsAre(-600, 600, 2));
  };
  check(2.0F);
  check(2.0);
}

TEST_F(ViewTest, AJobWaitsForOneOnAnotherViewJustIfTheyOverlap) {
  std::mt19937 random(1);
  std::vector<float> memory(1 << 12);
  for (int round = 0; round < 300; ++round) {
    std::array<size_t, 2> firsts;
    std::array<size_t, 2> lengths;
    for (size_t& length : lengths) length = 1 + random() % (size_t{1} << random() % 11);
    // The second starts within two elements of touching one end of the first.
    firsts[0] = 1500;
    firsts[1] = (round % 2 == 0 ? 1500 + lengths[0] : 1500 - lengths[1]) + random() % 5 - 2;
    const std::array views = {ViewOf(memory, firsts[0], lengths[0]),
                              ViewOf(memory, firsts[1], lengths[1])};
    const bool overlap = firsts[0] < firsts[1] + lengths[1] && firsts[1] < firsts[0] + lengths[0];
    const size_t earlier = random() % 2;
    gate_->Hold();
    EXPECT_OK(client_->Submit(Times({views[earlier].All()}, 2)).status());
    EXPECT_OK(client_->Submit(Times({views[1 - earlier].All()}, 2)).status());
    EXPECT_EQ(QueuedJobs(), overlap ? 1 : 0) << "round " << round;
    gate_->Release();
  }
}

TEST_F(ViewTest, AViewMadeLaterSeesTheJobsAlreadyAccepted) {
  std::vector<float> memory = {1, 1, 1};
  const Buffer all = ViewOf(memory, 0, 3);
  gate_->Hold();
  for (const double alpha : {2, 3}) EXPECT_OK(client_->Submit(Times({all.All()}, alpha)).status());
  const Buffer last = ViewOf(memory, 2, 1);
  auto read = std::async(std::launch::async, [&] { return last.Download<float>(); });
  EXPECT_EQ(read.wait_for(std::chrono::milliseconds(5)), std::future_status::timeout);
  gate_->Release();
  EXPECT_THAT(Must(read.get()), ElementsAre(6));
}

TEST_F(ViewTest, ThreadsThatEachViewTheSameMemoryLoseNoUpdate) {
  std::vector<float> sums(2000);
  const Buffer ones = Must(client_->Upload(std::vector<float>(sums.size(), 1)));
  {
    std::vector<std::jthread> workers(4);
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        for (int i = 0; i < 200; ++i) {
          const Buffer y = Must(client_->View(sums));
          EXPECT_OK(client_->Submit(Adding(ones.All(), y.All())).status());
        }
      });
    }
  }
  EXPECT_THAT(sums, Each(800));
}

TEST_F(ViewTest, TheDestructorWaitsForItsJobsEvenWhereViewsWereJoined) {
  std::vector<float> memory = {1, 2, 3};
  std::optional<Buffer> x = ViewOf(memory, 0, 2);
  const Buffer y = ViewOf(memory, 1, 2);
  const PreparedGraph graph = Must(client_->Prepare(
      Adding({.buffer = x->id(), .n = 1}, {.buffer = y.id(), .offset = 1, .n = 1})));
  gate_->Hold();
  for (int i = 0; i < 2; ++i) EXPECT_OK(graph.Submit().status());
  auto gone = std::async(std::launch::async, [&] { x.reset(); });
  EXPECT_EQ(gone.wait_for(std::chrono::milliseconds(5)), std::future_status::timeout);
  gate_->Release();
  gone.get();
  EXPECT_THAT(memory, ElementsAre(1, 2, 5));
  EXPECT_TRUE(Is(graph.Run().status, Error::kInvalidPointer));
}

TEST_F(ViewTest, WritingAnElementTwiceThroughTwoViewsIsRefusedByEveryPath) {
  std::vector<float> memory = {1, 2, 3, 4};
  const Buffer a = ViewOf(memory, 0, 2);
  const Buffer b = ViewOf(memory, 1, 2);
  const Buffer apart = ViewOf(memory, 2, 2);
  const GraphSpec twice = Times({a.All(), b.All()}, 2);
  const PreparedGraph prepared = Must(client_->Prepare(Times({a.All(), apart.All()}, 2)));
  for (const absl::Status& status : {client_->Run(twice).status, client_->Prepare(twice).status(),
                                     client_->Explain(twice).status(),
                                     prepared.Run({.buffers = {{apart.id(), b.id()}}}).status}) {
    EXPECT_TRUE(Is(status, Error::kInvalidValue, "written twice"));
  }
  EXPECT_TRUE(Is(client_->Run(Adding(a.All(), b.All())).status, Error::kInvalidValue, "in part"));
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, 4));
  ASSERT_OK(prepared.Run().status);
  EXPECT_THAT(memory, ElementsAre(2, 4, 6, 8));
}

TEST_F(ViewTest, AJoinedViewKeepsItsOwnBoundsAndConstness) {
  std::vector<float> memory = {1, 2, 3};
  const Buffer all = ViewOf(memory, 0, 3);
  const Buffer first = Must(client_->View(std::span<const float>(memory).first(1)));
  const Piece last = {.buffer = all.id(), .offset = 2, .n = 1};
  EXPECT_TRUE(Is(client_->Run(Adding({.buffer = first.id(), .offset = 1, .n = 1}, last)).status,
                 Error::kInvalidSize));
  EXPECT_TRUE(Is(client_->Run(Adding(last, first.All())).status, Error::kInvalidValue, "const"));
  ASSERT_OK(client_->Run(Adding(first.All(), last)).status);
  EXPECT_THAT(memory, ElementsAre(1, 2, 4));
}

TEST_F(ViewTest, OverlappingViewsOfDifferentElementsCanOnlyBeReadTogether) {
  std::vector<std::complex<float>> memory = {{3, 4}, {0, 0}};
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(memory));
  const Buffer whole = Must(client_->View(memory));
  const Buffer parts = Must(client_->View(DType::kF32, bytes));
  const Buffer shifted = Must(client_->View(DType::kC64, bytes.subspan(4, 8)));
  for (const Buffer* other : {&parts, &shifted}) {
    Graph graph;
    graph.Output("norms", graph.Nrm2(Batch{whole.All(), other->All()}));
    EXPECT_THAT(Must(client_->Run(graph.spec()).Reals("norms")),
                ElementsAre(5, other == &parts ? 5 : 4));
    graph.Scal(whole.All(), 2.0);
    EXPECT_TRUE(Is(client_->Run(graph.spec()).status, Error::kInvalidValue, "different elements"));
  }
}

TEST_F(ViewTest, APreparedGraphTakesViewsThatOverlapWhereItsOwnDidNot) {
  const Buffer x = Must(client_->Zeros(DType::kF32, 2));
  const Buffer y = Must(client_->Zeros(DType::kF32, 2));
  Graph graph;
  graph.Scal(x.All(), Constant{.value = 1.0, .name = "alpha"});
  graph.Store("sum", graph.Sum(y.All()), {.buffer = y.id(), .offset = 1});
  const PreparedGraph prepared = Must(client_->Prepare(graph.spec()));
  std::vector<float> memory = {1, 2, 3};
  const Buffer a = ViewOf(memory, 0, 2);
  const Buffer b = ViewOf(memory, 1, 2);
  ASSERT_OK(
      prepared.Run({.scalars = {{10.0, "alpha"}}, .buffers = {{x.id(), a.id()}, {y.id(), b.id()}}})
          .status);
  EXPECT_THAT(memory, ElementsAre(10, 20, 23));
}

TEST_F(ViewTest, RandomJobsOnOverlappingViewsDoWhatTheyWouldOnOneBuffer) {
  std::mt19937 random(2);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  int accepted = 0;
  int refused = 0;
  for (int round = 0; round < 400; ++round) {
    std::vector<float> memory(24);
    std::iota(memory.begin(), memory.end(), 1.0F);
    const Buffer one = Must(client_->Upload(memory));
    constexpr int64_t kLength = 10;
    const std::array firsts = {below(15), below(15), below(15)};
    const std::array views = {ViewOf(memory, firsts[0], kLength),
                              ViewOf(memory, firsts[1], kLength),
                              ViewOf(memory, firsts[2], kLength)};

    std::array<GraphSpec, 2> specs;  // On the views, and on the one buffer.
    for (uint32_t node = 0; node < 3; ++node) {
      const Op op = std::array{Op::kScal, Op::kAxpy, Op::kCopy, Op::kSum}[below(4)];
      for (GraphSpec& spec : specs) {
        spec.nodes.push_back({.op = op});
        if (op == Op::kScal || op == Op::kAxpy) spec.nodes.back().operands = {Constant{2.0}};
        if (op == Op::kSum) spec.outputs.push_back({.name = std::to_string(node), .node = node});
      }
      for (const auto batch : {&NodeSpec::x, &NodeSpec::y}) {
        if (batch == &NodeSpec::y && !IsPaired(op)) continue;
        const int64_t view = below(3);
        Piece piece = {.buffer = views[view].id(), .offset = below(4), .n = 3, .inc = 1 + below(3)};
        specs[0].nodes.back().*batch = {piece};
        piece.buffer = one.id();
        piece.offset += firsts[view];
        specs[1].nodes.back().*batch = {piece};
      }
    }
    const Outcome outcome = client_->Run(specs[0]);
    const Outcome expected = client_->Run(specs[1]);
    ++(expected.status.ok() ? accepted : refused);
    ASSERT_EQ(ErrorOf(outcome.status), ErrorOf(expected.status)) << outcome.status;
    ASSERT_TRUE(
        std::ranges::equal(outcome.outputs, expected.outputs, {}, &Output::data, &Output::data));
    ASSERT_EQ(memory, Must(one.Download<float>())) << "round " << round;
  }
  EXPECT_GT(accepted, 100);
  EXPECT_GT(refused, 20);
}

}  // namespace
}  // namespace blasd
