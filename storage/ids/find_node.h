#pragma once

#include "storage/ids/id_lookup.h"

namespace sluice {

inline constexpr uint64_t kIdProbes = 128;  // Ids that are compared at once.

// The node of one id, in a few reads. `lookup` takes batches of kIdProbes. It may have the
// apostrophe that our CSV puts before a formula. Throws kInput if there is none.
NodeId FindNode(const Graph& dataset, IdLookup& lookup, Scanner& scanner, const std::string& id);

}  // namespace sluice
