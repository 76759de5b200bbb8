#include "storage/import/space.h"

#include <algorithm>

#include "storage/base/fail.h"

namespace sluice {

uint64_t LeastImportMemory(uint64_t feature_dim) {
  return std::max(MiB(8), MiB(4) + (2 * feature_dim * kBytesPerFeatureColumn));
}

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
