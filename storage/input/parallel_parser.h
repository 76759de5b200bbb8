// Parses lines of delimited text on every thread, ahead of the reader that goes through them in
// order.
//
// A thread cannot know whether its first line is inside a quoted cell. So it guesses not, and goes
// on only while each line is a plain row, which leaves nothing to note or to mend. The reader takes
// such a *run* of rows only if it arrives exactly at the run's first byte, where it would have
// found the same. Whatever lies between runs it reads itself.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "storage/input/dialect.h"
#include "storage/input/table.h"

namespace sluice {

class ParallelParser {
 public:
  struct Run {
    const char* start = nullptr;
    size_t bytes = 0;
    size_t rows = 0;  // Each is one line. Their numbers are not filled in.
    BatchBuffer batch;
  };

  // Whether a record of one line, with no doubled quote, is a row as it stands. It is thread-safe.
  using IsPlain = std::function<bool(const Record&, std::span<const Cell> row)>;

  // How many runs to make at once. Fewer than 2 if threads or memory are too few for any gain.
  static size_t RunsFor(const Resources& resources, size_t columns);

  // `dialect` outlives the parser.
  ParallelParser(const Resources& resources, const Dialect& dialect, std::span<const CellUse> uses,
                 IsPlain is_plain, size_t runs);

  // The most text that Parse should be given, and how much would fill its runs now.
  size_t most_bytes() const { return runs_.size() * kMostRunBytes; }
  size_t wanted_bytes() const { return runs_.size() * run_bytes_; }

  // Replaces the runs by those of `text`, which is whole lines of a TextBuffer.
  void Parse(std::string_view text);
  // The run that starts at `place`, or null. Places never descend between calls of Parse.
  const Run* RunAt(const char* place);

 private:
  static constexpr size_t kMostRunBytes = KiB(192);
  static constexpr size_t kLeastRunBytes = KiB(16);

  void ParseRun(std::string_view text, Run& run) const;
  void Convert(std::span<Cell> row) const;

  ThreadPool& pool_;
  const Dialect& dialect_;
  std::vector<CellUse> uses_;
  IsPlain is_plain_;
  std::vector<Run> runs_;
  size_t next_;  // The first run that the reader has not passed.
  size_t run_bytes_ = kLeastRunBytes;
};

}  // namespace sluice
