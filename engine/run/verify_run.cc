#include "engine/run/verify_run.h"

#include "engine/run/run_folder.h"
#include "engine/run/trained_links.h"
#include "engine/run/trained_nodes.h"
#include "storage/dataset/saved_ids.h"

namespace sluice {
namespace {

// A kill may leave the log behind the checkpoint, or one epoch ahead of it, but only until the run
// has finished.
void VerifyMetrics(FileSystem& fs, const Path& path, const std::string& whole, bool finished) {
  if (!finished && fs.KindOf(path) == PathKind::kMissing) return;
  const std::string found = ReadFile(fs, path, whole.size() + kHistoryBytesPerEpoch);
  if (finished ? found != whole : !whole.starts_with(found) && !found.starts_with(whole)) {
    Fail(ErrorKind::kDamaged, "{}: does not match the checkpoint; `--resume` writes it again",
         path.string());
  }
}

}  // namespace

void VerifySharedFiles(const Resources& resources, const Path& folder, SharedRunFiles files,
                       VerifyReport& report) {
  FileSystem& fs = resources.fs;
  VerifyMetrics(fs, folder / kMetricsName, files.metrics, files.results.finished);
  if (const std::optional<FileRecord>& record = files.results.trained_nodes)
    VerifyTrainedNodes(resources, folder, *record, report);
  VerifyTrainedLinks(resources, folder, report);
  if (files.table_shape) {
    if (files.has_ids) VerifySavedIdMap(resources, folder / kIdsFolder, report);
    VerifyTable(resources, folder, *files.table_shape, files.table, report);
  }
  VerifyVectors(resources, folder, files.results.vectors, report);
  files.checked.insert(files.checked.end(), {kRunConfigName, kMetricsName});
  for (const std::string_view name : files.checked) {
    if (fs.KindOf(folder / name) == PathKind::kMissing) continue;
    ++report.files;
    report.bytes += fs.Open(folder / name, Access::kBuffered)->Size();
  }
}

}  // namespace sluice
