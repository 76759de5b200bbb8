// The file and line of every row read, so that a problem found later can still be placed. Rows on
// consecutive lines share one entry, so a clean file takes a few bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "storage/format/block_file.h"
#include "storage/input/table.h"

namespace sluice {

class OriginWriter {
 public:
  // `writer` receives the entries.
  explicit OriginWriter(BlockFileWriter& writer) : writer_(writer) {}

  // The next rows came from these `lines` of `table`. `consecutive` promises that each line follows
  // the last.
  void Add(const TableInfo& table, std::span<const uint64_t> lines, bool consecutive = false);
  // Call it before finishing the writer.
  void Flush();

 private:
  BlockFileWriter& writer_;
  std::string prefix_;
  bool new_prefix_ = false;
  uint64_t count_ = 0;
  uint64_t first_line_ = 0;
  uint64_t step_ = 0;
};

// The file and line of `row`, as "edges.csv:48112". It reads the entries from their start.
std::string OriginOf(BufferManager& memory, const BlockFile& origins, uint64_t row);

}  // namespace sluice
