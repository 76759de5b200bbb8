// What each row of a table says for one task, as the spool holds it: its time, its split, and its
// label as 32-bit words. Those are the bits of real values, or codes that become classes once all
// the labels have been seen.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "storage/import/split_rules.h"
#include "storage/import/vocabulary.h"
#include "storage/relational/time_column.h"

namespace sluice {

// Whether a task's splits follow from the times of its examples, rather than from the spool.
bool SplitsByTime(const TaskSchema& schema, const TaskInfo& task);

// Spools the examples of one task while its table is read.
class ExampleSpooler {
 public:
  ExampleSpooler(const TablesJob& job, const PlannedTable& table, const PlannedExamples& plan,
                 const TableReader& reader, uint64_t buffer_bytes);

  // Appends the columns that it reads.
  void AddColumns(std::vector<size_t>& columns) const;
  // Whether its examples are links or labelled edges.
  bool of_pairs() const { return task_.info.links || !task_.info.pairs_of.empty(); }
  // `first` has the ids of the rows' nodes or, with of_pairs, of their sources. `second` is read
  // only then.
  void Add(const CellBatch& batch, std::span<const Cell> first, std::span<const Cell> second);
  // Also sets the task's kind of label and its classes in the draft.
  SpooledExamples Finish();

 private:
  // These put a row's label in words_, and return false if it has none.
  bool ReadLabel(std::span<const Cell> row, uint64_t line);
  bool ReadWords(const Cell& cell, uint64_t line);
  bool ReadMatrix(std::span<const Cell> row, uint64_t line);
  bool ReadReals(std::span<const Cell> row, uint64_t line);

  uint8_t SplitOf(std::span<const Cell> row, uint64_t line, const Cell& first, const Cell& second);
  std::vector<uint32_t> NumberClasses();

  const TablesJob& job_;
  const PlannedTable& table_;
  const PlannedExamples& plan_;
  const TaskSchema& schema_;
  TaskTable& task_;
  const TableReader& reader_;
  std::optional<LabelKind> kind_;  // The kind that the schema or the parent gives.
  SpoolFileWriter file_;
  std::optional<TimeColumn> time_;
  std::optional<size_t> split_column_;
  std::optional<SplitDraw> draw_;
  FaultTally bad_splits_;

  std::vector<size_t> label_columns_;
  Vocabulary vocabulary_;               // It starts with the parent's classes.
  std::vector<std::string> truths_;     // If its classes are false and true: how it spells those.
  std::vector<uint32_t> column_codes_;  // For a matrix: the code of each column's class.
  std::vector<bool> in_a_split_;        // For each code: whether a row that has it has a split.
  uint64_t labels_ = 0;
  bool lists_ = false;  // Whether any row had a list of labels.
  std::vector<Cell> items_;
  std::vector<uint32_t> words_;
};

// Walks the examples that an ExampleSpooler wrote, a row at a time.
class ExampleCursor {
 public:
  ExampleCursor(const TablesJob& job, const SpooledExamples& examples, const TaskTable& task,
                uint64_t buffer_bytes);

  // Goes to the next row. Returns false if that has no label, or is in no split.
  bool Next();

  Time time() const { return time_; }
  // The row's Split or kNoSplit. In a task that goes by time it is what a hash of the id would
  // give.
  uint8_t split() const { return split_; }
  // The label as a TaskTable stores it. Empty for a link.
  std::span<const std::byte> label() const { return label_; }

 private:
  const SpooledExamples& examples_;
  LabelKind kind_;
  std::unique_ptr<ByteStream> stream_;
  Time time_ = kEndOfTime;
  uint8_t split_ = kNoSplit;
  std::vector<std::byte> label_;
};

}  // namespace sluice
