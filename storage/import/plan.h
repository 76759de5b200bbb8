// From the user's options to the list of files to read.
#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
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
  bool is_layout() const { return !options.ogb.empty() || !options.graphbolt.empty(); }
  bool has_split_files() const;

  ImportOptions options;  // The user's options, with what a layout implies filled in.
  std::vector<Source> edges;
  bool triples = false;                         // Whether the files of edges hold triples.
  std::array<std::vector<Source>, 2> held_out;  // With `triples`: the valid and the test ones.
  std::optional<Source> edge_values;            // A weight or a relation for each edge, in turn.
  bool values_are_relations = false;
  std::vector<Source> features;
  std::vector<LabelSource> labels;
  std::vector<Source> split;
  std::array<std::vector<Source>, 3> lists;  // The lists of nodes, indexed by Split.
  // The PlainName of each column of labels or splits, whichever file has it.
  std::set<std::string> answers;
  bool appends = false;  // Whether the files add to a data set, and so need not have any edges.
};

// Lists the files to read. Throws kUsage for options that disagree, and kInput for a file that is
// not there.
ImportPlan PlanImport(const Resources& resources, const ImportOptions& options,
                      bool appends = false);

// For layouts: the sources of one path, which may be empty.
std::vector<Source> SourcesAt(FileSystem& fs, const Path& path);

}  // namespace sluice
