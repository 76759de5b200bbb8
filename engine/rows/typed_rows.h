#pragma once

#include <span>

#include "engine/batch/batch.h"
#include "engine/sample/new_row.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Gives typed batches that are through their last hop the cells and ages of their inputs, with one
// scan of each column. It allocates TypedRowsCharge for each. `new_row` is the sampler's.
void ReadTypedRows(Scanner& scanner, const Graph& graph, std::span<Batch> batches,
                   const AppendedRow* new_row = nullptr);
// The same without the ages.
void ReadTypedCells(Scanner& scanner, const Graph& graph, std::span<Batch> batches,
                    const AppendedRow* new_row = nullptr);

}  // namespace sluice
