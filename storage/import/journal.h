#pragma once

#include <optional>
#include <string>

#include "storage/import/state.h"

namespace sluice {

// The work folder of one import, in scratch space, and the record there of its finished stages.
class Journal {
 public:
  Journal(const Resources& resources, const Path& dataset, const ImportPlan& plan);

  const Path& folder() const { return folder_; }
  // False if the import reads a pipe, which may hold something else next time.
  bool can_resume() const { return !fingerprint_.empty(); }

  // What an earlier import saved, if it had the same options, its input files are as they were, and
  // its own files, here and in `staged`, are all still there.
  std::optional<ImportState> Load(const Path& staged) const;
  // Leaves an empty work folder.
  void Reset() const;
  // Records `state`, whose files must be synced already.
  void Save(const ImportState& state, const Path& staged) const;

 private:
  const Resources& resources_;
  Path folder_;
  std::string fingerprint_;
};

}  // namespace sluice
