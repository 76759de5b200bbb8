#include "storage/open/open_results.h"

#include <cerrno>

#include "storage/base/fail.h"
#include "storage/input/cell.h"
#include "storage/io/paths.h"
#include "storage/io/working_names.h"
#include "storage/output/job_files.h"
#include "storage/output/memory_results.h"
#include "storage/output/npy_results.h"
#include "storage/output/text_results.h"
#include "storage/parquet/parquet.h"

namespace sluice {
namespace {

ResultFormat FormatOf(const ResultSpec& spec) {
  if (spec.path == ResultCollector::path()) return ResultFormat::kMemory;
  const std::string extension = Lower(spec.path.extension().string());
  if (extension == ".csv") return ResultFormat::kCsv;
  if (IsParquetName(spec.path)) return ResultFormat::kParquet;
  if (extension == ".npy") return ResultFormat::kNpy;
  if (extension == ".txt" && spec.vectors() && spec.column_names.empty())
    return ResultFormat::kWord2Vec;
  if (spec.assignment && IsMetisPartName(spec.path)) return ResultFormat::kMetisParts;
  Fail(ErrorKind::kUsage, "{} is \"{}\", but must end in .csv, .parquet or .npy, or for {}",
       spec.assignment ? "--assignment" : "--out", spec.path.string(),
       spec.assignment ? "METIS's format in .part or .part.N" : "embeddings in .txt");
}

// The user has not named this file, so --force covers it only as the companion of an older matrix,
// or of one that a kill left unfinished.
void CheckIdsFileIsFree(FileSystem& fs, const Path& matrix, bool force) {
  const Path ids = IdsPathOf(matrix);
  Path unfinished = FollowLinks(matrix);
  unfinished += kPartialSuffix;
  if (fs.KindOf(ids) == PathKind::kFile && fs.KindOf(matrix) == PathKind::kMissing &&
      fs.KindOf(unfinished) == PathKind::kMissing) {
    Fail(ErrorKind::kUsage,
         "{}: already exists, and would pass for the ids of {}; move it, or choose another name",
         ids.string(), matrix.string());
  }
  CheckFileIsFree(fs, ids, force);
}

}  // namespace

bool IsParquetName(const Path& path) { return Lower(path.extension().string()) == ".parquet"; }

bool IsMetisPartName(const Path& path) {
  const std::string extension = path.extension().string();
  const bool numbered = !extension.empty() && ParseCanonical(extension.substr(1));
  return Lower((numbered ? path.stem() : path).extension().string()) == ".part";
}

void CheckResultFile(FileSystem& fs, const ResultSpec& spec, bool force) {
  const ResultFormat format = FormatOf(spec);
  if (format == ResultFormat::kWord2Vec && (spec.times || spec.labelled_pairs)) {
    Fail(ErrorKind::kUsage,
         "{}: word2vec text has no place for each row's {}; write .parquet, .csv or .npy",
         spec.path.string(), spec.times ? "time" : "second id");
  }
  if (format == ResultFormat::kMemory && FileSystemOverlay::Find<ResultCollector>(fs) == nullptr)
    FailSystemCall(spec.path, "create", ENOENT);
  if (format == ResultFormat::kParquet) RequireParquet(spec.path);
  CheckFileIsFree(fs, spec.path, force);
  if (format == ResultFormat::kNpy && spec.vectors()) CheckIdsFileIsFree(fs, spec.path, force);
}

uint64_t ResultFileFootprint(const ResultSpec& spec) {
  const ResultFormat format = FormatOf(spec);
  if (format == ResultFormat::kMemory) return 0;
  if (format == ResultFormat::kParquet) return ParquetResultsFootprint(spec);
  return format == ResultFormat::kNpy ? kNpyResultsBytes : TextResultsFootprint(spec);
}

std::unique_ptr<ResultFile> CreateResultFile(const Resources& resources, const ResultSpec& spec) {
  const ResultFormat format = FormatOf(spec);
  if (format == ResultFormat::kMemory)
    return FileSystemOverlay::Find<ResultCollector>(resources.fs)->Collect(spec);
  resources.fs.CreateFolders(FolderOf(FollowLinks(spec.path)));
  if (format == ResultFormat::kParquet) return CreateParquetResults(resources, spec);
  return format == ResultFormat::kNpy ? CreateNpyResults(resources, spec)
                                      : CreateTextResults(resources, spec, format);
}

}  // namespace sluice
