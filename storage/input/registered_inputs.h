// The disk, and beside it the inputs that a host keeps in memory, each under a path of its own.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "storage/input/arrow_table.h"
#include "storage/io/overlay.h"

namespace sluice {

class RegisteredInputs final : public FileSystemOverlay {
 public:
  using Pieces = std::vector<std::span<const std::byte>>;
  using FileSystemOverlay::FileSystemOverlay;

  // The next two return the input's path, and replace any input of that name. No job may be reading
  // that one.
  Path AddFile(std::string_view name, Pieces pieces);
  Path AddTable(std::string_view name, ArrowArrayStream& stream);
  void Clear();

  // The table that `fs` has registered at `path`, or null.
  static const ArrowBatches* TableAt(FileSystem& fs, const Path& path);

  std::unique_ptr<File> Open(const Path& path, Access access) override;
  PathKind KindOf(const Path& path) override;
  FileStamp StampOf(const Path& path) override;

 private:
  struct Entry {
    Pieces pieces;  // A table has none, so its file is empty.
    std::unique_ptr<ArrowBatches> table;
    FileStamp stamp;
  };

  Path Add(std::string_view name, Entry entry);
  const Entry* EntryAt(const Path& path);

  std::mutex mutex_;
  std::map<Path, Entry> entries_;
};

}  // namespace sluice
