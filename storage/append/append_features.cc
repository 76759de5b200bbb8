// The child's features are the parent's stored rows, with a row for each new node, and another for
// each node that has changed. New rows get the parent's columns and scaling.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "storage/append/append_job.h"
#include "storage/base/fail.h"
#include "storage/format/float_codec.h"
#include "storage/ids/id_finder.h"
#include "storage/import/feature_writer.h"
#include "storage/import/writing.h"
#include "storage/sort/record_sorter.h"

namespace sluice {
namespace {

constexpr uint32_t kNoColumn = UINT32_MAX;
constexpr float kNoValue = std::numeric_limits<float>::quiet_NaN();

// For each raw column of a node table, where it goes in a row of the parent: one place for a
// number, and one for each code of a category. kNoColumn is for what the parent lacks.
using TablePlaces = std::vector<std::vector<uint32_t>>;

class ColumnMatcher {
 public:
  explicit ColumnMatcher(const AppendJob& job) : job_(job), columns_(job.schema.columns) {}

  std::vector<TablePlaces> Match() {
    const auto named = [](const auto& column) { return !column.name.empty(); };
    const auto all_named = [&](const NodeTable& table) {
      return std::ranges::all_of(table.columns, named);
    };
    const bool by_name = !columns_.empty() && std::ranges::all_of(columns_, named) &&
                         std::ranges::all_of(job_.state.node_tables, all_named);
    for (uint32_t i = 0; by_name && i < columns_.size(); ++i)
      unmatched_[{Lower(columns_[i].name), !columns_[i].category.empty()}].push_back(i);
    std::vector<TablePlaces> places;
    for (const NodeTable& table : job_.state.node_tables) {
      places.emplace_back();
      for (const RawColumn& raw : table.columns)
        places.back().push_back(by_name ? PlaceByName(raw) : PlaceInTurn(raw));
    }
    by_name ? CheckAllWereNamed() : CheckWidth();
    return places;
  }

 private:
  std::vector<uint32_t> PlaceByName(const RawColumn& raw) {
    const auto found = unmatched_.find({Lower(raw.name), raw.categorical});
    if (found == unmatched_.end() || raw.withheld) {
      left_out_.push_back(raw.name);
      return std::vector(raw.categorical ? raw.category_of_code.size() : 1, kNoColumn);
    }
    std::vector<uint32_t>& own = found->second;
    std::vector<uint32_t> places =
        raw.categorical ? PlaceCategories(raw, own) : std::vector{own[0]};
    own.erase(own.begin(), raw.categorical ? own.end() : own.begin() + 1);
    if (own.empty()) unmatched_.erase(found);
    return places;
  }

  std::vector<uint32_t> PlaceCategories(const RawColumn& raw, const std::vector<uint32_t>& own) {
    std::vector<std::string> names;
    names.reserve(own.size());
    for (const uint32_t column : own) names.push_back(columns_[column].category);
    const std::vector<uint32_t> numbers = PlaceNames(
        job_, names, raw.categories, "categories of " + Quote(raw.name), /*spelled=*/true);
    for (const std::string& name : std::span(names).subspan(own.size()))
      left_out_.push_back(raw.name + "=" + name);
    std::vector<uint32_t> places;
    places.reserve(raw.category_of_code.size());
    for (const uint32_t category : raw.category_of_code)
      places.push_back(numbers[category] < own.size() ? own[numbers[category]] : kNoColumn);
    return places;
  }

  std::vector<uint32_t> PlaceInTurn(const RawColumn& raw) {
    if (raw.categorical || (width_ < columns_.size() && !columns_[width_].category.empty())) {
      Fail(ErrorKind::kInput,
           "{}: categories can be matched with those of {} only if both tables have headers",
           file(), job_.parent_name());
    }
    return {raw.withheld ? kNoColumn : width_++};
  }

  void CheckAllWereNamed() const {
    if (!unmatched_.empty()) {
      const FeatureColumn& column = columns_[unmatched_.begin()->second.front()];
      Fail(ErrorKind::kInput, "{}: lacks the {} column {} of {}", file(),
           column.category.empty() ? "numeric" : "--categorical", Quote(column.name),
           job_.parent_name());
    }
    if (left_out_.empty()) return;
    job_.resources.monitor.Notice(
        fmt::format("{}: leaving out {} columns or categories that {} lacks, such as {}", file(),
                    left_out_.size(), job_.parent_name(), Quote(left_out_.front())));
  }

  void CheckWidth() const {
    const uint32_t dim = job_.parent.info().feature_dim;
    if (width_ == dim) return;
    Fail(ErrorKind::kInput, "{}: has {} feature columns, but {} has {}; {}", file(), width_,
         job_.parent_name(), dim,
         dim == 0 ? "pass --feature-columns none" : "choose the same with --feature-columns");
  }

  std::string file() const { return job_.plan.features.at(0).name(); }

  const AppendJob& job_;
  const std::vector<FeatureColumn>& columns_;
  // The parent's columns that no raw one has taken, by name and by whether they are categories.
  std::map<std::pair<std::string, bool>, std::vector<uint32_t>> unmatched_;
  std::vector<std::string> left_out_;
  uint32_t width_ = 0;
};

size_t WidestRowBytes(std::span<const NodeTable> tables) {
  size_t widest = 0;
  for (const NodeTable& table : tables)
    widest = std::max<size_t>(widest, table.section.value_bytes);
  return widest;
}

// Writes the child's features. It takes the new rows by node, and then in the order of the spool.
class FeatureMerger {
 public:
  FeatureMerger(const AppendJob& job, const SpoolReader& spool, std::vector<TablePlaces> places)
      : job_(job),
        spool_(spool),
        tables_(job.state.node_tables),
        places_(std::move(places)),
        stored_(job.parent.features()),
        buffer_bytes_(StreamBufferBytes(job.resources.memory)),
        from_(StreamOfColumn(job.resources.memory, stored_, buffer_bytes_)),
        out_(job.Create(column::kFeatures, buffer_bytes_)),
        row_(job.resources.memory.AllocateArray<float>(stored_.width, "a row")),
        bytes_(job.resources.memory.Allocate(stored_.row_bytes(), "a row")),
        raw_width_(WidestRowBytes(tables_) / sizeof(float)),
        raw_(job.resources.memory.AllocateArray<float>(tables_.size() * raw_width_, "a row")),
        spool_rows_(tables_.size(), kNoRow) {
    const bool may_fill =
        job.check.tally(Problem::kMissingValue).count > 0 ||
        (tables_.size() > 1 && job.check.remedy(Problem::kMissingValue) == Remedy::kFill) ||
        (keeps_unknown() && job.info().nodes > stored_.rows) ||
        job.check.tally(Problem::kRaggedRow).count > 0;
    signs_zeros_ =
        may_fill && !job.schema.filled && job.schema.scaling == FeatureScaling::kStandard;
    job.schema.filled = job.schema.filled || signs_zeros_;
  }

  void Add(NodeId node, size_t table, uint64_t spool_row, std::span<const std::byte> values) {
    WriteUntil(node);
    if (spool_rows_[table] != kNoRow && !NoteDuplicate(job_, spool_, spool_row, node)) return;
    spool_rows_[table] = spool_row;
    std::ranges::copy(values,
                      std::as_writable_bytes(raw_.span().subspan(table * raw_width_)).begin());
  }

  void Finish() {
    WriteUntil(job_.info().nodes);
    job_.Finish(column::kFeatures, out_);
  }

 private:
  static constexpr uint64_t kNoRow = UINT64_MAX;

  bool keeps_unknown() const { return job_.check.remedy(Problem::kUnknownNode) == Remedy::kKeep; }

  void WriteUntil(NodeId end) {
    while (node_ < end) {
      job_.resources.monitor.CheckStop();
      const uint64_t spool_row = tables_.empty() ? kNoRow : std::ranges::min(spool_rows_);
      if (spool_row == kNoRow && node_ < stored_.rows) {
        CopyStored(
            std::min({end - node_, stored_.rows - node_, 16 * FeatureBatchRows(stored_.width)}));
        job_.resources.monitor.Report({"writing features", "nodes", node_, job_.info().nodes});
        continue;
      }
      if (spool_row == kNoRow && !keeps_unknown()) {
        Fail(ErrorKind::kInput,
             "the new node {} has no features, and those of {} do; give it a row in --features, or "
             "pass --unknown-nodes keep",
             spool_.NameOf(node_), job_.parent_name());
      }
      Assemble(/*listed=*/spool_row != kNoRow);
      Store(spool_row);
      from_->Skip(stored_.row_bytes());
      std::ranges::fill(spool_rows_, kNoRow);
      ++node_;
    }
  }

  // Once some values are missing, a stored +0 stands for one of them: see ScaleRows.
  void CopyStored(uint64_t rows) {
    node_ += rows;
    if (!signs_zeros_) return CopyBytes(*from_, rows * stored_.row_bytes(), out_);
    for (; rows > 0; --rows) {
      DecodeFloats(from_->Take(bytes_.span()).data(), stored_.float_type(), row_.span());
      for (size_t i = 0; i < row_.size(); ++i) {
        if (row_[i] == 0 && job_.schema.columns[i].category.empty()) row_[i] = -0.0F;
      }
      EncodeFloats(row_.span(), stored_.float_type(), bytes_.data());
      out_.Append(bytes_.span());
    }
  }

  void Assemble(bool listed) {
    const std::vector<FeatureColumn>& columns = job_.schema.columns;
    for (size_t i = 0; i < row_.size(); ++i)
      row_[i] = columns.empty() || columns[i].category.empty() ? kNoValue : 0;
    for (size_t table = 0; listed && table < tables_.size(); ++table) {
      const std::vector<RawColumn>& raw = tables_[table].columns;
      if (spool_rows_[table] == kNoRow) {
        if (!raw.empty()) NoteMissingRow(tables_[table]);
        continue;
      }
      for (size_t i = 0; i < raw.size(); ++i) {
        const float value = raw_[(table * raw_width_) + i];
        if (std::isnan(value)) continue;
        const uint32_t place =
            places_[table][i][raw[i].categorical ? static_cast<size_t>(value) : 0];
        if (place != kNoColumn) row_[place] = raw[i].categorical ? 1 : value;
      }
    }
  }

  void NoteMissingRow(const NodeTable& table) const {
    job_.check.Note(Problem::kMissingValue, [&] {
      const std::string start = spool_.Where(table.section.first_row);
      return fmt::format("{}: has no row for node {}", start.substr(0, start.rfind(':')),
                         spool_.NameOf(node_));
    });
  }

  void Store(uint64_t spool_row) {
    Schema& schema = job_.schema;
    schema.filled =
        schema.filled || std::ranges::any_of(row_, [](float x) { return std::isnan(x); });
    ScaleRows(schema, stored_.width, row_.span());
    const float largest = LargestValue(stored_.float_type());
    for (float& value : row_) {
      if (std::abs(value) <= largest) continue;
      job_.check.Note(Problem::kOverflow, [&] {
        return fmt::format("{}: a value comes to {} as {} scales it, which is too large for {}",
                           spool_.Where(spool_row), value, job_.parent_name(),
                           Name(stored_.float_type()));
      });
      value = std::copysign(largest, value);
    }
    EncodeFloats(row_.span(), stored_.float_type(), bytes_.data());
    out_.Append(bytes_.span());
  }

  const AppendJob& job_;
  const SpoolReader& spool_;
  const std::vector<NodeTable>& tables_;
  std::vector<TablePlaces> places_;
  const Column& stored_;
  uint64_t buffer_bytes_;
  std::unique_ptr<ByteStream> from_;
  BlockFileWriter out_;
  Array<float> row_;
  Buffer bytes_;
  bool signs_zeros_ = false;  // Whether the parent's +0 values become -0.

  NodeId node_ = 0;  // The node to write next.
  size_t raw_width_;
  Array<float> raw_;                  // That node's row of each table, `raw_width_` floats apart.
  std::vector<uint64_t> spool_rows_;  // Where each of those rows is in the spool, or kNoRow.
};

// Gives the sorter the rows of one table, each under its node, the table and its place in the
// spool.
void CollectRows(const AppendJob& job, const SpoolReader& spool, size_t table,
                 RecordSorter& sorter) {
  const Section& section = job.state.node_tables[table].section;
  const IdMap& ids = job.parent.ids();
  IdFinder finder(job.resources.memory, job.parent.nodes());
  const auto node_of_position = [&](uint64_t position) {
    const uint64_t id = job.options().first_id.value_or(0) + position;
    return id - ids.first < ids.count ? finder.Find(std::to_string(id)) : id - ids.first;
  };
  spool.Replay(section, "placing features", [&](const SpoolReader::Rows& rows) {
    for (size_t i = 0; i < rows.count; ++i) {
      const uint64_t row = rows.first + i;
      const NodeId node =
          section.ids_per_row > 0 ? rows.nodes[i] : node_of_position(row - section.first_row);
      if (node == kNoNode) continue;
      const std::span<std::byte> values = sorter.Add({node, table, row});
      std::fill(
          std::copy_n(rows.values + (i * section.value_bytes), section.value_bytes, values.begin()),
          values.end(), std::byte{0});
    }
  });
}

}  // namespace

void AppendFeatures(const AppendJob& job, const SpoolReader& spool) {
  const std::vector<NodeTable>& tables = job.state.node_tables;
  const DatasetInfo& old = job.parent.info();
  std::vector<TablePlaces> places;
  if (!tables.empty()) places = ColumnMatcher(job).Match();
  job.info().feature_dim = old.feature_dim;
  job.info().feature_type = old.feature_type;
  if (old.feature_dim == 0 || (tables.empty() && job.info().nodes == old.nodes))
    return job.Share(column::kFeatures);

  FeatureMerger merger(job, spool, std::move(places));
  BufferManager& memory = job.resources.memory;
  const auto widest = static_cast<uint32_t>(WidestRowBytes(tables));
  const uint64_t beside =
      IdFinder::Footprint(job.parent.nodes()) + spool.Footprint({.value_bytes = widest});
  memory.Require(beside + RecordSorter::LeastMemory(widest), "placing features");
  uint64_t rows = 0;
  for (const NodeTable& table : tables) rows += table.section.rows;
  RecordSorter sorter(job.resources, memory.available() - beside, widest, rows);
  for (size_t table = 0; table < tables.size(); ++table) CollectRows(job, spool, table, sorter);
  sorter.Finish([&](const RecordKey& key, std::span<const std::byte> values) {
    merger.Add(key[0], key[1], key[2], values);
  });
  merger.Finish();
}

}  // namespace sluice
