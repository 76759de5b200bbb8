#include "storage/import/space.h"

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/import/state.h"

namespace sluice {

void RequireRoomForNames(const BufferManager& memory, uint64_t bytes, uint64_t most,
                         std::string_view what) {
  if (3 * bytes <= memory.limit()) return;
  memory.Require(memory.available() + (3 * std::max(bytes, most)) - memory.limit(), what);
}

void HoldNames(const ImportJob& job, uint64_t more) {
  uint64_t count = more;
  uint64_t bytes = 16 * more;
  const auto add = [&](const std::string& name) {
    ++count;
    bytes += name.size();
  };
  for (const NodeTable& table : job.state.node_tables) {
    for (const RawColumn& column : table.columns) {
      add(column.name);
      for (const std::string& category : column.categories) add(column.name + category);
    }
  }
  std::ranges::for_each(job.state.schema.labels, add);
  std::ranges::for_each(job.state.schema.relations, add);
  count = std::max<uint64_t>(count, job.state.class_of_code.size());

  BufferManager& memory = job.resources.memory;
  const uint64_t held = NameBytes(count, bytes);
  job.names = {};
  RequireRoomForNames(memory, held, held, fmt::format("holding {} columns and classes", count));
  job.names = memory.Reserve(held, "the names of columns and classes");
}

uint64_t LeastImportMemory(uint64_t feature_dim) {
  return std::max(MiB(8), MiB(4) + (2 * feature_dim * kBytesPerFeatureColumn));
}

uint64_t DatasetBytes(const Manifest& manifest) {
  uint64_t total = 0;
  for (const auto& [name, shape] : ColumnShapes(manifest))
    total += BlockFile::BytesOnDisk(shape.bytes());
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
