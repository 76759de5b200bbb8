#pragma once

#include <memory>

#include "storage/input/table.h"
#include "storage/input/text_buffer.h"

namespace sluice {

// Reads lines such as "7 1 2", "7,1,2" and "7: [1, 2]", as an edge from the first node to each of
// the others. A node that is alone on its line gives a row with a null destination.
std::unique_ptr<Table> OpenAdjacencyList(BufferManager& memory, std::unique_ptr<TextBuffer> window,
                                         const ReadOptions& options);

}  // namespace sluice
