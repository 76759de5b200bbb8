#pragma once

#include <memory>

#include "storage/input/table.h"

namespace sluice {

// Reads an .npy array as a table. Edges may have the shape (2, E), triples (3, E), and masks
// (masks, nodes).
std::unique_ptr<Table> OpenNpyTable(const Resources& resources, std::unique_ptr<Input> input,
                                    const TableRequest& request);

}  // namespace sluice
