#include <gmock/gmock.h>

#include "storage/io/file_system.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

TEST(LocalRemove, TakesAWholeTreeAndFollowsNoLink) {
  const TempFolder home;
  FileSystem& fs = LocalFileSystem();
  const Path tree = home.path() / "tree";
  const Path kept = home.path() / "kept";
  fs.CreateFolders(tree / "a/b/empty");
  fs.CreateFolders(kept);
  WriteBytes(tree / "a/b/.hidden", "x");
  WriteBytes(kept / "file", "kept");
  for (const Path& folder : {home.path(), tree / "a"}) {
    std::filesystem::create_symlink(kept, folder / "to-folder");
    std::filesystem::create_symlink(kept / "file", folder / "to-file");
    std::filesystem::create_symlink("nowhere", folder / "dangling");
  }
  for (const char* name : {"tree", "to-folder", "to-file", "dangling", "absent", "absent/inner"})
    fs.Remove(home.path() / name);
  EXPECT_THAT(fs.List(home.path()), testing::ElementsAre("kept"));
  EXPECT_EQ(ReadBytes(kept / "file"), "kept");
  EXPECT_THROW(fs.Remove(kept / "file/inner"), Error);
}

}  // namespace
}  // namespace sluice::test
