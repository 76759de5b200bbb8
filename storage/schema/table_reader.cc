#include "storage/schema/table_reader.h"

#include <algorithm>
#include <map>
#include <utility>

#include "storage/base/fail.h"
#include "storage/import/shards.h"
#include "storage/input/column_names.h"
#include "storage/input/text_sample.h"
#include "storage/open/open_table.h"
#include "storage/schema/suggest.h"

namespace sluice {
namespace {

void ReplaceEach(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
}

// The readers' advice names flags. A schema has a key of the table for each of those.
std::string WithKeysForFlags(const std::string& message, std::string_view what,
                             std::string_view where) {
  std::string text = message;
  for (const std::string flag :
       {"format", "separator", "header", "skip-lines", "comments", "decimal", "encoding"}) {
    std::string key = flag + ": ";
    std::ranges::replace(key, '-', '_');
    ReplaceEach(text, fmt::format("--{} {}=", flag, what), key);
    ReplaceEach(text, fmt::format("--{} ", flag), key);
  }
  if (text == message) return text;
  ReplaceEach(text, " pass ", " set ");
  return fmt::format("{} (a key of the table at {})", text, where);
}

std::vector<Source> ListFilesOf(FileSystem& fs, std::span<const Path> paths,
                                std::string_view where) {
  std::vector<Source> sources;
  try {
    sources = ListSources(fs, paths);
  } catch (const Error& error) {
    Fail(error.kind(), "{}: {}", where, error.what());
  }
  for (const Source& source : sources) {
    if (source.stamp) continue;
    Fail(ErrorKind::kInput, "{}: {} is a pipe, and a table is read more than once; save it first",
         where, source.name());
  }
  return sources;
}

bool IsName(const std::string& column) { return !ParseCanonical(column); }

}  // namespace

// The rows of an array, each as one cell.
class VectorRows {
 public:
  VectorRows(const Resources& resources, const TableFile& file, DataCheck& check)
      : sources_(ListFilesOf(resources.fs, {&file.vectors, 1}, file.where)),
        resources_(resources),
        check_(check) {}

  // The rows that Take can give before the next call. 0 at the end.
  size_t Ready() {
    while (next_ == batch_.rows()) {
      batch_ = table_ ? table_->Next() : CellBatch{};
      next_ = 0;
      if (batch_.rows() > 0) break;
      table_.reset();
      if (next_source_ == sources_.size()) break;
      table_ = OpenTable(resources_, sources_[next_source_++],
                         {.role = InputRole::kFeatures, .options = {.header = false}}, check_);
    }
    return batch_.rows() - next_;
  }

  Cell Take() { return Cell::List(batch_.row(next_++)); }

 private:
  std::vector<Source> sources_;
  const Resources& resources_;
  DataCheck& check_;
  size_t next_source_ = 0;
  std::unique_ptr<Table> table_;
  CellBatch batch_;
  size_t next_ = 0;
};

class TableReader::State {
 public:
  State(const Resources& resources, TableFile file, DataCheck& check, std::string_view what)
      : resources_(resources),
        file_(std::move(file)),
        check_(check),
        what_(what),
        sources_(ListFilesOf(resources.fs, file_.paths, file_.where)) {
    Advising([&] { OpenFirst(); });
    info_ = table_ != nullptr ? Named(table_->info()) : TableInfo{.name = file_.paths[0]};
    own_columns_ = info_.columns;
    if (!file_.vectors.empty() && table_ != nullptr) {
      info_.headers.emplace_back(kVectorsColumn);
      info_.types.resize(info_.columns++, ColumnType::kOther);
      info_.types.push_back(ColumnType::kList);
    }
    for (size_t column = 0; column < info_.columns; ++column) {
      by_name_.emplace(info_.headers[column], column);
      by_lower_name_.emplace(Lower(info_.headers[column]), column);
      if (!info_.Is(ColumnType::kNested, column)) selected_.push_back(column);
    }
    shard_ = info_;
  }

  const TableInfo& info() const { return info_; }
  const TableInfo& shard() const { return shard_; }

  std::optional<size_t> TryFind(std::string_view name) const {
    if (const auto same = by_name_.find(name); same != by_name_.end()) return same->second;
    const std::string lower = Lower(name);
    if (by_lower_name_.count(lower) == 1) return by_lower_name_.find(lower)->second;
    // R and pandas leave the column of row names without a header, so it goes by its position.
    const uint64_t position = ParseCanonical(name).value_or(0);
    if (position >= 1 && position <= own_columns_ && IsIndexHeader(info_.headers[position - 1]))
      return position - 1;
    return std::nullopt;
  }

  size_t Find(const Mention& column) const {
    if (by_name_.count(column.name) > 1) {
      Fail(ErrorKind::kInput, "{}: {} has two columns named {}; rename one", column.where,
           info_.name, Quote(column.name));
    }
    if (const auto found = TryFind(column.name)) return *found;
    Fail(ErrorKind::kInput, "{}: {} has no column {}; {}", column.where, info_.name,
         Quote(column.name),
         info_.columns == 0 ? "it is empty" : Suggest(column.name, info_.headers, "columns"));
  }

  void Select(std::span<const size_t> columns) { selected_.assign(columns.begin(), columns.end()); }

  CellBatch Next() {
    if (next_ == stored_.rows()) {
      Advising([&] { stored_ = NextStored(); });
      next_ = 0;
    }
    if (vectors_) CheckVectorsKeepUp();
    if (stored_.rows() == 0) return {};
    if (!in_place_) return Rearranged();
    next_ = stored_.rows();
    return stored_;
  }

 private:
  template <typename Step>
  void Advising(const Step& step) const {
    try {
      step();
    } catch (const Error& error) {
      throw Error(error.kind(), WithKeysForFlags(error.what(), what_, file_.where));
    }
  }

  static TableInfo Named(TableInfo table) {
    for (size_t column = table.headers.size(); column < table.columns; ++column)
      table.headers.push_back(std::to_string(column + 1));
    return table;
  }

  // A table whose columns the schema names has a header, whatever its first row looks like.
  void OpenFirst() {
    if (file_.open) {
      made_ = file_.open(resources_, check_);
      table_ = made_.get();
      return;
    }
    TableRequest request{.role = InputRole::kFeatures,
                         .options = file_.read,
                         .named_columns = file_.named_columns,
                         .doubt_is_row = true,
                         .time_cells = true};
    if (!request.options.header && !request.named_columns.empty() &&
        std::ranges::none_of(request.named_columns, IsName)) {
      request.doubt_is_row = false;
    }
    table_ = shards_.emplace(resources_, sources_, request, check_, what_).NextTable();
    if (table_ == nullptr || !table_->info().has_lines() || !table_->info().headers.empty() ||
        request.options.header) {
      return;
    }
    const bool named = request.named_columns.empty()
                           ? StartsWithWords(request)
                           : std::ranges::any_of(request.named_columns, IsName);
    if (named) request.options.header = true;
    table_ = shards_.emplace(resources_, sources_, request, check_, what_).NextTable();
  }

  bool StartsWithWords(const TableRequest& request) {
    const Source source = shards_.value().source();  // NOLINT(bugprone-unchecked-optional-access)
    shards_.reset();
    DataCheck uncounted;
    const auto table = OpenTable(resources_, source, request, uncounted);
    const CellBatch first = table->Next();
    return first.rows() > 0 && std::ranges::none_of(first.row(0), LooksNumeric);
  }

  CellBatch NextStored() {
    while (table_ != nullptr) {
      if (!std::exchange(started_, true)) StartShard();
      if (!shards_) resources_.monitor.CheckStop();
      const CellBatch batch = shards_ ? shards_->NextBatch() : table_->Next();
      if (batch.rows() > 0) return batch;
      if (shards_ && !file_.vectors.empty() && table_->info().ragged_line != 0)
        shards_->CheckPositions();
      table_ = shards_ ? shards_->NextTable() : nullptr;
      started_ = false;
    }
    return {};
  }

  // Finds the selected columns in the shard that has just been opened.
  void StartShard() {
    shard_ = Named(table_->info());
    const auto first = std::span(info_.headers).first(own_columns_);
    in_place_ = std::ranges::equal(shard_.headers, first);
    moves_.clear();
    std::vector<size_t> stored;
    for (const size_t column : selected_) {
      if (column == own_columns_) {
        if (!vectors_) vectors_.emplace(resources_, file_, check_);
        continue;
      }
      stored.push_back(in_place_ ? column : FindInShard(info_.headers[column]));
      moves_.push_back({stored.back(), column});
    }
    std::ranges::sort(stored);
    stored.erase(std::ranges::unique(stored).begin(), stored.end());
    table_->Select(stored);
    in_place_ = in_place_ && info_.columns == own_columns_;
    std::vector<ColumnType> types(shard_.types.empty() ? 0 : info_.columns, ColumnType::kOther);
    for (const auto& [from, to] : moves_) {
      if (from < shard_.types.size()) types[to] = shard_.types[from];
    }
    shard_.types = std::move(types);
    shard_.headers = info_.headers;
    shard_.columns = info_.columns;
  }

  size_t FindInShard(const std::string& name) const {
    const std::vector<std::string>& headers = shard_.headers;
    auto found = std::ranges::find(headers, name);
    if (found == headers.end()) found = std::ranges::find(headers, Lower(name), Lower);
    if (found != headers.end()) return found - headers.begin();
    Fail(ErrorKind::kInput, "{}: has no column {}, which {} has; {}", shard_.name, Quote(name),
         info_.name, Suggest(name, headers, "columns"));
  }

  void CheckVectorsKeepUp() {
    const bool has_vectors = vectors_ && vectors_->Ready() > 0;
    if (has_vectors == (stored_.rows() > 0)) return;
    Fail(ErrorKind::kInput, "{}: has {} rows than {}, which has {}{}; row i must belong to row i",
         file_.vectors.string(), has_vectors ? "more" : "fewer", info_.name,
         has_vectors ? "" : "more than ", rows_);
  }

  CellBatch Rearranged() {
    if (batch_.capacity() == 0) batch_ = BatchBuffer(resources_.memory, info_.columns);
    const size_t rows = std::min(
        {batch_.capacity(), stored_.rows() - next_, vectors_ ? vectors_->Ready() : SIZE_MAX});
    for (size_t row = 0; row < rows; ++row, ++next_) {
      const std::span<Cell> cells = batch_.row(row);
      for (const auto& [from, to] : moves_) cells[to] = stored_.row(next_)[from];
      if (vectors_) cells.back() = vectors_->Take();
      batch_.line(row) = stored_.lines[next_];
    }
    rows_ += rows;
    return batch_.First(rows);
  }

  struct Move {
    size_t from;  // A column of the shard.
    size_t to;    // The same column in the first shard.
  };

  const Resources& resources_;
  TableFile file_;
  DataCheck& check_;
  std::string what_;
  std::vector<Source> sources_;
  std::optional<Shards> shards_;
  std::unique_ptr<Table> made_;  // The table of TableFile::open, in place of the shards.
  std::optional<VectorRows> vectors_;
  TableInfo info_;
  size_t own_columns_ = 0;  // The columns but that of the vectors.
  std::multimap<std::string, size_t, std::less<>> by_name_;
  std::multimap<std::string, size_t> by_lower_name_;
  std::vector<size_t> selected_;
  uint64_t rows_ = 0;  // The rows that have been rearranged.

  // The next members describe the shard under way.
  Table* table_ = nullptr;
  bool started_ = false;
  TableInfo shard_;
  std::vector<Move> moves_;
  bool in_place_ = false;  // Whether its batches can be given out as they are.
  CellBatch stored_;
  size_t next_ = 0;  // The first row of `stored_` that has not been given out.
  BatchBuffer batch_;
};

TableReader::TableReader(const Resources& resources, const TableFile& file, DataCheck& check,
                         std::string_view what)
    : state_(std::make_unique<State>(resources, file, check, what)) {}
TableReader::~TableReader() = default;

const TableInfo& TableReader::info() const { return state_->info(); }
size_t TableReader::Find(const Mention& column) const { return state_->Find(column); }
std::optional<size_t> TableReader::TryFind(std::string_view column) const {
  return state_->TryFind(column);
}
void TableReader::Select(std::span<const size_t> columns) { state_->Select(columns); }
CellBatch TableReader::Next() { return state_->Next(); }
const TableInfo& TableReader::shard() const { return state_->shard(); }

std::vector<Source> SourcesOf(FileSystem& fs, const TableFile& file) {
  std::vector<Path> paths = file.paths;
  if (!file.vectors.empty()) paths.push_back(file.vectors);
  return ListFilesOf(fs, paths, file.where);
}

}  // namespace sluice
