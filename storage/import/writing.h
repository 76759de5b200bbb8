// The stages after reading. Each writes some files of the data set from the spool, and records them
// in the state's manifest.
#pragma once

#include "storage/import/spool.h"
#include "storage/import/topology.h"

namespace sluice {

// Writes the labels, and returns a scratch file with a byte for each node: 1 if it has a label,
// which may be the empty set. Null if the graph has no labels.
std::unique_ptr<BlockFile> WriteLabels(const ImportJob& job, const SpoolReader& spool);
// Writes the splits, but draws none in an append. `labelled` is the file that WriteLabels returned.
void WriteSplits(const ImportJob& job, const SpoolReader& spool, const BlockFile* labelled);
// Marks the columns of the node tables that tell each node's label, under whatever name.
void WithholdCopiesOfLabels(const ImportJob& job, const SpoolReader& spool);
void WriteFeatures(const ImportJob& job, const SpoolReader& spool);
// Throws if the edges turn out to need --bipartite or --undirected.
void CheckEnds(const ImportJob& job, const SpoolReader& spool);
void WriteEdges(const ImportJob& job, const SpoolReader& spool);
void WriteSchema(const ImportJob& job);

// The weight of an edge that has both `kept` and `next`, which is no less. It tells the data check.
float CombineWeights(const ImportJob& job, const SpoolReader& spool, const Edge& edge, float kept,
                     float next);

// Tells the data check that `row` is another row for `node`, and returns whether it replaces the
// earlier one.
bool NoteDuplicate(const ImportJob& job, const SpoolReader& spool, uint64_t row, NodeId node);

}  // namespace sluice
