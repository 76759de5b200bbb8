#include "storage/io/publish.h"

#include "tests/support/faulty_file_system.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

void PublishFolder(FileSystem& fs, const Path& path, std::string_view text, bool force = true) {
  StagedFolder folder(fs, path, "marker", force);
  const auto file = fs.Create(folder.staged() / "marker", Access::kBuffered);
  file->WriteAt(0, BytesOf(text));
  file->Sync();
  folder.Commit();
}

// Replaces "old" by "new" at `file`, failing each call in turn and then losing power.
void ExpectAtomic(const Path& file,
                  const std::function<void(FileSystem&, const Path&, std::string_view)>& publish) {
  for (int n = 0;; ++n) {
    const TempFolder folder;
    publish(LocalFileSystem(), folder / "out", "old");
    FaultyFileSystem disk(folder.path());
    disk.FailCall(n);
    bool saved = true;
    try {
      publish(disk, folder / "out", "new");
    } catch (const Error&) {
      saved = false;
    }
    disk.LosePower();
    const std::string text = ReadBytes(folder / file);
    EXPECT_TRUE(text == "new" || (!saved && text == "old")) << "call " << n << ": " << text;
    if (!disk.fault_fired()) break;
  }
}

TEST(FaultyFileSystem, KeepsOnlyWhatWasSynced) {
  const TempFolder folder;
  FaultyFileSystem disk(folder.path());
  const auto write = [&](const char* name, bool sync) {
    const auto file = disk.Create(folder / name, Access::kBuffered);
    file->WriteAt(0, BytesOf("text"));
    if (sync) file->Sync();
  };
  write("whole", true);
  write("hollow", false);
  disk.SyncFolder(folder.path());
  write("unlisted", true);
  disk.Rename(folder / "whole", folder / "renamed");
  disk.LosePower();
  EXPECT_THAT(disk.List(folder.path()), testing::ElementsAre("hollow", "whole"));
  EXPECT_EQ(ReadBytes(folder / "whole"), "text");
  EXPECT_EQ(ReadBytes(folder / "hollow"), "");
}

TEST(Publish, AFileIsOldOrNewWhicheverCallFails) {
  ExpectAtomic("out", [](FileSystem& fs, const Path& path, std::string_view text) {
    PublishFile(fs, path, BytesOf(text));
  });
}

TEST(Publish, AFolderIsOldOrNewWhicheverCallFails) {
  ExpectAtomic("out/marker", [](FileSystem& fs, const Path& path, std::string_view text) {
    PublishFolder(fs, path, text);
  });
}

TEST(Publish, ReplacesOnlyItsOwnKindOfFolderAndOnlyByForce) {
  const TempFolder folder;
  FileSystem& fs = LocalFileSystem();
  PublishFolder(fs, folder / "out", "old", /*force=*/false);
  EXPECT_THAT([&] { PublishFolder(fs, folder / "out", "new", false); },
              FailsWith(ErrorKind::kUsage, "pass --force"));
  fs.Rename(folder / "out/marker", folder / "out/thesis.tex");
  EXPECT_THAT([&] { PublishFolder(fs, folder / "out", "new"); },
              FailsWith(ErrorKind::kUsage, "not even --force"));
  EXPECT_EQ(ReadBytes(folder / "out/thesis.tex"), "old");
}

TEST(Publish, RefusesASecondWriterAndLeavesNothingIfAbandoned) {
  const TempFolder folder;
  {
    const StagedFolder first(LocalFileSystem(), folder / "out", "marker", false);
    EXPECT_THAT([&] { PublishFolder(LocalFileSystem(), folder / "out", "text"); },
                FailsWith(ErrorKind::kUsage, "another job"));
    EXPECT_TRUE(std::filesystem::exists(first.staged()));
  }
  EXPECT_THAT(LocalFileSystem().List(folder.path()), testing::IsEmpty());
}

}  // namespace
}  // namespace sluice::test
