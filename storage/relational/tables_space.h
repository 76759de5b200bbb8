// What an import of tables needs: memory, scratch space and disk.
#pragma once

#include <cstdint>
#include <span>

#include "storage/relational/tables_plan.h"

namespace sluice {

// The least working memory of any stage, beside that for names.
uint64_t LeastTablesMemory(const TablesPlan& plan);

// The memory for the names of the columns, categories and classes of `sets`.
uint64_t NameBytesOf(const TypedSets& sets);

// About how much disk the new files take, if each of the plan's tables has that many `rows`.
uint64_t NewBytesOf(const TablesPlan& plan, std::span<const uint64_t> rows);

// The report of a dry run, from the first rows of each table and the sizes of its files. It counts
// no examples, and takes a type with no table to have no new nodes.
ImportReport EstimateTables(const Resources& resources, const TablesPlan& plan);

}  // namespace sluice
