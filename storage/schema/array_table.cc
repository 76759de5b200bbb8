#include "storage/schema/array_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "storage/base/fail.h"
#include "storage/import/split_rules.h"
#include "storage/open/open_table.h"

namespace sluice {
namespace {

std::unique_ptr<Table> OpenBareArray(const Resources& resources, const Path& path, InputRole role,
                                     DataCheck& check) {
  return OpenTable(resources, ListSources(resources.fs, {&path, 1}).at(0),
                   {.role = role, .options = {.header = false}}, check);
}

// Gives the cells of one ArrayColumns, a row at a time.
class ArrayCursor {
  using enum ArrayColumns::Kind;

 public:
  ArrayCursor(const Resources& resources, const ArrayColumns& columns, DataCheck& check)
      : columns_(columns) {
    if (columns.kind == kSplit) {
      ReadSplits(resources, check);
    } else if (!columns.paths.empty()) {
      table_ =
          OpenBareArray(resources, columns.paths[0],
                        columns.kind == kEdges ? InputRole::kEdges : InputRole::kFeatures, check);
    }
  }

  const Table* table() const { return table_.get(); }

  // The rows that Write can give before the next call. 0 at the end, and SIZE_MAX if it has none.
  size_t Ready(uint64_t row) {
    if (!table_) return columns_.kind == kWord ? SIZE_MAX : columns_.rows - row;
    if (next_ == batch_.rows()) {
      batch_ = table_->Next();
      next_ = 0;
    }
    return batch_.rows() - next_;
  }

  // Writes the cells of row `row` to the start of `out`, and returns the rest of it.
  std::span<Cell> Write(uint64_t row, std::span<Cell> out) {
    const std::span<const Cell> cells = table_ ? batch_.row(next_++) : std::span<const Cell>();
    if (columns_.kind == kEdges || columns_.kind == kSpread) {
      const size_t count = columns_.kind == kEdges ? 2 : cells.size();
      if (count > cells.size() || count > out.size())
        Fail(ErrorKind::kInput, "{}: has a wrong number of columns, {}", table_->info().name,
             cells.size());
      std::ranges::copy(cells.first(count), out.begin());
      return out.subspan(count);
    }
    if (columns_.kind == kRow) out[0] = cells.size() == 1 ? cells[0] : Cell::List(cells);
    if (columns_.kind == kRowNumber) out[0] = Cell::Unsigned(row);
    if (columns_.kind == kWord) out[0] = Cell::Text(columns_.word);
    if (columns_.kind == kSplit)
      out[0] =
          splits_[row] == kNoSplit ? Cell{} : Cell::Text(Name(static_cast<Split>(splits_[row])));
    return out.subspan(1);
  }

 private:
  void ReadSplits(const Resources& resources, DataCheck& check) {
    splits_ = resources.memory.AllocateArray<uint8_t>(columns_.rows, "the splits of a node type");
    std::ranges::fill(splits_, kNoSplit);
    for (size_t split = 0; split < columns_.paths.size(); ++split) {
      if (columns_.paths[split].empty()) continue;
      const auto list =
          OpenBareArray(resources, columns_.paths[split], InputRole::kNodeList, check);
      for (CellBatch batch = list->Next(); batch.rows() > 0; batch = list->Next()) {
        for (size_t i = 0; i < batch.rows(); ++i) {
          Digits spare;
          const uint64_t node = ParseCanonical(TextOf(batch.row(i)[0], spare)).value_or(UINT64_MAX);
          if (node >= columns_.rows || (splits_[node] != kNoSplit && splits_[node] != split)) {
            Fail(ErrorKind::kInput, "{}: node {} is {}", list->info().Where(batch.lines[i]),
                 Quote(batch.row(i)[0]),
                 node >= columns_.rows ? "not among its type's nodes" : "in two splits");
          }
          splits_[node] = split;
        }
      }
    }
  }

  const ArrayColumns& columns_;
  std::unique_ptr<Table> table_;
  CellBatch batch_;
  size_t next_ = 0;
  Array<uint8_t> splits_;
};

class ArrayTable final : public Table {
 public:
  ArrayTable(const Resources& resources, const Path& name, std::vector<std::string> headers,
             std::vector<ArrayBlock> blocks, DataCheck& check)
      : resources_(resources),
        check_(check),
        blocks_(std::move(blocks)),
        buffer_(resources.memory, headers.size()) {
    mutable_info() = {.name = name,
                      .format = FileFormat::kNpy,
                      .columns = headers.size(),
                      .headers = std::move(headers)};
  }

  CellBatch Next() override {
    size_t rows = Ready();
    while (rows == 0 && next_block_ < blocks_.size()) {
      cursors_.clear();
      row_ = 0;
      for (const ArrayColumns& columns : blocks_[next_block_++])
        cursors_.emplace_back(resources_, columns, check_);
      rows = Ready();
    }
    for (size_t i = 0; i < rows; ++i, ++row_) {
      std::span<Cell> rest = buffer_.row(i);
      for (ArrayCursor& cursor : cursors_) rest = cursor.Write(row_, rest);
      std::ranges::fill(rest, Cell{});
      buffer_.line(i) = row_;
    }
    return buffer_.First(rows);
  }

  double progress() const override { return 0; }

 private:
  // The rows that all the cursors have at hand. Throws if only some are at their end.
  size_t Ready() {
    size_t rows = cursors_.empty() ? 0 : buffer_.capacity();
    bool more = false;
    std::vector<std::string> names;
    for (ArrayCursor& cursor : cursors_) {
      const size_t ready = cursor.Ready(row_);
      rows = std::min(rows, ready);
      more |= ready > 0 && ready != SIZE_MAX;
      if (cursor.table() != nullptr) names.push_back(cursor.table()->info().name);
    }
    if (rows > 0 || !more) return rows;
    Fail(ErrorKind::kInput,
         "{}: should have a row for each node or edge, but the counts differ from row {}",
         fmt::join(names, ", "), row_);
  }

  const Resources& resources_;
  DataCheck& check_;
  std::vector<ArrayBlock> blocks_;
  BatchBuffer buffer_;
  size_t next_block_ = 0;
  std::deque<ArrayCursor> cursors_;
  uint64_t row_ = 0;  // The next row of the block under way.
};

}  // namespace

void ReadFromArrays(std::vector<std::string> headers, std::vector<ArrayBlock> blocks,
                    TableFile& file) {
  std::vector<Path> paths;
  for (const ArrayBlock& block : blocks) {
    for (const ArrayColumns& columns : block)
      std::ranges::copy_if(columns.paths, std::back_inserter(paths),
                           [](const Path& path) { return !path.empty(); });
  }
  if (!paths.empty()) file.paths = paths;
  file.open = [name = file.paths[0], headers = std::move(headers), blocks = std::move(blocks)](
                  const Resources& resources, DataCheck& check) {
    return std::make_unique<ArrayTable>(resources, name, headers, blocks, check);
  };
}

size_t WidthOfArray(const Resources& resources, const Path& path) {
  DataCheck uncounted;
  return OpenBareArray(resources, path, InputRole::kFeatures, uncounted)->info().columns;
}

}  // namespace sluice
