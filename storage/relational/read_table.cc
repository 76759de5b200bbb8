// The first stage: one pass over a table, which leaves each of its columns in the spool.
#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <optional>

#include "storage/base/fail.h"
#include "storage/import/id_cells.h"
#include "storage/import/origins.h"
#include "storage/import/values.h"
#include "storage/relational/example_file.h"
#include "storage/relational/tables_job.h"
#include "storage/relational/time_column.h"
#include "storage/schema/cells.h"

namespace sluice {
namespace {

// Each value that does not fit its field costs an exception, so only so many are counted.
constexpr uint64_t kMostUnfitValues = 1000;

// Whether a foreign key's cell says that the row has no edge.
bool IsEmptyKey(const Cell& cell, bool any_text) {
  if (cell.kind == Cell::Kind::kReal) return std::isnan(cell.real);
  if (cell.kind != Cell::Kind::kText) return cell.null();
  const std::string_view text = cell.text();
  return text == "\\N" || (!any_text && (IsNullWord(text) || text == "None" || text == "NA"));
}

// A data frame keeps integers as floats if some are missing, and writes 7 as "7.0".
Cell KeyWithoutFraction(const Cell& cell) {
  if (cell.kind != Cell::Kind::kText || !cell.text().ends_with(".0")) return cell;
  const auto value = ParseCanonical(cell.text().substr(0, cell.size - 2));
  return value && *value < uint64_t{1} << 53 ? Cell::Unsigned(*value) : cell;
}

// Spools one column of keys, and holds those of the last batch.
class KeySpooler {
 public:
  KeySpooler(const TablesJob& job, const PlannedKey& key, const TableReader& reader,
             uint64_t buffer_bytes)
      : job_(job),
        optional_(key.role == PlannedKey::Role::kReference),
        own_(key.role == PlannedKey::Role::kOwnId),
        any_text_(job.plan.options.text_ids),
        next_row_(job.plan.StoredNodes(key.set)) {
    if (key.column.empty()) return;
    column_ = reader.Find(key.column);
    file_.emplace(job.spool, buffer_bytes);
  }

  void AddColumn(std::vector<size_t>& columns) const {
    if (file_) columns.push_back(column_);
  }

  void Add(const TableInfo& shard, const CellBatch& batch) {
    if (keys_.size() < batch.rows()) {
      keys_ = {};
      keys_ = job_.memory().AllocateArray<Cell>(std::bit_ceil(batch.rows()), "a batch of keys");
    }
    const std::span<Cell> keys = keys_.span().first(batch.rows());
    if (!file_) {
      for (Cell& key : keys) key = Cell::Unsigned(next_row_++);
      return;
    }
    if (!ids_ || shard.name != shard_.name) {
      if (ids_ && own_) ids_->Finish();
      shard_ = {.name = shard.name, .format = shard.format};
      ids_.emplace(shard_, batch, std::span(&column_, 1), any_text_, job_.check);
    }
    for (size_t row = 0; row < keys.size(); ++row) {
      Cell& key = keys[row] = batch.row(row)[column_];
      if (key.kind == Cell::Kind::kUnsigned) continue;
      if (optional_ && !any_text_) key = KeyWithoutFraction(key);
      if ((optional_ && IsEmptyKey(key, any_text_)) || !ids_->Take(key, batch.lines[row], key)) {
        key = {};
      }
    }
    AppendKeys(*file_, keys, stats_);
  }

  // The keys of the last batch. In a table with no ids they are the rows' nodes.
  std::span<const Cell> keys() const { return keys_.span(); }

  SpooledKeys Finish() {
    if (ids_ && own_) ids_->Finish();
    return {.ids = file_ ? file_->Close() : kNoSpoolFile, .stats = stats_};
  }

 private:
  const TablesJob& job_;
  bool optional_;
  bool own_;
  bool any_text_;
  uint64_t next_row_;
  size_t column_ = 0;
  std::optional<SpoolFileWriter> file_;
  KeyStats stats_;
  Array<Cell> keys_;
  std::optional<IdCells> ids_;
  TableInfo shard_;  // The name and the format of the shard that ids_ was made for.
};

// A date field, and the rows in which it is more than a day after the row's own time.
struct LaterDates {
  std::string name;
  uint32_t cell = 0;
  uint64_t rows = 0;
};

class TableSpooler {
 public:
  TableSpooler(const TablesJob& job, const PlannedTable& plan)
      : job_(job),
        plan_(plan),
        buffer_bytes_(
            BufferBytesForEach(job.memory(), plan.keys.size() + plan.examples.size() + 3)),
        reader_(job.resources, plan.file, job.check, plan.name),
        encoder_(plan.fields, reader_, plan.file),
        row_(job.memory().AllocateArray<float>(encoder_.cells(), "a row")),
        origin_file_(job.spool, kLeastStreamBuffer),
        origins_(origin_file_) {
    std::vector<size_t> columns(encoder_.columns().begin(), encoder_.columns().end());
    for (const PlannedKey& key : plan.keys) {
      keys_.emplace_back(job, key, reader_, buffer_bytes_).AddColumn(columns);
    }
    for (const PlannedExamples& examples : plan.examples) {
      examples_.emplace_back(job, plan, examples, reader_, buffer_bytes_).AddColumns(columns);
    }
    if (!plan.time.empty()) {
      columns.push_back(time_.emplace(reader_, plan.time, plan.file).column());
      times_.emplace(job.spool, buffer_bytes_);
      WatchDates();
    }
    if (!plan.weight.empty()) {
      columns.push_back(weight_column_ = reader_.Find(plan.weight));
      weights_.emplace(job.spool, buffer_bytes_);
    }
    if (encoder_.cells() > 0) cells_.emplace(job.spool, buffer_bytes_);
    std::ranges::sort(columns);
    columns.erase(std::ranges::unique(columns).begin(), columns.end());
    reader_.Select(columns);
  }

  SpooledTable Read() {
    for (CellBatch batch = reader_.Next(); batch.rows() > 0; batch = reader_.Next()) {
      const TableInfo& shard = reader_.shard();
      origins_.Add(shard, batch.lines);
      for (KeySpooler& keys : keys_) keys.Add(shard, batch);
      for (ExampleSpooler& examples : examples_) {
        // The last two keys of a pair are its ends.
        examples.Add(batch, keys_[examples.of_pairs() ? keys_.size() - 2 : 0].keys(),
                     keys_.back().keys());
      }
      for (size_t row = 0; row < batch.rows(); ++row) AddValues(shard, batch, row);
      table_.rows += batch.rows();
    }
    Close();
    Describe();
    return std::move(table_);
  }

 private:
  void WatchDates() {
    uint32_t cell = 0;
    for (const Field& field : plan_.fields) {
      if (field.encoding == ColumnEncoding::kDate) later_dates_.push_back({field.name, cell});
      cell += field.width;
    }
  }

  void AddValues(const TableInfo& shard, const CellBatch& batch, size_t row) {
    Time time = kAlways;
    if (time_ && times_) {
      time = time_->Read(shard, batch, row);
      times_->AppendValue(time);
      table_.latest = std::max(table_.latest, time);
      early_rows_ += time < job_.plan.sets.latest_time ? 1 : 0;
    }
    if (weights_) weights_->AppendValue(WeightOf(shard, batch, row));
    if (!cells_) return;
    // Most rows are encoded straight into the file's buffer.
    SpoolFileWriter& file = *cells_;
    const size_t bytes = row_.size() * kCellBytes;
    const bool in_place = file.Space().size() >= bytes;
    std::byte* const out =
        in_place ? file.Space().data() : std::as_writable_bytes(row_.span()).data();
    Encode(batch, row, out);
    for (LaterDates& dates : later_dates_) {
      const auto day = LoadValue<float>(out + (dates.cell * kCellBytes));
      dates.rows += day > (static_cast<double>(time) / kOneDay) + 1 ? 1 : 0;
    }
    in_place ? file.Advance(bytes) : file.AppendValues(row_.span());
  }

  void Encode(const CellBatch& batch, size_t row, std::byte* out) {
    try {
      encoder_.Encode(batch, row, out);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      std::fill_n(out, row_.size() * kCellBytes, std::byte{0});
      unfit_.Note([&] { return error.what(); });
      if (unfit_.count() < kMostUnfitValues) return;
      unfit_.Report(job_);
      Fail(ErrorKind::kInput, "{}: was not read further", reader_.shard().Where(batch.lines[row]));
    }
  }

  float WeightOf(const TableInfo& shard, const CellBatch& batch, size_t row) const {
    const Cell& cell = batch.row(row)[weight_column_];
    const auto weight = NumberOf(cell, shard.decimal);
    if (!weight) FailNotANumber(shard, batch.lines[row], weight_column_, cell, "correct it");
    if (weight_check_.Fits(*weight)) return static_cast<float>(*weight) + 0.0F;  // No -0.
    const float mended = weight_check_.Mend(*weight, shard, batch.lines[row], weight_column_);
    return std::isnan(mended) ? 1 : mended;
  }

  void Close() {
    origins_.Flush();
    table_.origins = origin_file_.Close();
    if (times_) table_.times = times_->Close();
    if (weights_) table_.weights = weights_->Close();
    if (cells_) table_.cells = cells_->Close();
    if (time_) time_->Finish(job_);
    unfit_.Report(job_);
    for (KeySpooler& keys : keys_) table_.keys.push_back(keys.Finish());
    for (ExampleSpooler& examples : examples_) table_.examples.push_back(examples.Finish());
  }

  // Puts what the pass has learnt into the draft's sets.
  void Describe() const {
    TypedSets& sets = job_.sets();
    if (plan_.kind == PlannedTable::Kind::kNodes) {
      NodeSet& set = sets.nodes[plan_.keys[0].set];
      set.fields = encoder_.fields();
      if (time_ && job_.plan.parent == nullptr) set.time_style.numbers = time_->numbers();
    } else if (plan_.kind == PlannedTable::Kind::kEdges) {
      sets.edges[plan_.edges].fields = encoder_.fields();
      if (time_ && job_.plan.parent == nullptr)
        sets.edges[plan_.edges].time_style.numbers = time_->numbers();
      if (plan_.reverse) sets.edges[*plan_.reverse].fields = encoder_.fields();
    }
    if (early_rows_ > 0 &&
        (plan_.kind == PlannedTable::Kind::kEdges || plan_.keys[0].column.empty())) {
      job_.resources.monitor.Notice(
          fmt::format("{}: {} rows are earlier than the parent's latest; they have no ids, so any "
                      "that the parent has are now there twice",
                      plan_.name, early_rows_));
    }
    for (const LaterDates& dates : later_dates_) {
      if (dates.rows == 0) continue;
      job_.resources.monitor.Notice(fmt::format(
          "{}: in {} rows column {} is later than the row's own time; unless it was known by then, "
          "it leaks the future, so `exclude` it",
          plan_.name, dates.rows, Quote(dates.name)));
    }
  }

  const TablesJob& job_;
  const PlannedTable& plan_;
  uint64_t buffer_bytes_;
  TableReader reader_;
  RowEncoder encoder_;
  Array<float> row_;
  SpoolFileWriter origin_file_;
  OriginWriter origins_;
  std::deque<KeySpooler> keys_;
  std::deque<ExampleSpooler> examples_;
  std::optional<TimeColumn> time_;
  size_t weight_column_ = 0;
  ValueCheck weight_check_{FeatureType::kF32, job_.check};
  std::optional<SpoolFileWriter> times_;
  std::optional<SpoolFileWriter> weights_;
  std::optional<SpoolFileWriter> cells_;
  FaultTally unfit_;
  uint64_t early_rows_ = 0;  // The rows that are earlier than the parent's latest.
  std::vector<LaterDates> later_dates_;
  SpooledTable table_;
};

}  // namespace

void ReadTable(const TablesJob& job, size_t table) {
  job.spool.tables().resize(job.plan.tables.size());
  job.spooled(table) = TableSpooler(job, job.plan.tables[table]).Read();
}

}  // namespace sluice
