#pragma once

#include <cerrno>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "storage/io/file_system.h"

namespace sluice::test {

// The local file system, with a call that fails and a power cut. It models what is durable under
// `root`: a file's bytes as of its last Sync, and a folder's entries as of its last SyncFolder.
// Whatever is there at construction is durable. Reads that go round the seam by descriptor, as
// io_uring's and mmap's do, never fail, so use IoBackend::kPread.
class FaultyFileSystem final : public FileSystem {
 public:
  explicit FaultyFileSystem(Path root);

  // Call `n` from now, counted from 0 over this object and its files, fails. A write is then left
  // half done, and a read leaves rubbish; any other call has no effect.
  void FailCall(int64_t n, int error_number = ENOSPC);
  // That call and every later one fail, as if the process had been killed before it.
  void DieAtCall(int64_t n);
  bool fault_fired() const;
  // Forgets the fault, but not that it fired.
  void Heal();

  // From now on, this is a file system without hard links.
  void RefuseLinks() { links_ = false; }

  // Heals, and puts `root` back to what is durable. No file may be open.
  void LosePower();

  std::unique_ptr<File> Open(const Path& path, Access access) override;
  std::unique_ptr<File> OpenPipe(const Path& path) override;
  std::unique_ptr<File> Create(const Path& path, Access access) override;
  std::unique_ptr<File> Reopen(const Path& path, Access access) override;
  std::unique_ptr<File> CreateUnnamed(const Path& folder, Access access) override;
  PathKind KindOf(const Path& path) override;
  FileStamp StampOf(const Path& path) override;
  std::vector<std::string> List(const Path& folder) override;
  uint64_t FreeSpace(const Path& folder) override;
  void CreateFolders(const Path& folder) override;
  void Rename(const Path& from, const Path& to) override;
  bool Link(const Path& from, const Path& to) override;
  void Remove(const Path& path) override;
  void SyncFolder(const Path& folder) override;
  std::unique_ptr<FolderLock> TryLock(const Path& folder) override;

 private:
  class FaultyFile;
  struct Node;
  using Entries = std::map<std::string, std::shared_ptr<Node>>;

  void Count(const Path& path, std::string_view action);
  // The entry for `path` in its folder, which it may add as null. Null outside the root.
  std::shared_ptr<Node>* Slot(const Path& path);
  static std::shared_ptr<Node> Load(const Path& path);
  static void Restore(const Node& folder, const Path& path);

  Path root_;
  std::shared_ptr<Node> tree_;
  mutable std::mutex mutex_;
  int64_t countdown_ = -1;
  int error_number_ = 0;
  bool dying_ = false;
  bool fired_ = false;
  bool links_ = true;
};

}  // namespace sluice::test
