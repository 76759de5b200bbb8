#pragma once

#include <memory>
#include <optional>

#include "storage/input/dialect.h"
#include "storage/input/parallel_parser.h"
#include "storage/input/table.h"
#include "storage/input/text_buffer.h"

namespace sluice {

// Rows of cells between separators. SNAP, KONECT, LINQS and Matrix Market files are these too.
class DelimitedTable : public Table {
 public:
  // `window` is at the first row.
  DelimitedTable(BufferManager& memory, std::unique_ptr<TextBuffer> window, Dialect dialect,
                 FileFormat format, const GraphFacts& graph, DataCheck& check);

  CellBatch Next() override;
  CellBatch NextParsed() override;
  void ParseAhead(const Resources& resources, std::span<const CellUse> uses) override;
  double progress() const override { return window_->progress(); }

 protected:
  uint64_t dropped_rows() const { return dropped_rows_; }

 private:
  bool Extend();
  CellBatch TakeRun(const ParallelParser::Run& run);
  bool MayBeReported(const Record& record) const;
  bool IsPlain(const Record& record, std::span<const Cell> row) const;
  bool Accept(const Record& record, std::span<Cell> row, uint64_t line);
  bool RepeatsHeader(std::span<const Cell> row) const;

  std::unique_ptr<TextBuffer> window_;
  Dialect dialect_;
  DataCheck& check_;
  BatchBuffer batch_;
  std::optional<ParallelParser> parser_;
  bool begun_ = false;  // Whether the first batch has been asked for.
  uint64_t dropped_rows_ = 0;
  uint64_t first_blank_;  // The line of the first blank row, or 0.
};

}  // namespace sluice
