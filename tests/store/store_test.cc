#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <sstream>
#include <string>
#include <vector>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "engine/backend/cpu/cpu_backend.h"
#include "gmock/gmock.h"
#include "tests/engine/status_matchers.h"
#include "tests/store/memory_folder.h"
#include "tests/store/rig.h"

namespace blasd::server {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string Pattern(size_t size) {
  std::string bytes(size, '\0');
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i * 7 % 251);
  return bytes;
}

class StoreTest : public ::testing::Test {
 protected:
  Rig& Restart(const RigOptions& options = {}) {
    rig_.emplace(*backend_, folder_, options);
    EXPECT_OK(rig_->started);
    return *rig_;
  }

  std::string& FileOf(const std::string& name) {
    return folder_.Content(FileName{KeyOf("local", name)}.Text());
  }

  const QuietLog quiet_;
  const std::unique_ptr<engine::Backend> backend_ = engine::OpenCpuBackend();
  MemoryFolder folder_;
  std::optional<Rig> rig_;
};

TEST_F(StoreTest, EveryTypeAndShapeComesBackBitForBitToItsOwnTenant) {
  // The last is more than two blocks of any type.
  const auto shapes_of = [](const TypeInfo& type) {
    return std::vector<std::vector<int64_t>>{
        {}, {0}, {3, 0, 2}, std::vector<int64_t>(64, 1), {3, (800 << 10) / type.bytes}};
  };
  const auto name_of = [](const TypeInfo& type, size_t dimensions) {
    return absl::StrCat("../", type.name, "/", dimensions, std::string(230, 'x'));
  };
  const RigOptions alice{.memory = 64 << 20, .tenant = "cert:../" + std::string(2000, 'a')};
  for (const bool before : {true, false}) {
    Rig& rig = Restart(alice);
    for (const TypeInfo& type : kTypes) {
      for (const std::vector<int64_t>& shape : shapes_of(type)) {
        int64_t length = 1;
        for (const int64_t extent : shape) length *= extent;
        const std::string name = name_of(type, shape.size());
        const std::string bytes = Pattern(length * type.bytes);
        if (before) {
          ASSERT_OK(rig.lease->NameBuffer(rig.Upload(type.type, bytes), name, shape));
        }
        const NamedBuffer found = Must(rig.names.Open(name));
        EXPECT_EQ(found, (NamedBuffer{name, found.id, type.type, length, shape}));
        EXPECT_TRUE(Must(rig.Download(found.id)) == bytes) << name;
      }
    }
  }
  Rig& other = Restart();
  EXPECT_EQ(other.names.size(), 0);
  EXPECT_TRUE(Is(other.Get(name_of(kTypes[0], 0)).status(), Error::kInvalidPointer));
}

TEST_F(StoreTest, AStartLoadsNothingAndAListedHandleWorks) {
  ASSERT_OK(Restart().Put("x", {1, 2}));
  ASSERT_OK(rig_->Put("y", {3}));
  ASSERT_OK(rig_->Double({"y"}));
  Rig& rig = Restart();
  const std::vector<NamedBuffer> listed = rig.names.ListAfter("", 9);
  EXPECT_EQ(rig.engine.Info().memory_used, 0);
  EXPECT_THAT(Must(rig.ElementsOf(listed[0])), ElementsAre(1, 2));
  EXPECT_EQ(Must(rig.names.Open("x")), listed[0]);

  EXPECT_THAT(listed[1].error, HasSubstr("blasd recover y"));
  EXPECT_TRUE(Is(rig.Download(listed[1].id).status(), Error::kDataLoss, "last save was at 20"));
  EXPECT_TRUE(Is(rig.names.Save("y"), Error::kDataLoss));
  EXPECT_EQ(rig.store.counts().lost, 1);
  EXPECT_THAT(Must(rig.Recover("y")), ElementsAre(3));
  EXPECT_EQ(rig.store.counts().lost, 0);
}

TEST_F(StoreTest, AnyDamageIsDataLossOfThatBufferAlone) {
  ASSERT_OK(Restart().Put("x", {1, 2}));
  ASSERT_OK(rig_->Put("y", {3}));
  ASSERT_OK(rig_->Double({"x"}, "an id"));
  ASSERT_OK(rig_->names.Save("x"));
  const std::string whole = FileOf("x");
  std::vector<std::string> damaged = {whole + '\0', FileOf("y")};
  for (size_t i = 0; i < whole.size(); ++i) {
    damaged.push_back(whole.substr(0, i));
    damaged.emplace_back(whole)[i] ^= 1 << i % 8;
  }
  for (const std::string& bytes : damaged) {
    FileOf("x") = bytes;
    Rig& rig = Restart();
    ASSERT_TRUE(Is(rig.Get("x").status(), Error::kDataLoss, "is damaged"));
    ASSERT_TRUE(Is(rig.Recover("x").status(), Error::kDataLoss, "buffer \"x\""));
    ASSERT_EQ(rig.store.counts().lost, 1);
    ASSERT_THAT(Must(rig.Get("y")), ElementsAre(3));
    ASSERT_EQ(FileOf("x"), bytes);
  }
  FileOf("x") = whole;
  EXPECT_THAT(Must(rig_->Recover("x")), ElementsAre(2, 4));
  FileOf("x") = "";
  EXPECT_OK(Restart().names.Remove("x"));
  EXPECT_EQ(rig_->store.counts().lost, 0);
  EXPECT_EQ(folder_.Names().size(), 1);
}

TEST_F(StoreTest, TwoFilesForOneNameAreNotGuessedBetween) {
  ASSERT_OK(Restart().Put("x", {1}));
  const std::string twin = FileName{KeyOf("local", "x"), FileState::kStale}.Text();
  ASSERT_OK(folder_.Create(twin, 0).status());
  folder_.Content(twin) = FileOf("x");
  EXPECT_TRUE(Is(Restart().Recover("x").status(), Error::kDataLoss, "two files"));
  ASSERT_OK(rig_->Put("x", {2}));
  EXPECT_THAT(Must(Restart().Get("x")), ElementsAre(2));
}

TEST_F(StoreTest, RecoverSeesABackupThatWasCopiedInBesideAStaleFile) {
  ASSERT_OK(Restart().Put("x", {1}));
  const std::string backup = FileOf("x");
  ASSERT_OK(rig_->Double({"x"}));
  ASSERT_OK(rig_->names.Save("x"));
  ASSERT_OK(rig_->Double({"x"}));
  Rig& rig = Restart();
  ASSERT_OK(folder_.Create(FileName{KeyOf("local", "x")}.Text(), 0).status());
  FileOf("x") = backup;
  EXPECT_TRUE(Is(rig.Recover("x").status(), Error::kDataLoss, "two files"));
  ASSERT_OK(folder_.Remove(FileName{KeyOf("local", "x"), FileState::kStale}.Text()));
  EXPECT_THAT(Must(rig.Recover("x")), ElementsAre(1));
  EXPECT_EQ(rig.store.counts().lost, 0);
}

TEST_F(StoreTest, AFileOfTheWrongSizeIsListedWithItsError) {
  ASSERT_OK(Restart().Put("x", {1}));
  FileOf("x").pop_back();
  const std::vector<NamedBuffer> listed = Restart().names.ListAfter("", 9);
  ASSERT_EQ(listed.size(), 1);
  EXPECT_THAT(listed[0].error, HasSubstr("is damaged: its size"));
}

TEST_F(StoreTest, TheCommandThatRecoversABufferCanBeTypedAsItIsShown) {
  for (const auto& [name, word] : std::vector<std::pair<std::string, std::string>>{
           {"a b", "'a b'"}, {"it's", R"('it'\''s')"}, {"-a", "@-a"}, {"@a", "@@a"}}) {
    ASSERT_OK(Restart().Put(name, {1}));
    ASSERT_OK(rig_->Double({name}));
    EXPECT_TRUE(Is(Restart().Get(name).status(), Error::kDataLoss, "`blasd recover " + word + "`"));
  }
}

TEST_F(StoreTest, ASaveWritesAgainAnUnchangedFileThatSomebodyDeleted) {
  ASSERT_OK(Restart().Put("x", {1}));
  ASSERT_OK(folder_.Remove(folder_.Names().front()));
  ASSERT_OK(rig_->names.Save("x"));
  EXPECT_THAT(Must(Restart().Get("x")), ElementsAre(1));
}

TEST_F(StoreTest, AFileThatSomebodyDeletedIsWrittenAgain) {
  ASSERT_OK(Restart().Put("x", {1}));
  ASSERT_OK(folder_.Remove(folder_.Names().front()));
  ASSERT_OK(rig_->Double({"x"}));
  rig_->store.SaveAll();
  EXPECT_THAT(Must(Restart().Get("x")), ElementsAre(2));
}

TEST_F(StoreTest, APoolThatIsTooSmallLosesNothing) {
  const Rig::Elements large(100'000, 1);
  ASSERT_OK(Restart().Put("large", large));
  ASSERT_OK(rig_->Put("small", {2}));
  Rig& cramped = Restart({.memory = 64 << 10});
  EXPECT_TRUE(Is(cramped.Get("large").status(), Error::kMemoryError, "buffer \"large\""));
  EXPECT_THAT(Must(cramped.Get("small")), ElementsAre(2));
  cramped.store.SaveAll();
  EXPECT_TRUE(Must(Restart().Get("large")) == large);
}

TEST_F(StoreTest, AFullDiskFailsSavesUntilThereIsRoom) {
  Rig& rig = Restart();
  ASSERT_OK(rig.Put("x", {1}));
  folder_.before = [](FileCall call) { return call != FileCall::kAppend; };
  EXPECT_TRUE(Is(rig.Put("x", {5}), Error::kStorageError, "buffer \"x\""));
  ASSERT_OK(rig.Double({"x"}));
  EXPECT_TRUE(rig.store.SaveNext());
  EXPECT_THAT(rig.names.ListAfter("", 1)[0].error, HasSubstr("STORAGE_ERROR"));
  EXPECT_EQ(rig.store.counts().errors, 2);
  EXPECT_EQ(rig.store.counts().unsaved, 1);
  EXPECT_EQ(folder_.Names().size(), 1);

  folder_.before = [](FileCall) { return true; };
  EXPECT_TRUE(rig.store.SaveNext());
  EXPECT_THAT(rig.names.ListAfter("", 1)[0].error, IsEmpty());
  EXPECT_THAT(Must(Restart().Get("x")), ElementsAre(2));
}

TEST_F(StoreTest, NothingIsSavedOnceTheDeviceHasFaulted) {
  Rig& rig = Restart();
  ASSERT_OK(rig.Put("x", {1}));
  ASSERT_OK(rig.Double({"x"}));
  folder_.before = [&](FileCall call) {
    if (call == FileCall::kSyncFile) rig.engine.ReportFault(DeviceFault("it broke"));
    return true;
  };
  EXPECT_TRUE(IsDeviceFault(rig.names.Save("x")));
  rig.store.SaveAll();
  EXPECT_THAT(Must(Restart().Recover("x")), ElementsAre(1));
}

TEST_F(StoreTest, ARequestIdIsRefusedOnlyIfItsWriteWasSaved) {
  ASSERT_OK(Restart().Put("x", {1}));
  ASSERT_OK(rig_->Double({"x"}, "saved"));
  ASSERT_OK(rig_->names.Save("x"));
  ASSERT_OK(rig_->Double({"x"}, "lost"));
  ASSERT_OK(Restart().Recover("x").status());
  ASSERT_OK(rig_->Double({"x"}, "lost"));
  rig_->store.SaveAll();

  Rig& rig = Restart();
  for (const char* id : {"saved", "lost"}) {
    EXPECT_TRUE(Is(rig.Double({"x"}, id), Error::kOutcomeUnknown));
  }
  EXPECT_THAT(Must(rig.Get("x")), ElementsAre(4));
  for (int step = 0; step < 2; ++step) {
    ASSERT_OK(rig.tenant.FindLease(rig.lease->id()).status());
    rig.tenant.account().requests().Age(absl::Hours(1), absl::Hours(1));
  }
  EXPECT_OK(rig.Double({"x"}, "saved"));
}

TEST_F(StoreTest, OnlyTheFirstWriteWaitsForTheDiskAndOneSyncServesAJob) {
  Rig& rig = Restart();
  for (const char* name : {"a", "b", "c"}) ASSERT_OK(rig.Put(name, {1}));
  ASSERT_OK(rig.Double({"c"}));
  const auto held = Must(rig.SubmitDoubling({"a", "b"}));
  std::vector<FileCall> calls;
  folder_.before = [&](FileCall call) {
    calls.push_back(call);
    EXPECT_EQ(rig.engine.StateOf(*held), engine::JobState::kQueued);
    EXPECT_OK(rig.engine.Collect(*Must(rig.SubmitDoubling({"c"}))).status);
    return true;
  };
  rig.store.marker().MarkRequested();
  EXPECT_OK(rig.engine.Collect(*held).status);
  EXPECT_OK(rig.Double({"a", "b", "c"}));
  EXPECT_THAT(calls, ElementsAre(FileCall::kRename, FileCall::kRename, FileCall::kSyncFolder));
}

TEST_F(StoreTest, AnUploadWaitsForTheMarkAndFailsWithIt) {
  std::atomic<bool> works = true;
  folder_.before = [&](FileCall) { return works.load(); };
  Rig& rig = Restart({.threads = Store::Threads::kOwn});
  ASSERT_OK(rig.Put("x", {1}));
  const auto upload = [&](double number) {
    auto bytes = std::as_bytes(std::span(&number, 1));
    engine::HostPieces chunk(&bytes, 1);
    return rig.engine.transfers().Upload(
        rig.tenant.account().buffers(), {.buffer = Must(rig.names.Open("x")).id},
        [&] { return std::exchange(chunk, {}); }, NeverAbandoned);
  };
  works = false;
  EXPECT_TRUE(Is(upload(2), Error::kStorageError, "did not run"));
  EXPECT_THAT(Must(rig.Get("x")), ElementsAre(1));
  works = true;
  EXPECT_OK(upload(3));
  while (rig.store.counts().unsaved > 0) absl::SleepFor(absl::Milliseconds(10));
  EXPECT_THAT(Must(Restart().Get("x")), ElementsAre(3));
  rig_.reset();
}

TEST_F(StoreTest, ThreadsThatWriteSaveAndReplaceAtOnceLeaveTheLastState) {
  Rig& rig = Restart({.threads = Store::Threads::kOwn});
  for (const char* name : {"kept", "replaced"}) ASSERT_OK(rig.Put(name, {1}));
  const auto repeat = [](auto action) {
    return std::jthread([action] {
      for (int i = 0; i < 200; ++i) action();
    });
  };
  const auto write = [&](const char* name) {
    const Rig::JobOr job = rig.SubmitDoubling({name});
    return job.ok() ? rig.engine.Collect(**job).status : job.status();
  };
  {
    const std::array threads = {repeat([&] { EXPECT_OK(write("kept")); }),
                                repeat([&] { EXPECT_OK(rig.names.Save("kept")); }),
                                repeat([&] { write("replaced").IgnoreError(); }),
                                repeat([&] { rig.names.Remove("replaced").IgnoreError(); }),
                                repeat([&] { EXPECT_OK(rig.Put("replaced", {1})); })};
  }
  const absl::StatusOr<Rig::Elements> last = rig.Get("replaced");
  rig.store.SaveAll();
  EXPECT_THAT(Must(Restart().Get("kept")), ElementsAre(0x1p200));
  EXPECT_EQ(rig_->Get("replaced"), last);
}

TEST_F(StoreTest, ANamingThatWaitsForTheDiskHoldsUpNeitherItsLeaseNorOtherNames) {
  Rig& rig = Restart();
  ASSERT_OK(rig.Put("x", {1}));
  const BufferId id = rig.Upload({2});
  absl::Notification waiting;
  absl::Notification go_on;
  folder_.before = [&](FileCall call) {
    if (call == FileCall::kAppend && !waiting.HasBeenNotified()) {
      waiting.Notify();
      go_on.WaitForNotification();
    }
    return true;
  };
  const auto name = [&] { return rig.lease->NameBuffer(id, "x", std::nullopt); };
  std::future<absl::Status> first = std::async(std::launch::async, name);
  waiting.WaitForNotification();
  std::future<absl::Status> repeat = std::async(std::launch::async, name);
  EXPECT_OK(rig.Put("y", {3}));
  EXPECT_THAT(Must(rig.Get("x")), ElementsAre(1));
  go_on.Notify();
  EXPECT_OK(first.get());
  EXPECT_OK(repeat.get());
  EXPECT_THAT(Must(rig.Get("x")), ElementsAre(2));
}

// Never change that folder, or what is expected of it: users have such files.
TEST_F(StoreTest, AFolderInFormatVersion1Opens) {
  for (const auto& entry : std::filesystem::directory_iterator(FORMAT_1 "/buffers")) {
    std::ostringstream bytes;
    bytes << std::ifstream(entry.path()).rdbuf();
    ASSERT_OK(folder_.Create(entry.path().filename(), 0).status());
    folder_.Content(entry.path().filename()) = bytes.str();
  }
  Rig& rig = Restart();
  for (const TypeInfo& type : kTypes) {
    if (type.wire > 9) continue;
    const NamedBuffer found = Must(rig.names.Open(type.name));
    EXPECT_EQ(found, (NamedBuffer{type.name, found.id, type.type, 6, {2, 3}}));
    EXPECT_EQ(Must(rig.Download(found.id)), Pattern(6 * size_t{1} * type.bytes));
  }
  EXPECT_THAT(Must(rig.names.Open("empty")).shape, ElementsAre(4, 0));
  EXPECT_THAT(Must(rig.Get("three blocks")), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_TRUE(Is(rig.Get("stale").status(), Error::kDataLoss, "2027-01-02T03:04:05.678Z"));
  EXPECT_THAT(Must(rig.Recover("stale")), ElementsAre(7));
  EXPECT_THAT(Must(Restart({.tenant = "cert:alice"}).Get("größe/../x")), ElementsAre(0.5));
  EXPECT_THAT(folder_.Names(), ::testing::Each(EndsWith(".current")));

  BufferReader reader = Must(BufferReader::Open(folder_, {KeyOf("local", "stale")}));
  EXPECT_THAT(Must(reader.ReadRequestIds()), ElementsAre("step 1", "step 2"));
}

}  // namespace
}  // namespace blasd::server
