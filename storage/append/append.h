// Adds the rows of a user's files to a data set of one type. Import's readers parse them, and
// import's writers lay them out as if they were all that there is. Each column is then merged with
// the parent's, by streaming. A column that gains nothing is shared by a hard link.
#pragma once

#include "sluice/dataset.h"
#include "storage/dataset/graph.h"
#include "storage/resources.h"

namespace sluice {

// Writes `child`, which is `parent` with the nodes, edges, labels and splits that `options` name.
// Nodes, classes and relations keep their numbers, and features their columns and scaling. The
// child appears whole or not at all, and its bytes depend neither on the budget nor on the threads.
// The parent is only read.
ImportReport AppendFiles(const Resources& resources, const Graph& parent, const Path& child,
                         const ImportOptions& options);

}  // namespace sluice
