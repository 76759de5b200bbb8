// Outputs appear whole or not at all: write under another name, fsync, rename, fsync.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "storage/io/file_system.h"

namespace sluice {

// Ends the name of anything that is still being written.
inline constexpr std::string_view kPartialSuffix = ".sluice-partial";

// A file that takes its name at Commit, and is removed if that never comes.
class StagedFile {
 public:
  StagedFile(FileSystem& fs, Path path);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void Append(std::span<const std::byte> data);
  // Replaces any file of that name.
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
// `force` is set and it is a folder that holds `marker`. So --force never deletes a stranger's
// files.
void CheckFolderIsFree(FileSystem& fs, const Path& path, std::string_view marker, bool force);

// A folder that takes its name at Commit, and is removed if that never comes. It clears what a
// killed writer left, and refuses to start beside a living one.
class StagedFolder {
 public:
  // A writer that can resume keeps them, and calls Clear if they turn out to be of no use.
  enum class Leftovers { kClear, kKeep };

  // See CheckFolderIsFree for `marker` and `force`.
  StagedFolder(FileSystem& fs, const Path& path, std::string_view marker, bool force,
               Leftovers leftovers = Leftovers::kClear);
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;
  ~StagedFolder();

  // Where to write. The caller syncs each file.
  const Path& staged() const { return staged_; }
  void Clear();
  // Stops writing, and leaves the folder for a later writer to resume.
  void Suspend() { lock_.reset(); }

  // Returns the lock on the folder, for a caller that goes on writing there.
  std::unique_ptr<FolderLock> Commit();

 private:
  FileSystem& fs_;
  Path path_;
  Path staged_;
  Path replaced_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<FolderLock> replaced_lock_;
};

// For cleaning up after an error, which is the one worth reporting.
void RemoveQuietly(FileSystem& fs, const Path& path) noexcept;

// Throws if another job holds the folder.
std::unique_ptr<FolderLock> LockFolder(FileSystem& fs, const Path& folder);

}  // namespace sluice
