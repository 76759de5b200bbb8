#include "storage/import/space.h"

#include "storage/base/fail.h"

namespace sluice {

// A column costs a cell, a name, its statistics, and a value in each of a few buffers.
uint64_t LeastImportMemory(uint64_t feature_dim) { return MiB(6) + (feature_dim * 256); }

uint64_t DatasetBytes(const Manifest& manifest) {
  uint64_t total = 0;
  for (const auto& [name, bytes] : ExpectedFiles(manifest)) total += BlockFile::BytesOnDisk(bytes);
  return total;
}

void RequireDiskSpace(FileSystem& fs, const Path& dataset, uint64_t bytes) {
  Path folder = FolderOf(dataset);
  while (fs.KindOf(folder) == PathKind::kMissing) folder = FolderOf(folder);
  const uint64_t space = fs.FreeSpace(folder);
  if (bytes > space) {
    Fail(ErrorKind::kSystem,
         "{}: needs about {} but its disk has {} free; free some, or use another", dataset.string(),
         FormatBytes(bytes), FormatBytes(space));
  }
}

}  // namespace sluice
