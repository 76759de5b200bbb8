// The stages after reading. Each writes some files of the data set from the spool, and records them
// in the state's manifest.
#pragma once

#include "storage/import/spool.h"

namespace sluice {

void WriteFeatures(const ImportJob& job, const SpoolReader& spool);
void WriteLabels(const ImportJob& job, const SpoolReader& spool);
// After the labels, from whose nodes a ratio draws.
void WriteSplits(const ImportJob& job, const SpoolReader& spool);
void WriteEdges(const ImportJob& job, const SpoolReader& spool);

// Tells the data check that `row` is another row for `node`, and returns whether it replaces the
// earlier one.
bool NoteDuplicate(const ImportJob& job, const SpoolReader& spool, uint64_t row, NodeId node);

}  // namespace sluice
