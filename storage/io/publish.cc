#include "storage/io/publish.h"

#include <utility>

#include "storage/base/fail.h"

namespace sluice {
namespace {

Path WithSuffix(Path path, std::string_view suffix) { return path += suffix; }

Path WithoutTrailingSlash(const Path& path) {
  return path.has_filename() ? path : path.parent_path();
}

}  // namespace

void RemoveQuietly(FileSystem& fs, const Path& path) noexcept {
  try {
    fs.Remove(path);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next writer clears it.
  }
}

StagedFile::StagedFile(FileSystem& fs, Path path)
    : fs_(fs),
      path_(std::move(path)),
      staged_(WithSuffix(path_, kPartialSuffix)),
      file_(fs.Create(staged_, Access::kBuffered)) {}

StagedFile::~StagedFile() {
  if (file_) RemoveQuietly(fs_, staged_);
}

void StagedFile::Append(std::span<const std::byte> data) {
  file_->WriteAt(size_, data);
  size_ += data.size();
}

void StagedFile::Commit() {
  file_->Sync();
  fs_.Rename(staged_, path_);
  file_.reset();
  fs_.SyncFolder(FolderOf(path_));
}

void PublishFile(FileSystem& fs, const Path& path, std::span<const std::byte> data) {
  StagedFile file(fs, path);
  file.Append(data);
  file.Commit();
}

void CheckFolderIsFree(FileSystem& fs, const Path& path, std::string_view marker, bool force) {
  const Path name = WithoutTrailingSlash(path).filename();
  if (name.empty() || name == "." || name == "..") {
    Fail(ErrorKind::kUsage, "\"{}\" cannot be the output; name a new folder", path.string());
  }
  const PathKind kind = fs.KindOf(path);
  if (kind == PathKind::kMissing || (kind == PathKind::kFolder && fs.List(path).empty())) return;
  if (kind != PathKind::kFolder || fs.KindOf(path / marker) != PathKind::kFile) {
    Fail(ErrorKind::kUsage,
         "{}: exists and has no {}, so not even --force replaces it; choose another name",
         path.string(), marker);
  }
  if (!force) {
    Fail(ErrorKind::kUsage, "{}: already exists; pass --force to replace it", path.string());
  }
}

std::unique_ptr<FolderLock> LockFolder(FileSystem& fs, const Path& folder) {
  auto lock = fs.TryLock(folder);
  if (!lock) {
    Fail(ErrorKind::kUsage, "{}: another job is writing here; wait for it, or choose another name",
         folder.string());
  }
  return lock;
}

StagedFolder::StagedFolder(FileSystem& fs, const Path& path, std::string_view marker, bool force,
                           Leftovers leftovers)
    : fs_(fs),
      path_(WithoutTrailingSlash(path)),
      staged_(WithSuffix(path_, kPartialSuffix)),
      replaced_(WithSuffix(path_, ".sluice-replaced")) {
  CheckFolderIsFree(fs, path_, marker, force);
  if (fs.KindOf(path_) == PathKind::kFolder) replaced_lock_ = LockFolder(fs, path_);
  fs.CreateFolders(staged_);
  lock_ = LockFolder(fs, staged_);
  if (leftovers == Leftovers::kClear) Clear();
}

void StagedFolder::Clear() {
  for (const std::string& name : fs_.List(staged_)) fs_.Remove(staged_ / name);
}

StagedFolder::~StagedFolder() {
  if (lock_) RemoveQuietly(fs_, staged_);
}

std::unique_ptr<FolderLock> StagedFolder::Commit() {
  fs_.SyncFolder(staged_);
  if (replaced_lock_) {
    // The old folder stays whole, under another name, until the new one is durable.
    fs_.Remove(replaced_);
    fs_.Rename(path_, replaced_);
  }
  try {
    fs_.Rename(staged_, path_);
  } catch (const Error&) {
    if (replaced_lock_) fs_.Rename(replaced_, path_);
    throw;
  }
  std::unique_ptr<FolderLock> lock = std::move(lock_);
  fs_.SyncFolder(FolderOf(path_));
  fs_.Remove(replaced_);
  return lock;
}

}  // namespace sluice
