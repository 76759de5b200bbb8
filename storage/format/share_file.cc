#include "storage/format/share_file.h"

#include <fmt/format.h>

#include "storage/format/block_stream.h"

namespace sluice {
namespace {

void CopyBlockFile(const Resources& resources, const BlockFile& file, const Path& stem) {
  resources.monitor.NoticeOnce(fmt::format(
      "{}: its files cannot be linked to the output, so they are copied; to share their bytes, "
      "write the output on the same file system, which must allow hard links",
      FolderOf(file.stem()).string()));
  const uint64_t buffer_bytes = StreamBufferBytes(resources.memory);
  const auto in = StreamOf(resources.memory, file, buffer_bytes);
  BlockFileWriter out(resources, stem, buffer_bytes);
  while (const size_t ready = in->Peek().size()) {
    resources.monitor.CheckStop();
    CopyBytes(*in, ready, out);
  }
  out.Finish();
}

}  // namespace

FileRecord ShareFile(const Resources& resources, const BlockFile& file, const Path& stem,
                     WithoutLinks fallback) {
  FileSystem& fs = resources.fs;
  const auto [data, sums] = BlockFile::PathsOf(file.stem());
  const auto [new_data, new_sums] = BlockFile::PathsOf(stem);
  if (!fs.Link(data, new_data) || !fs.Link(sums, new_sums)) {
    fs.Remove(new_data);
    if (fallback == WithoutLinks::kMove) {
      fs.Rename(data, new_data);
      fs.Rename(sums, new_sums);
    } else {
      CopyBlockFile(resources, file, stem);
    }
  }
  // The old name may have come to mean another file since it was opened.
  FileRecord record = file.Record();
  BlockFile::Open(resources, stem, record);
  return record;
}

}  // namespace sluice
