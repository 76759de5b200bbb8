// From the ids in every column of keys that names a node set, to its nodes.
#pragma once

#include "storage/ids/stored_ids.h"
#include "storage/relational/tables_job.h"

namespace sluice {

// Gives `ids` the set's new ids, and sets the mapping of each of those columns. A key with no row
// goes to the data check. So do several rows with one id, of which only one keeps its node. Returns
// how many nodes are new.
uint64_t NumberNodes(const TablesJob& job, NodeSetId set, IdWriter& ids);

}  // namespace sluice
