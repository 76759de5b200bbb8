#pragma once

#include <memory>

#include "storage/input/table.h"
#include "storage/input/text_buffer.h"

namespace sluice {

// Reads a coordinate matrix as edges from row to column. The entries are checked against the size
// line.
std::unique_ptr<Table> OpenMatrixMarket(BufferManager& memory, std::unique_ptr<TextBuffer> window,
                                        DataCheck& check);

}  // namespace sluice
