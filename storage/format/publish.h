// Outputs appear whole or not at all: write under another name, fsync, rename, fsync.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/format/own_files.h"
#include "storage/io/file_system.h"
#include "storage/io/working_names.h"

namespace sluice {

// A file that takes its name at Commit, and is removed if that never comes.
class StagedFile {
 public:
  StagedFile(FileSystem& fs, Path path);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void Append(std::span<const std::byte> data);
  // Gives the file its name, replacing any file or link of that name. For a user's path, pass
  // FollowLinks(path).
  void Commit();

 private:
  FileSystem& fs_;
  Path path_;
  Path staged_;
  std::unique_ptr<File> file_;
  uint64_t size_ = 0;
};

void PublishFile(FileSystem& fs, const Path& path, std::span<const std::byte> data);

// Throws unless a new folder may take the name `path`: nothing is there, or an empty folder, or
// `force` is set and its marker proves that Sluice wrote it as that `kind`.
void CheckFolderIsFree(FileSystem& fs, const Path& path, FolderKind kind, bool force);

// The folder that holds the output `path` while it is written: beside the end of any links, or
// inside the output if that is a mount point. Scratch files go there too, by default.
Path StagingParent(const Path& path);

// The folders in which a killed writer of `path` may have left files, which the next one clears.
std::vector<Path> LeftoverFolders(const Path& path);

// Where an import of `dataset` keeps what it needs in order to resume.
Path ImportWorkFolder(const Path& scratch, const Path& dataset);

// Throws kUsage if one of those folders holds anything that Sluice does not write.
void CheckLeftovers(FileSystem& fs, const Path& folder);

// A folder that takes its name at Commit, and is removed if that never comes. It clears what a
// killed writer left, and refuses to start beside a living one. If the name is a link, it is
// followed.
//
// Commit renames the whole folder, unless the old one is a mount point or holds files of the
// user's. That one stays, with those files, and Sluice's own are exchanged one by one. A kill in
// between leaves it incomplete, which no reader accepts and --force replaces.
class StagedFolder {
 public:
  // A writer that can resume keeps leftovers, and calls Clear if they turn out to be of no use.
  enum class Leftovers { kClear, kKeep };

  // See CheckFolderIsFree for `kind` and `force`.
  StagedFolder(FileSystem& fs, const Path& path, FolderKind kind, bool force,
               Leftovers leftovers = Leftovers::kClear);
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;
  ~StagedFolder();

  // Where to write. The caller syncs each file.
  const Path& staged() const { return staged_; }
  void Clear();
  // Stops writing, and leaves the folder for a later writer to resume.
  void Suspend() { lock_.reset(); }

  // Gives the folder its name. Returns its lock, for a caller that goes on writing there.
  std::unique_ptr<FolderLock> Commit();

 private:
  std::unique_ptr<FolderLock> CommitWhole();
  std::unique_ptr<FolderLock> CommitInPlace();

  FileSystem& fs_;
  FolderKind kind_;
  Path path_;
  Path staged_;
  Path replaced_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<FolderLock> replaced_lock_;
};

// Removes `path` and ignores failures. It is for cleaning up after an error, which is the one worth
// reporting.
void RemoveQuietly(FileSystem& fs, const Path& path) noexcept;

// Locks `folder`. Throws if another job holds it.
std::unique_ptr<FolderLock> LockFolder(FileSystem& fs, const Path& folder);

}  // namespace sluice
