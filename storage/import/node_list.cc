#include "storage/import/node_list.h"

#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/input/table.h"

namespace sluice {

std::unique_ptr<BlockFile> ReadNodeList(const Resources& resources, const StoredDataset& dataset,
                                        const Path& file) {
  DataCheck check;
  BlockFileWriter writer(resources, kLeastStreamBuffer);
  for (const Source& source : ListSources(resources.fs, {&file, 1})) {
    const auto table = OpenTable(resources, source, {.role = Role::kNodeList}, check);
    for (Batch batch; (batch = table->Next()).rows() > 0;) {
      for (size_t row = 0; row < batch.rows(); ++row) {
        Digits spare;
        const auto node = ParseCanonical(TextOf(batch.row(row)[0], spare));
        if (!node || *node >= dataset.info().nodes) {
          Fail(ErrorKind::kInput, "{}: node {} is not in {}", table->info().Where(batch.lines[row]),
               Quote(batch.row(row)[0]), dataset.folder().string());
        }
        writer.AppendValue(*node);
      }
    }
  }
  check.ThrowIfFailed();
  return writer.FinishAndOpen();
}

}  // namespace sluice
