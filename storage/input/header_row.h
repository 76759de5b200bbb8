#pragma once

#include <span>
#include <string>

#include "storage/input/table.h"
#include "storage/input/text_sample.h"

namespace sluice {

struct HeaderRow {
  size_t index = 0;  // The table's first row. The rows before it are a title.
  bool is_header = false;
};

// Finds where the table starts among the first `rows` of a file, most of which have `cells` cells,
// and whether it starts with a header. Throws if the evidence does not say.
HeaderRow FindHeaderRow(std::span<const SampleRow> rows, size_t cells, const TableRequest& request,
                        const std::string& name);

}  // namespace sluice
