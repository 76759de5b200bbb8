#pragma once

#include <cstdint>

#include "storage/verify/column_checker.h"

namespace sluice {

uint64_t LeastTypedCheckMemory(const Graph& graph);

// Checks what the readers of a typed graph rely on: that ids, changes, lists and examples are in
// order and in range, within segments and across them, and that the manifest's times and degrees
// bound them.
void CheckTypedGraph(const Resources& resources, const Graph& graph, ColumnChecker& checker);

}  // namespace sluice
