#include "engine/backend/cards.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace blasd::engine {
namespace {

// A made-up root folder.
class Cards : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Put(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << '\n';
  }

  void PutOnBus(const std::string& slot, const char* vendor, const char* kind) const {
    Put("sys/bus/pci/devices/" + slot + "/vendor", vendor);
    Put("sys/bus/pci/devices/" + slot + "/class", kind);
  }

  void PutNode(int node, int version) const {
    Put("sys/class/kfd/kfd/topology/nodes/" + std::to_string(node) + "/properties",
        "hive_id 18446744073709551615\ngfx_target_version " + std::to_string(version));
  }

  const std::filesystem::path root_ = ::testing::TempDir() + "cards" + std::to_string(getpid());
};

TEST_F(Cards, OnlyTheGpusOfNvidiaAndAmdCount) {
  EXPECT_EQ(DescribeCards(root_), "");
  PutOnBus("0", "0x1a03", "0x030000");  // A server's console.
  PutOnBus("1", "0x10de", "0x040300");  // Sound.
  EXPECT_EQ(DescribeCards(root_), "");
  PutOnBus("2", "0x10de", "0x030200");
  EXPECT_EQ(DescribeCards(root_), "This machine has an NVIDIA GPU.");
}

TEST_F(Cards, AmdsAreNamedByTheirTargets) {
  int node = 0;
  for (const int version : {0, 90010, 90010, 120001}) PutNode(node++, version);
  Put("dev/kfd", "");
  EXPECT_THAT(AmdTargets(root_), ::testing::ElementsAre("gfx1201", "gfx90a"));
  EXPECT_EQ(DescribeCards(root_), "This machine has an AMD GPU (gfx1201, gfx90a).");
}

TEST_F(Cards, ADeviceFileThatCannotBeOpenedComesWithTheCure) {
  PutOnBus("0", "0x1002", "0x120000");
  EXPECT_THAT(DescribeCards(root_), ::testing::HasSubstr("/dev/kfd is missing"));
  // Unlike a file's mode, this also stops root.
  std::filesystem::create_directory(root_ / "dev");
  std::filesystem::create_symlink("nowhere", root_ / "dev/kfd");
  EXPECT_THAT(DescribeCards(root_), ::testing::ContainsRegex("cannot be opened .*render"));
}

}  // namespace
}  // namespace blasd::engine
