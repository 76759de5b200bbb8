#pragma once

#include <memory>

#include "storage/input/table.h"

namespace sluice {

// Edges may have the shape (2, E) and triples (3, E). Masks may have (masks, nodes).
std::unique_ptr<Table> OpenNpyTable(const Resources& resources, std::unique_ptr<Input> input,
                                    const TableRequest& request);

}  // namespace sluice
