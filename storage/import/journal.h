#pragma once

#include <array>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "sluice/dataset.h"
#include "storage/format/block_file.h"
#include "storage/format/publish.h"
#include "storage/format/sealed_json.h"
#include "storage/input/data_check.h"
#include "storage/input/source.h"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileRecord, bytes, digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataCheck::Tally, count, examples)

inline constexpr int kImportStages = 4;
using StageNames = std::array<std::string_view, kImportStages>;

// A hash of all that decides an import's result: its options, the sizes and times of its files, and
// `more`. Empty if a source is a pipe, which may hold something else next time.
std::string FingerprintOf(const ImportOptions& options, std::span<const Source> sources,
                          const std::string& more = "");

// The work folder of one import or append, in scratch space, and the record there of its finished
// stages.
class Journal {
 public:
  // Takes up the saved `state`, which is from the file `path`. It returns false, or throws, if a
  // file that the state names is not as it was.
  using Restore = std::function<bool(const Json& state, const Path& path)>;

  // `job` is for notices: "import" or "append".
  Journal(const Resources& resources, const Path& dataset, std::string fingerprint,
          std::string_view job = "import");

  const Path& folder() const { return folder_; }
  bool can_resume() const { return !fingerprint_.empty(); }

  // Whether an earlier job with the same fingerprint saved a state that `restore` accepts.
  bool Load(const Restore& restore) const;
  // Says that the job resumes, or if no stage has `finished` empties the work folder and `output`.
  void Begin(StagedFolder& output, int finished, const StageNames& stages) const;
  // Records `state`, whose files, here and in `staged`, must be synced already.
  void Save(Json state, const Path& staged) const;
  // Call it when `error` ends the job. After an interrupt it keeps what the finished stages made,
  // and throws an error that says so. Otherwise it removes the work folder.
  void Abandon(const std::exception& error, StagedFolder& output, int finished) const;

 private:
  const Resources& resources_;
  Path folder_;
  std::string fingerprint_;
  std::string job_;
};

}  // namespace sluice
