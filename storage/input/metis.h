#pragma once

#include <memory>

#include "storage/input/table.h"
#include "storage/input/text_buffer.h"

namespace sluice {

// Reads a METIS graph file as one row for each neighbour that it lists. Node sizes and node weights
// are passed over. The lists are checked against the header and against one another.
std::unique_ptr<Table> OpenMetis(BufferManager& memory, std::unique_ptr<TextBuffer> window);

}  // namespace sluice
