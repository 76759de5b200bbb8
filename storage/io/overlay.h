#pragma once

#include "storage/io/file_system.h"

namespace sluice {

// A file system that passes every call to another. A derived class overrides those for its own
// paths.
class FileSystemOverlay : public FileSystem {
 public:
  explicit FileSystemOverlay(FileSystem& disk) : disk_(disk) {}

  // The overlay of this type that `fs` is, or that lies under it. Null if there is none.
  template <typename Overlay>
  static Overlay* Find(FileSystem& fs) {
    if (auto* found = dynamic_cast<Overlay*>(&fs)) return found;
    auto* const other = dynamic_cast<FileSystemOverlay*>(&fs);
    return other == nullptr ? nullptr : Find<Overlay>(other->disk_);
  }

  std::unique_ptr<File> Open(const Path& path, Access access) override {
    return disk_.Open(path, access);
  }
  std::unique_ptr<File> OpenPipe(const Path& path) override { return disk_.OpenPipe(path); }
  std::unique_ptr<File> Create(const Path& path, Access access) override {
    return disk_.Create(path, access);
  }
  std::unique_ptr<File> Reopen(const Path& path, Access access) override {
    return disk_.Reopen(path, access);
  }
  std::unique_ptr<File> CreateUnnamed(const Path& folder, Access access) override {
    return disk_.CreateUnnamed(folder, access);
  }
  PathKind KindOf(const Path& path) override { return disk_.KindOf(path); }
  FileStamp StampOf(const Path& path) override { return disk_.StampOf(path); }
  std::vector<std::string> List(const Path& folder) override { return disk_.List(folder); }
  uint64_t FreeSpace(const Path& folder) override { return disk_.FreeSpace(folder); }
  void CreateFolders(const Path& folder) override { disk_.CreateFolders(folder); }
  void Rename(const Path& from, const Path& to) override { disk_.Rename(from, to); }
  bool Link(const Path& from, const Path& to) override { return disk_.Link(from, to); }
  void Remove(const Path& path) override { disk_.Remove(path); }
  void SyncFolder(const Path& folder) override { disk_.SyncFolder(folder); }
  std::unique_ptr<FolderLock> TryLock(const Path& folder) override { return disk_.TryLock(folder); }

 protected:
  FileSystem& disk() const { return disk_; }

 private:
  FileSystem& disk_;
};

}  // namespace sluice
