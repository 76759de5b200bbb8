#include <set>

#include "storage/dataset/manifest.h"
#include "storage/import/import.h"
#include "storage/verify/verify.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// An import with work in every stage. The data set and the scratch files share `home`.
class ImportFaults : public testing::Test {
 protected:
  ImportFaults() {
    WriteBytes(input / "edges.csv", "src,dst,weight\nann,bob,1\nbob,cy,2\ncy,dee,3\n");
    WriteBytes(input / "nodes.csv",
               "id,x,label,split\ncy,1,a,test\nann,2,b,train\nbob,4,a,train\n");
    const TempFolder home;
    digest = Run(LocalFileSystem(), home).info.digest;
  }

  ImportReport Run(FileSystem& fs, const TempFolder& home) const {
    Sandbox box({.memory = MiB(8), .threads = 1, .io = IoBackend::kPread, .fs = &fs});
    ScratchSpace scratch(fs, home.path(), 0);
    return Import({fs, box.memory, box.pool, scratch, box.monitor, IoBackend::kPread}, home / "set",
                  options);
  }

  bool Succeeds(FileSystem& fs, const TempFolder& home) const {
    try {
      Run(fs, home);
      return true;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kSystem) << error.what();
      return false;
    }
  }

  // Whether there is a data set. If there is, it must be the right one.
  bool Published(const TempFolder& home) const {
    if (!std::filesystem::exists(home / "set")) return false;
    const Sandbox box;
    VerifyDataset(box.resources, home / "set");
    EXPECT_EQ(ReadManifest(box.resources.fs, home / "set").info.digest, digest);
    return true;
  }

  // Leaves what a kill does once the first stage has finished.
  void KillAfterReading(const TempFolder& home) const {
    const auto saved = [&] {
      return std::ranges::any_of(
          std::filesystem::recursive_directory_iterator(home.path()),
          [](const auto& entry) { return entry.path().filename() == "journal.json"; });
    };
    for (int n = 0; !saved(); n += 10) {
      FaultyFileSystem disk(home.path());
      disk.DieAtCall(n);
      ASSERT_FALSE(Succeeds(disk, home));
    }
  }

  TempFolder input;
  ImportOptions options{.edges = {input / "edges.csv"},
                        .features = {input / "nodes.csv"},
                        .scaling = FeatureScaling::kStandard,
                        .remedies = {.unknown_nodes = Remedy::kDrop}};
  std::string digest;
};

TEST_F(ImportFaults, AFullDiskAtAnyCallLeavesTheWholeDataSetOrNothing) {
  for (int n = 0;; ++n) {
    SCOPED_TRACE(n);
    const TempFolder home;
    FaultyFileSystem disk(home.path());
    disk.FailCall(n, ENOSPC);
    const bool succeeded = Succeeds(disk, home);
    ASSERT_NE(succeeded, disk.fault_fired());
    for (const auto& entry : std::filesystem::recursive_directory_iterator(home.path())) {
      ASSERT_TRUE(entry.is_directory() || entry.path().parent_path() == home / "set") << entry;
    }
    disk.LosePower();
    ASSERT_TRUE(Published(home) || !succeeded);
    if (succeeded) break;
  }
}

TEST_F(ImportFaults, AKillOrAPowerCutAtAnyCallResumesToTheSameBytesAndLeavesNoLitter) {
  std::set<int> resumed;
  for (int n = 0;; ++n) {
    SCOPED_TRACE(n);
    const TempFolder home;
    FaultyFileSystem disk(home.path());
    disk.DieAtCall(n);
    if (Succeeds(disk, home)) break;
    n % 2 == 0 ? disk.LosePower() : disk.Heal();
    if (!Published(home)) {
      const ImportReport report = Run(disk, home);
      ASSERT_EQ(report.info.digest, digest);
      ASSERT_EQ(report.findings.size(), 1);
      ASSERT_EQ(report.findings[0].count, 1);
      resumed.insert(report.resumed_stages);
    }
    ASSERT_THAT(disk.List(home.path()), testing::ElementsAre("set"));
  }
  EXPECT_THAT(resumed, testing::ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(ImportFaults, ItStartsAgainIfAnOptionOrAnInputHasChanged) {
  const TempFolder home;
  KillAfterReading(home);
  options.remedies.unknown_nodes = Remedy::kKeep;
  const ImportReport kept = Run(LocalFileSystem(), home);
  EXPECT_EQ(kept.resumed_stages, 0);
  EXPECT_EQ(kept.info.nodes, 4);

  const TempFolder other;
  KillAfterReading(other);
  WriteBytes(input / "edges.csv", "src,dst\nann,bob\n");
  EXPECT_EQ(Run(LocalFileSystem(), other).info.edges, 1);
}

}  // namespace
}  // namespace sluice::test
