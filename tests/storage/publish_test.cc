#include "storage/format/publish.h"

#include <sys/file.h>

#include "storage/format/sealed_json.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr std::string_view kMarker = "run.json";

// A run with learned inputs, whose checkpoint, metrics and table each hold `text`.
void PublishFolder(FileSystem& fs, const Path& path, std::string_view text, bool force = true) {
  StagedFolder folder(fs, path, FolderKind::kRun, force);
  PublishFile(fs, folder.staged() / kMarker,
              BytesOf(Seal({.name = "sluice-run", .version = 1},
                           {{"text", text}, {"recipe", {{"inputs", "learned"}}}})));
  fs.CreateFolders(folder.staged() / "table");
  for (const char* name : {"checkpoint.safetensors", "metrics.jsonl", "table/map-1"})
    PublishFile(fs, folder.staged() / name, BytesOf(text));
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
  ExpectAtomic("out/metrics.jsonl", [](FileSystem& fs, const Path& path, std::string_view text) {
    PublishFolder(fs, path, text);
  });
}

TEST(Publish, ReplacesOnlyItsOwnKindOfFolderAndOnlyByForce) {
  const TempFolder folder;
  FileSystem& fs = LocalFileSystem();
  PublishFolder(fs, folder / "out", "old", /*force=*/false);
  EXPECT_THAT([&] { PublishFolder(fs, folder / "out", "new", false); },
              FailsWith(ErrorKind::kUsage, "pass --force"));
  fs.Rename(folder / "out/run.json", folder / "out/thesis.tex");
  EXPECT_THAT([&] { PublishFolder(fs, folder / "out", "new"); },
              FailsWith(ErrorKind::kUsage, "not even --force"));
  EXPECT_THAT(ReadBytes(folder / "out/thesis.tex"), testing::HasSubstr("old"));
}

TEST(Publish, AKillAtAnyCallSparesTheUsersFilesAndMixesNoTwoRuns) {
  for (int n = 0;; ++n) {
    SCOPED_TRACE(n);
    const TempFolder folder;
    const Path out = folder / "out";
    PublishFolder(LocalFileSystem(), out, "old");
    WriteBytes(out / "notes.md", "mine");
    WriteBytes(out / "table/map-of-paris", "mine too");
    FaultyFileSystem disk(folder.path());
    disk.DieAtCall(n / 2);
    try {
      PublishFolder(disk, out, "new");
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::kSystem) << error.what();
    }
    n % 2 == 0 ? disk.LosePower() : disk.Heal();
    const std::string text = ReadSealed(disk, out / kMarker, {"sluice-run", 1}).at("text");
    const bool looks_whole = std::filesystem::exists(out / "checkpoint.safetensors");
    for (const char* name : {"checkpoint.safetensors", "metrics.jsonl", "table/map-1"}) {
      if (looks_whole || std::filesystem::exists(out / name)) {
        ASSERT_EQ(ReadBytes(out / name), text) << name;
      }
    }

    PublishFolder(disk, out, "newer");
    ASSERT_THAT(disk.List(folder.path()), testing::ElementsAre("out"));
    ASSERT_THAT(disk.List(out), testing::ElementsAre("checkpoint.safetensors", "metrics.jsonl",
                                                     "notes.md", "run.json", "table"));
    ASSERT_EQ(ReadBytes(out / "table/map-1"), "newer");
    ASSERT_EQ(ReadBytes(out / "notes.md") + ReadBytes(out / "table/map-of-paris"), "minemine too");
    if (!disk.fault_fired()) break;
  }
}

TEST(Publish, AFileThatAppearsInTheOldFolderDuringTheWorkStays) {
  const TempFolder folder;
  FileSystem& fs = LocalFileSystem();
  PublishFolder(fs, folder / "out", "old");
  StagedFolder next(fs, folder / "out", FolderKind::kRun, /*force=*/true);
  WriteBytes(next.staged() / kMarker, "new");
  WriteBytes(folder / "out/notes.md", "mine");
  next.Commit();
  EXPECT_THAT(fs.List(folder / "out"), testing::ElementsAre("notes.md", "run.json"));
  EXPECT_EQ(ReadBytes(folder / "out/run.json"), "new");
}

TEST(Publish, AFolderThatAppearsDuringTheWorkKeepsItsFiles) {
  for (const std::string name : {"notes.md", "metrics.jsonl"}) {
    const TempFolder folder;
    StagedFolder next(LocalFileSystem(), folder / "out", FolderKind::kRun, /*force=*/true);
    WriteBytes(next.staged() / kMarker, "new");
    LocalFileSystem().CreateFolders(folder / "out");
    WriteBytes(folder / "out" / name, "mine");
    if (name == "notes.md") {
      next.Commit();
      EXPECT_EQ(ReadBytes(folder / "out/run.json"), "new");
    } else {
      EXPECT_THAT([&] { next.Commit(); }, FailsWith(ErrorKind::kUsage, name));
    }
    EXPECT_EQ(ReadBytes(folder / "out" / name), "mine");
  }
}

TEST(Publish, ASecondWriterOfAFileIsRefusedAndHarmsNothing) {
  const TempFolder folder;
  StagedFile first(LocalFileSystem(), folder / "out");
  first.Append(BytesOf("first"));
  EXPECT_THAT([&] { PublishFile(LocalFileSystem(), folder / "out", BytesOf("second")); },
              FailsWith(ErrorKind::kUsage, "another job"));
  first.Commit();
  EXPECT_EQ(ReadBytes(folder / "out"), "first");
}

TEST(Publish, TheLockIsOnARegularFileThatFollowsTheFolderAndGoesWithTheLock) {
  const TempFolder folder;
  FileSystem& fs = LocalFileSystem();
  fs.CreateFolders(folder / "a");
  WriteBytes(folder / "a" / kLockName, "");  // As a killed job leaves it.
  auto lock = fs.TryLock(folder / "a");
  ASSERT_NE(lock, nullptr);
  fs.Rename(folder / "a", folder / "b");
  EXPECT_EQ(fs.TryLock(folder / "b"), nullptr);
  EXPECT_NE(flock(fs.Reopen(folder / "b" / kLockName, Access::kBuffered)->descriptor(),
                  LOCK_EX | LOCK_NB),
            0);
  lock.reset();
  EXPECT_THAT(fs.List(folder / "b"), testing::IsEmpty());
}

TEST(Publish, RefusesASecondWriterAndLeavesNothingIfAbandoned) {
  const TempFolder folder;
  {
    const StagedFolder first(LocalFileSystem(), folder / "out", FolderKind::kRun, false);
    EXPECT_THAT([&] { PublishFolder(LocalFileSystem(), folder / "out", "text"); },
                FailsWith(ErrorKind::kUsage, "another job"));
    EXPECT_TRUE(std::filesystem::exists(first.staged()));
  }
  EXPECT_THAT(LocalFileSystem().List(folder.path()), testing::IsEmpty());
}

}  // namespace
}  // namespace sluice::test
