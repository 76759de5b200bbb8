// From the user's options to the list of files to read.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "sluice/dataset.h"
#include "storage/input/input.h"

namespace sluice {

// A file of labels, and perhaps another that lists whose they are.
struct LabelSource {
  Source labels;
  std::optional<Source> nodes;
};

struct ImportPlan {
  // Everything that the import reads.
  std::vector<Source> sources() const;

  ImportOptions options;  // With what a layout implies filled in.
  std::vector<Source> edges;
  bool triples = false;                         // Whether those are triples,
  std::array<std::vector<Source>, 2> held_out;  // and if so, the valid and test ones.
  std::vector<Source> features;
  std::vector<LabelSource> labels;
  std::vector<Source> split;
  std::array<std::vector<Source>, 3> lists;  // By Split.
};

// Throws kUsage for options that disagree, and kInput for a file that is not there.
ImportPlan PlanImport(const Resources& resources, const ImportOptions& options);

// For layouts: the sources of one path, which may be empty.
std::vector<Source> SourcesAt(FileSystem& fs, const Path& path);

}  // namespace sluice
