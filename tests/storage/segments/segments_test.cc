#include <gtest/gtest.h>

#include <filesystem>

#include "storage/dataset/typed_manifest.h"
#include "storage/format/publish.h"
#include "storage/segments/merge.h"
#include "storage/verify/verify.h"
#include "tests/storage/segments/plain_history.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

Path DayFolder(const Sandbox& box, int day) {
  return day < 0 ? Path() : box.folder / std::to_string(day);
}

// Writes an import and `appends` appends, and returns the last data set's counts.
DatasetInfo WriteDays(Sandbox& box, PlainHistory& history, int appends) {
  DatasetInfo info;
  for (int day = 0; day <= appends; ++day)
    info = history.WriteDay(box.resources, DayFolder(box, day - 1), DayFolder(box, day));
  return info;
}

class RandomAppends : public testing::TestWithParam<int> {};

TEST_P(RandomAppends, HoldWhatPlainVectorsHoldInFewSegments) {
  Sandbox box;
  PlainHistory history({.seed = static_cast<uint64_t>(GetParam()),
                        .later_rows = GetParam() == 100 ? 4U : 30U,
                        .late_percent = GetParam(),
                        .least_memory = true});
  for (int day = 0; day <= 18 && !HasFailure(); ++day) {
    SCOPED_TRACE(day);
    history.WriteDay(box.resources, DayFolder(box, day - 1), DayFolder(box, day));
    if (day > 0) std::filesystem::remove_all(DayFolder(box, day - 1));
    const Graph graph(box.resources, DayFolder(box, day));
    history.ExpectSame(box.resources, graph);
    if (day % 6 == 0) VerifyDataset(box.resources, graph.folder());
    for (const NodeSet& set : graph.node_sets()) EXPECT_LE(set.segments.size(), kMostRowSegments);
    for (const EdgeSet& set : graph.edge_sets())
      EXPECT_LE(set.segments.size(), set.key_column.empty() ? kMostListSegments : kMostRowSegments);
  }
}

INSTANTIATE_TEST_SUITE_P(PercentLate, RandomAppends, testing::Values(0, 30, 100));

TEST(Segments, TheLeastMemoryGivesTheSameBytes) {
  const auto digest = [](bool least, int threads) {
    Sandbox box({.threads = threads});
    PlainHistory history(
        {.first_rows = 24'000, .later_rows = 2000, .late_percent = 100, .least_memory = least});
    const DatasetInfo info = WriteDays(box, history, 1);
    EXPECT_EQ(box.scratch.peak_bytes() > 0, least);
    if (least) VerifyDataset(box.resources, DayFolder(box, 1));
    return info.digest;
  };
  EXPECT_EQ(digest(/*least=*/true, 1), digest(/*least=*/false, 3));
}

TEST(Segments, AChildSharesItsParentsBytesAndOutlivesIt) {
  Sandbox box;
  PlainHistory history({.late_percent = 0});
  history.WriteDay(box.resources, "", box.folder / "parent");
  const PlainHistory before = history;
  history.WriteDay(box.resources, box.folder / "parent", box.folder / "child");
  EXPECT_TRUE(std::filesystem::equivalent(box.folder / "parent/nodes-2-0-cells.bin",
                                          box.folder / "child/nodes-2-0-cells.bin"));

  std::filesystem::rename(box.folder / "parent", box.folder / "moved");
  before.ExpectSame(box.resources, Graph(box.resources, box.folder / "moved"));
  history.ExpectSame(box.resources, Graph(box.resources, box.folder / "child"));
  std::filesystem::remove_all(box.folder / "moved");
  history.ExpectSame(box.resources, Graph(box.resources, box.folder / "child"));
}

TEST(Segments, WithoutHardLinksAChildIsACopyAndSaysSo) {
  const TempFolder root;
  FaultyFileSystem disk(root.path());
  disk.RefuseLinks();
  Sandbox copying({.io = IoBackend::kPread, .fs = &disk});
  Sandbox linking;
  PlainHistory copied({});
  PlainHistory linked({});
  EXPECT_EQ(WriteDays(copying, copied, 1).digest, WriteDays(linking, linked, 1).digest);
  EXPECT_THAT(copying.notices, testing::ElementsAre(testing::HasSubstr("so they are copied")));
  EXPECT_THAT(linking.notices, testing::IsEmpty());
  VerifyDataset(copying.resources, DayFolder(copying, 1));
}

TEST(Segments, ForceReplacesAChildAndSparesItsParentAndTheUsersFiles) {
  Sandbox box;
  PlainHistory history({});
  WriteDays(box, history, 1);
  FileSystem& fs = box.resources.fs;
  const Path child = DayFolder(box, 1);
  WriteBytes(child / "nodes-7-0-cells.bin", "mine");
  EXPECT_THAT(TakeInventory(fs, child, FolderKind::kDataset).foreign,
              testing::ElementsAre("nodes-7-0-cells.bin"));
  EXPECT_THAT([&] { CheckFolderIsFree(fs, child, FolderKind::kDataset, true); },
              FailsWith(ErrorKind::kUsage, "may need its name"));
  std::filesystem::rename(child / "nodes-7-0-cells.bin", child / "notes.bin");
  EXPECT_THAT([&] { CheckFolderIsFree(fs, child, FolderKind::kDataset, false); },
              FailsWith(ErrorKind::kUsage, "--force"));

  PlainHistory other({.seed = 5});
  StagedFolder folder(fs, child, FolderKind::kDataset, /*force=*/true);
  other.WriteDay(box.resources, "", folder.staged());
  folder.Commit();
  other.ExpectSame(box.resources, Graph(box.resources, child));
  EXPECT_THAT(TakeInventory(fs, child, FolderKind::kDataset).foreign,
              testing::ElementsAre("notes.bin"));
  VerifyDataset(box.resources, DayFolder(box, 0));
}

// A child whose manifest or files are changed and then sealed again, as a faulty writer would.
class TypedDamage : public testing::Test {
 protected:
  TypedDamage() {
    PlainHistory history({.seed = 3, .late_percent = 0});
    WriteDays(box_, history, 1);
    sound_ = Json::parse(ReadBytes(folder_ / kManifestName));
    sound_.erase("checksum");
  }

  void WriteManifestWith(const std::string& pointer, const Json& value) {
    Json json = sound_;
    json.at(Json::json_pointer(pointer)) = value;
    WriteBytes(folder_ / kManifestName, Seal(kTypedFormat, json));
  }

  // Verifies the data set with one element of a file changed, and puts the file back.
  template <typename T>
  void VerifyWith(const std::string& name, size_t index, T value) {
    const std::string sound =
        ReadBytes(folder_ / (name + ".bin")).substr(0, sound_["files"][name]["bytes"]);
    const auto write = [&](const std::string& bytes) {
      BlockFileWriter writer(box_.resources, folder_ / name, kLeastStreamBuffer);
      writer.Append(BytesOf(bytes));
      WriteManifestWith("/files/" + name + "/digest", writer.Finish().digest);
    };
    std::string bytes = sound;
    std::memcpy(&bytes.at(index * sizeof value), &value, sizeof value);
    write(bytes);
    try {
      VerifyDataset(box_.resources, folder_);
    } catch (const Error&) {
      write(sound);
      throw;
    }
  }

  Sandbox box_;
  Path folder_ = DayFolder(box_, 1);
  Json sound_;
};

TEST_F(TypedDamage, AManifestThatDisagreesWithItselfIsRefusedByName) {
  const std::vector<std::pair<std::string, Json>> faults = {
      {"/node_sets", Json::array()},
      {"/node_sets/0/name", "zebras"},
      {"/node_sets/0/segments", Json::array()},
      {"/node_sets/0/segments/0/count", UINT64_MAX},
      {"/node_sets/0/segments/0/count", "many"},
      {"/node_sets/0/segments/0/changes", 1},
      {"/node_sets/2/fields/1/width", 0},
      {"/node_sets/2/fields/1/width", 3},
      {"/node_sets/2/time_style/unit", -1},
      {"/edge_sets/0/src", 3},
      {"/edge_sets/0/dst", -1},
      {"/edge_sets/0/edges", 1},
      {"/edge_sets/0/timed", true},
      {"/edge_sets/0/key_column", "key"},
      {"/edge_sets/0/degrees/max", 0},
      {"/edge_sets/0/segments/0/source_bytes", 5},
      {"/edge_sets/0/segments/0/covers", Json::array({5})},
      {"/edge_sets/1/segments/0/span", Json::array({2, 1})},
      {"/edge_sets/3/segments/0/covers/1", 100'000},
      {"/tasks/0/set", 0},
      {"/tasks/0/splits/train/count", 0},
      {"/files", Json::object()},
  };
  for (const auto& [pointer, value] : faults) {
    WriteManifestWith(pointer, value);
    EXPECT_THAT([&] { Graph(box_.resources, folder_); },
                FailsWith(ErrorKind::kDamaged, "manifest.json: is damaged"))
        << pointer;
  }
  const std::vector<std::pair<std::string, Json>> newer = {
      {"/version", 3}, {"/node_sets/2/fields/0/encoding", "picture"}};
  for (const auto& [pointer, value] : newer) {
    WriteManifestWith(pointer, value);
    EXPECT_THAT([&] { Graph(box_.resources, folder_); }, FailsWith(ErrorKind::kInput, "upgrade"));
  }
}

TEST_F(TypedDamage, VerifyFindsAFlippedBitInEveryFile) {
  EXPECT_EQ(VerifyDataset(box_.resources, folder_).files, sound_["files"].size());
  for (const auto& file : sound_["files"].items()) {
    const std::string name = file.key() + ".bin";
    FlipBit(folder_ / name, 0);
    EXPECT_THAT([&] { VerifyDataset(box_.resources, folder_); },
                FailsWith(ErrorKind::kDamaged, name));
    FlipBit(folder_ / name, 0);
  }
}

TEST_F(TypedDamage, VerifyFindsWrongStructureBehindSoundChecksums) {
  const auto expect = [&](const std::string& name, size_t index, auto value, const char* fault) {
    EXPECT_THAT([&] { VerifyWith(name, index, value); },
                FailsWith(ErrorKind::kDamaged, name + ".bin: is damaged: " + fault));
  };
  expect("nodes-2-0-ids", 0, 'z', "it does not ascend");
  expect("nodes-2-0-times", 0, Time{1000}, "a time is later");
  expect("nodes-2-1-change-keys", 0, NodeId{100'000}, "it leads outside");
  expect("edges-0-0-neighbours", 3, uint32_t{100'000}, "it leads outside");
  expect("edges-0-0-offsets", 1, uint64_t{100'000}, "");
  expect("edges-1-0-times", 1, Time{0}, "a list descends in time");
  expect("edges-1-0-times", 1, Time{1000}, "a time is outside");
  expect("edges-1-0-fences", 0, Time{5}, "it does not match");
  expect("task-0-train", 0, NodeId{100'000}, "it leads outside");
  expect("task-0-train", 4, int32_t{3}, "a label is out of range");
  expect("task-0-train", 1, Time{0}, "it does not ascend");

  WriteManifestWith("/edge_sets/0/degrees/max", 1);
  EXPECT_THAT([&] { VerifyDataset(box_.resources, folder_); },
              FailsWith(ErrorKind::kDamaged, "its degrees are not those of the manifest"));
}

}  // namespace
}  // namespace sluice::test
