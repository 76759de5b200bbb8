#include "storage/format/publish.h"

#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <set>
#include <utility>

#include "storage/base/fail.h"
#include "storage/format/checksum.h"
#include "storage/io/paths.h"

namespace sluice {
namespace {

Path WithSuffix(Path path, std::string_view suffix) { return path += suffix; }

Path StagedPathOf(const Path& path) {
  const Path target = FollowLinks(path);
  return IsMountPoint(target) ? target / kPartialSuffix : WithSuffix(target, kPartialSuffix);
}

// The lock lasts while the file is open. As for a folder, a file system may have none.
std::unique_ptr<File> Locked(std::unique_ptr<File> file) {
  if (flock(file->descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    Fail(ErrorKind::kUsage, "{}: another job is writing it; wait for it, or choose another name",
         file->path().string());
  }
  return file;
}

// Empties neither the target of a link under that name, nor the work of a living writer.
std::unique_ptr<File> CreateStaged(FileSystem& fs, const Path& staged) {
  if (IsLink(staged)) fs.Remove(staged);
  if (fs.KindOf(staged) == PathKind::kFile) Locked(fs.Reopen(staged, Access::kBuffered));
  return Locked(fs.Create(staged, Access::kBuffered));
}

// Removes `entries` of `folder` in order, but no folder that still holds something.
void RemoveEntries(FileSystem& fs, const Path& folder, std::span<const Path> entries) {
  for (const Path& entry : entries) {
    const Path path = entry.empty() ? folder : folder / entry;
    if (IsLink(path) || fs.KindOf(path) != PathKind::kFolder || fs.List(path).empty())
      fs.Remove(path);
  }
}

// Whatever else has appeared there since CheckLeftovers stays.
void RemoveLeftovers(FileSystem& fs, const Path& folder) {
  if (fs.KindOf(folder) != PathKind::kFolder) return;
  std::vector<Path> entries = TakeInventory(fs, folder, FolderKind::kLeftovers).own;
  entries.insert(entries.end(), {kLockName, ""});
  RemoveEntries(fs, folder, entries);
}

void RefuseNamesInTheWay(const Path& folder, FolderKind kind, const Inventory& inventory) {
  for (const Path& entry : inventory.foreign) {
    if (!IsReserved(kind, entry)) continue;
    Fail(ErrorKind::kUsage,
         "{}: is not a file of the {} that is there, but the new one may need its name; move it",
         (folder / entry).string(), Name(kind));
  }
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
      file_(CreateStaged(fs, staged_)) {}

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

void CheckFolderIsFree(FileSystem& fs, const Path& path, FolderKind kind, bool force) {
  const Path target = FollowLinks(path);
  if (const Path name = target.filename(); name.empty() || name == "." || name == "..") {
    Fail(ErrorKind::kUsage, "\"{}\" cannot be the output; name a new folder", path.string());
  }
  for (const Path& leftovers : LeftoverFolders(target)) CheckLeftovers(fs, leftovers);
  const PathKind found = fs.KindOf(target);
  if (found == PathKind::kMissing) return;
  if (found == PathKind::kFolder && std::ranges::all_of(fs.List(target), IsHousekeeping)) return;
  if (!IsProven(fs, target, kind)) {
    Fail(ErrorKind::kUsage,
         "{}: exists and has no {} that Sluice wrote, so not even --force replaces it; choose "
         "another name",
         path.string(), MarkerOf(kind));
  }
  if (!force) {
    Fail(ErrorKind::kUsage, "{}: already exists; pass --force to replace it", path.string());
  }
  RefuseNamesInTheWay(path, kind, TakeInventory(fs, target, kind));
}

Path StagingParent(const Path& path) {
  const Path target = FollowLinks(path);
  std::error_code unreachable;
  const bool inside = std::filesystem::is_directory(target, unreachable) && IsMountPoint(target);
  return inside ? target : FolderOf(target);
}

std::vector<Path> LeftoverFolders(const Path& path) {
  return {StagedPathOf(path), WithSuffix(FollowLinks(path), kReplacedSuffix)};
}

// Data sets of one name may share a scratch folder.
Path ImportWorkFolder(const Path& scratch, const Path& dataset) {
  const Path whole = RealPath(dataset);
  return scratch / fmt::format("{}.{:.8}{}", whole.filename().string(),
                               HexDigest(Hash(BytesOf(whole.string()))), kWorkSuffix);
}

void CheckLeftovers(FileSystem& fs, const Path& folder) {
  const PathKind found = IsLink(folder) ? PathKind::kOther : fs.KindOf(folder);
  if (found == PathKind::kMissing) return;
  Path foreign = folder;
  if (found == PathKind::kFolder) {
    const Inventory inventory = TakeInventory(fs, folder, FolderKind::kLeftovers);
    if (inventory.foreign.empty()) return;
    foreign /= inventory.foreign.front();
  }
  Fail(ErrorKind::kUsage,
       "{}: was not written by Sluice, which needs {} for its unfinished work; move it",
       foreign.string(), folder.filename().string());
}

std::unique_ptr<FolderLock> LockFolder(FileSystem& fs, const Path& folder) {
  auto lock = fs.TryLock(folder);
  if (!lock) {
    Fail(ErrorKind::kUsage, "{}: another job is writing here; wait for it, or choose another name",
         folder.string());
  }
  return lock;
}

StagedFolder::StagedFolder(FileSystem& fs, const Path& path, FolderKind kind, bool force,
                           Leftovers leftovers)
    : fs_(fs),
      kind_(kind),
      path_(FollowLinks(path)),
      staged_(StagedPathOf(path_)),
      replaced_(WithSuffix(path_, kReplacedSuffix)) {
  CheckFolderIsFree(fs, path, kind, force);
  if (fs.KindOf(path_) == PathKind::kFolder) replaced_lock_ = LockFolder(fs, path_);
  fs.CreateFolders(staged_);
  lock_ = LockFolder(fs, staged_);
  if (leftovers == Leftovers::kClear) Clear();
}

void StagedFolder::Clear() {
  RemoveEntries(fs_, staged_, TakeInventory(fs_, staged_, FolderKind::kLeftovers).own);
}

StagedFolder::~StagedFolder() {
  if (!lock_) return;
  try {
    Clear();
    lock_.reset();  // NFS cannot remove a folder in which a file is open.
    if (fs_.List(staged_).empty()) fs_.Remove(staged_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next writer clears it.
  }
}

std::unique_ptr<FolderLock> StagedFolder::Commit() {
  fs_.SyncFolder(staged_);
  // The folder may have appeared meanwhile, as it does if --scratch is inside it.
  if (!replaced_lock_ && fs_.KindOf(path_) == PathKind::kFolder)
    replaced_lock_ = LockFolder(fs_, path_);
  const bool stays =
      replaced_lock_ && (IsMountPoint(path_) || !TakeInventory(fs_, path_, kind_).foreign.empty());
  return stays ? CommitInPlace() : CommitWhole();
}

std::unique_ptr<FolderLock> StagedFolder::CommitWhole() {
  RemoveLeftovers(fs_, replaced_);
  // The old folder stays whole, under another name, until the new one is durable.
  if (replaced_lock_) fs_.Rename(path_, replaced_);
  try {
    fs_.Rename(staged_, path_);
  } catch (const Error&) {
    if (replaced_lock_) fs_.Rename(replaced_, path_);
    throw;
  }
  std::unique_ptr<FolderLock> lock = std::move(lock_);
  fs_.SyncFolder(FolderOf(path_));
  replaced_lock_.reset();
  RemoveLeftovers(fs_, replaced_);
  return lock;
}

// At each step a marker is there that accounts for every file of Sluice's, and the files of the old
// folder and of the new are never mixed.
std::unique_ptr<FolderLock> StagedFolder::CommitInPlace() {
  const FolderKind kind = kind_;
  const Path marker(MarkerOf(kind));
  Inventory old = TakeInventory(fs_, path_, kind);
  RefuseNamesInTheWay(path_, kind, old);
  const std::vector<Path> fresh = TakeInventory(fs_, staged_, FolderKind::kLeftovers).own;
  std::set<Path> folders = {path_};
  for (const Path& entry : fresh) folders.insert((path_ / entry).parent_path());
  const auto sync = [&] {
    for (const Path& folder : folders) fs_.SyncFolder(folder);
  };

  std::erase(old.own, marker);
  // A checkpoint is the first to go and the last to come, also across a power cut.
  const size_t first = std::min<size_t>(old.own.size(), 1);
  RemoveEntries(fs_, path_, std::span(old.own).first(first));
  fs_.SyncFolder(path_);
  RemoveEntries(fs_, path_, std::span(old.own).subspan(first));
  for (const Path& folder : folders) fs_.CreateFolders(folder);
  sync();
  fs_.Rename(staged_ / marker, path_ / marker);
  sync();
  for (const Path& entry : fresh | std::views::reverse) {
    if (entry == fresh.front()) sync();
    if (fs_.KindOf(staged_ / entry) == PathKind::kFolder) {
      fs_.CreateFolders(path_ / entry);
    } else if (entry != marker) {
      fs_.Rename(staged_ / entry, path_ / entry);
    }
  }
  sync();
  lock_.reset();
  RemoveLeftovers(fs_, staged_);
  return std::move(replaced_lock_);
}

}  // namespace sluice
