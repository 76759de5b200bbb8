#include <map>
#include <set>

#include "storage/dataset/manifest.h"
#include "storage/verify/verify.h"
#include "tests/storage/relational/facts.h"
#include "tests/support/faulty_file_system.h"

namespace sluice::test {
namespace {

constexpr const char* kTinyShop = R"(
nodes:
  users: {file: users.csv, id: id, time: at, references: {friend: users}, encode: {x: number}}
tasks:
  churn: {node: {id: users}, label: y, split: [1]}
)";

std::map<Path, std::string> ContentsOf(const Path& folder) {
  std::map<Path, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path().filename()] = ReadBytes(entry.path());
  }
  return files;
}

// An append with work in every stage: a new row, a changed one, a late edge and a dropped key. The
// child and the scratch files share `home`.
class AppendFaults : public testing::Test {
 protected:
  AppendFaults() {
    tables.options = {.remedies = {.unknown_nodes = Remedy::kDrop}};
    tables.Write("users.csv", "id,at,friend,x,y\n1,10,,1,a\n2,30,1,2,b\n");
    tables.Import(kTinyShop);
    parent_files = ContentsOf(tables.folder / "set");
    tables.Write("users.csv", "id,at,friend,x,y\n1,10,,5,a\n3,20,1,3,a\n4,40,9,4,b\n");
    const TempFolder home;
    digest = Run(LocalFileSystem(), home).info.digest;
  }

  ImportReport Run(FileSystem& fs, const TempFolder& home) const {
    ScratchSpace scratch(fs, home.path(), 0);
    Monitor monitor;
    const Resources resources{fs,      box.resources.memory, box.resources.pool, scratch,
                              monitor, IoBackend::kPread};
    const Graph parent(resources, tables.folder / "set");
    return AppendTables(resources, parent, home / "child",
                        ReadSchemaFile(fs, tables.folder / "graph.yaml"), tables.options);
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

  // Whether there is a child. If there is, it must be the right one.
  bool Published(const TempFolder& home) const {
    if (!std::filesystem::exists(home / "child")) return false;
    VerifyDataset(box.resources, home / "child");
    EXPECT_EQ(ReadManifest(box.resources.fs, home / "child").info.digest, digest);
    return true;
  }

  bool ParentIsWhole() const { return ContentsOf(tables.folder / "set") == parent_files; }

  Sandbox box{{.memory = MiB(12), .threads = 1, .io = IoBackend::kPread}};
  Tables tables;
  std::map<Path, std::string> parent_files;
  std::string digest;
};

TEST_F(AppendFaults, AFullDiskAtAnyCallLeavesTheParentWholeAndTheWholeChildOrNothing) {
  for (int n = 0;; ++n) {
    SCOPED_TRACE(n);
    const TempFolder home;
    FaultyFileSystem disk(home.path());
    disk.FailCall(n, ENOSPC);
    const bool succeeded = Succeeds(disk, home);
    ASSERT_NE(succeeded, disk.fault_fired());
    ASSERT_TRUE(ParentIsWhole());
    for (const auto& entry : std::filesystem::recursive_directory_iterator(home.path())) {
      ASSERT_TRUE(entry.is_directory() || entry.path().parent_path() == home / "child") << entry;
    }
    disk.LosePower();
    ASSERT_TRUE(Published(home) || !succeeded);
    if (succeeded) break;
  }
}

// Each kill costs a second run, so it takes every fifth call.
TEST_F(AppendFaults, AKillOrAPowerCutResumesToTheSameBytesAndLeavesNoLitter) {
  std::set<int> resumed;
  for (int n = 0;; n += 5) {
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
    ASSERT_TRUE(ParentIsWhole());
    ASSERT_THAT(disk.List(home.path()), testing::ElementsAre("child"));
  }
  EXPECT_THAT(resumed, testing::ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(AppendFaults, WithoutHardLinksTheChildIsTheSame) {
  const TempFolder home;
  FaultyFileSystem disk(home.path());
  disk.RefuseLinks();
  Run(disk, home);
  EXPECT_TRUE(Published(home));
  EXPECT_TRUE(ParentIsWhole());
}

TEST(ImportOfTables, ResumesAfterEachStageUnlessATableHasChanged) {
  Tables tables;
  const std::string users = "id,at,friend,x,y\nbob,30,ann,2,b\nann,10,,1,a\n";
  tables.Write("users.csv", users);
  const std::string digest = tables.Import(kTinyShop).info.digest;
  const SchemaFile schema = ReadSchemaFile(LocalFileSystem(), tables.folder / "graph.yaml");
  std::set<int> resumed;
  const Sandbox box({.memory = MiB(12), .threads = 1});
  for (int n = 0;; n += 11) {
    SCOPED_TRACE(n);
    const TempFolder home;
    FaultyFileSystem disk(home.path());
    const auto run = [&] {
      ScratchSpace scratch(disk, home.path(), 0);
      const Resources& with = box.resources;
      return ImportTables({disk, with.memory, with.pool, scratch, with.monitor, IoBackend::kPread},
                          home / "set", schema, {.force = true});
    };
    disk.DieAtCall(n);
    try {
      run();
      break;
    } catch (const Error&) {
      disk.LosePower();
    }
    const bool changed = n % 3 == 0;
    if (changed) tables.Write("users.csv", users + std::string((n / 3) + 1, '\n'));
    const ImportReport report = run();
    ASSERT_EQ(report.info.digest, digest);
    ASSERT_TRUE(!changed || report.resumed_stages == 0);
    resumed.insert(report.resumed_stages);
  }
  EXPECT_THAT(resumed, testing::ElementsAre(0, 1, 2, 3, 4));
}

}  // namespace
}  // namespace sluice::test
