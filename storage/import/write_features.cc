#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "storage/base/fail.h"
#include "storage/import/feature_writer.h"
#include "storage/import/values.h"
#include "storage/import/writing.h"
#include "storage/input/npy_array.h"
#include "storage/open/open_table.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

constexpr float kMissingFeature = std::numeric_limits<float>::quiet_NaN();
constexpr int kTableShift = 48;  // A scatter's tag is a table above a row of the spool.

// Returns how many rows it has written.
uint64_t CopyMatrices(const ImportJob& job, FeatureWriter& writer) {
  const DatasetInfo& info = job.info();
  const size_t dim = info.feature_dim;
  const bool scaled = job.state.schema.scaling != FeatureScaling::kNone;
  const ValueCheck check(scaled ? FeatureType::kF32 : info.feature_type, job.check);
  const auto batch = job.resources.memory.AllocateArray<float>(FeatureBatchRows(dim) * dim, "rows");
  uint64_t done = 0;
  for (const Source& source : job.plan.features) {
    const auto table = OpenTable(job.resources, source, {.role = InputRole::kFeatures}, job.check);
    if (table->info().columns == 0) continue;
    NpyArray* array = table->array();
    if (array == nullptr || array->columns() != dim || array->rows() > job.state.matrix_rows - done)
      break;
    const size_t item_bytes = array->header().item_bytes;
    for (std::span<const std::byte> items; !(items = array->Next(batch.size() / dim)).empty();) {
      const std::span<float> rows = batch.span().first(items.size() / item_bytes);
      array->ToFloats(items.data(), rows);
      int unfit = 0;
      for (const float value : rows) unfit += std::abs(value) <= check.largest() ? 0 : 1;
      for (size_t i = 0; unfit > 0 && i < rows.size(); ++i) {
        if (check.Fits(rows[i])) continue;
        double value = rows[i];
        if (item_bytes == sizeof(double) && array->header().kind == 'f') {
          std::memcpy(&value, &items[i * item_bytes], sizeof value);
        }
        const uint64_t row = array->next_row() - (rows.size() / dim) + (i / dim);
        rows[i] = check.Mend(value, table->info(), row, i % dim);
      }
      writer.Append(rows, /*complete=*/unfit == 0);
      done += rows.size() / dim;
      job.resources.monitor.CheckStop();
      job.resources.monitor.Report({"copying features", "rows", done, info.nodes});
    }
  }
  if (done != job.state.matrix_rows) {
    Fail(ErrorKind::kInput, "{}: changed while it was being imported", job.plan.features[0].name());
  }
  return done;
}

// Lays the raw rows of the node tables side by side, with a column for each category.
class RowAssembler {
 public:
  RowAssembler(const ImportJob& job, FeatureWriter& writer)
      : writer_(writer),
        dim_(job.info().feature_dim),
        batch_(job.resources.memory.AllocateArray<float>(FeatureBatchRows(dim_) * dim_, "rows")),
        next_(batch_.data()) {}

  // Call it for each table in turn. `raw` is null if the table lacks the node.
  void Add(const NodeTable& table, const float* raw) {
    for (const RawColumn& column : table.columns) {
      const float value = raw == nullptr ? kMissingFeature : *raw++;
      if (column.withheld) continue;
      if (!column.categorical) {
        *next_++ = value;
        continue;
      }
      std::fill_n(next_, column.categories.size(), 0);
      if (!std::isnan(value)) next_[column.category_of_code[static_cast<size_t>(value)]] = 1;
      next_ += column.categories.size();
    }
    if (next_ == batch_.end()) Flush();
  }

  void AddMissingRow() {
    next_ = std::fill_n(next_, dim_, kMissingFeature);
    if (next_ == batch_.end()) Flush();
  }

  void Flush() { writer_.Append({batch_.data(), std::exchange(next_, batch_.data())}); }

 private:
  FeatureWriter& writer_;
  size_t dim_;
  Array<float> batch_;
  float* next_;
};

// A node's cell holds, for each table, a word that says whether it has a row, and then that row.
void JoinById(const ImportJob& job, const SpoolReader& spool, RowAssembler* assembler) {
  const std::vector<NodeTable>& tables = job.state.node_tables;
  ScatterJob scatter{.cells = job.info().nodes};
  std::vector<size_t> offsets;
  Section widest;
  for (const NodeTable& table : tables) {
    offsets.push_back(scatter.cell_bytes);
    scatter.cell_bytes += sizeof(float) + table.section.value_bytes;
    if (table.section.value_bytes >= widest.value_bytes) widest = table.section;
  }
  scatter.payload_bytes = widest.value_bytes;
  const Buffer padded = job.resources.memory.Allocate(scatter.payload_bytes, "a row");
  std::ranges::fill(padded.span(), std::byte{0});
  scatter.produce = [&](const ScatterJob::Sink& sink) {
    for (uint64_t i = 0; i < tables.size(); ++i) {
      const Section& section = tables[i].section;
      spool.ForEachNode(section, "placing features",
                        [&](uint64_t row, NodeId node, const std::byte* values) {
                          const bool narrow = section.value_bytes < padded.size();
                          if (narrow) std::copy_n(values, section.value_bytes, padded.data());
                          sink({node, (i << kTableShift) | row, narrow ? padded.data() : values});
                        });
    }
  };
  scatter.apply = [&](const ScatterRecord& record, std::byte* cell) {
    const size_t table = record.tag >> kTableShift;
    std::byte* const part = cell + offsets[table];
    const uint64_t row = record.tag % (uint64_t{1} << kTableShift);
    if (*part != std::byte{0} && !NoteDuplicate(job, spool, row, record.cell)) return;
    *part = std::byte{1};
    std::copy_n(record.payload, tables[table].section.value_bytes, part + sizeof(float));
  };
  scatter.emit = [&](NodeId node, std::span<std::byte> cells) {
    for (; assembler != nullptr && !cells.empty();
         cells = cells.subspan(scatter.cell_bytes), ++node) {
      const auto has_row = [&](size_t offset) { return cells[offset] != std::byte{0}; };
      for (size_t i = 0; i < tables.size(); ++i) {
        const auto* raw = reinterpret_cast<const float*>(cells.data() + offsets[i]) + 1;
        assembler->Add(tables[i], has_row(offsets[i]) ? raw : nullptr);
        // A node that is in no table was added by --unknown-nodes keep.
        if (has_row(offsets[i]) || tables[i].columns.empty() ||
            std::ranges::none_of(offsets, has_row))
          continue;
        job.check.Note(Problem::kMissingValue, [&] {
          const std::string start = spool.Where(tables[i].section.first_row);
          return fmt::format("{}: has no row for node {}", start.substr(0, start.rfind(':')),
                             spool.NameOf(node));
        });
      }
    }
    job.resources.monitor.Report({"writing features", "nodes", node, scatter.cells});
  };
  Scatter(job.resources, job.resources.memory.available() - spool.Footprint(widest), scatter);
}

// Lists the tables' columns in the schema, and returns which of them are scalars.
std::vector<bool> DescribeColumns(const ImportJob& job) {
  if (job.state.node_tables.empty()) return {};
  std::vector<FeatureColumn>& columns = job.state.schema.columns;
  std::vector<bool> scalars;
  for (const NodeTable& table : job.state.node_tables) {
    for (const RawColumn& raw : table.columns) {
      if (raw.withheld) continue;
      if (!raw.categorical) columns.push_back({raw.name});
      for (const std::string& category : raw.categories) columns.push_back({raw.name, category});
      scalars.resize(columns.size(), raw.scalar);
    }
  }
  job.info().feature_dim = columns.size();
  if (std::ranges::all_of(columns, [](const auto& c) { return c == FeatureColumn{}; })) {
    columns.clear();
  }
  return scalars;
}

}  // namespace

bool NoteDuplicate(const ImportJob& job, const SpoolReader& spool, uint64_t row, NodeId node) {
  job.check.Note(Problem::kDuplicateNode, [&] {
    return fmt::format("{}: node {} already has a row", spool.Where(row), spool.NameOf(node));
  });
  return job.check.remedy(Problem::kDuplicateNode) == Remedy::kLast;
}

void WriteFeatures(const ImportJob& job, const SpoolReader& spool) {
  ImportState& state = job.state;
  const std::vector<NodeTable>& tables = state.node_tables;
  std::vector<bool> scalars = DescribeColumns(job);
  if (job.info().feature_dim == 0) {
    if (!tables.empty() && tables[0].section.ids_per_row > 0) JoinById(job, spool, nullptr);
    return;
  }
  job.info().feature_type = job.options().feature_type;
  const bool any_scalar = std::ranges::count(scalars, true) > 0;
  state.schema.scaling = job.options().scaling.value_or(any_scalar ? FeatureScaling::kStandard
                                                                   : FeatureScaling::kNone);
  if (job.options().scaling) scalars.clear();
  FeatureWriter writer(job.resources, job.folder, job.info(), state.schema, std::move(scalars));
  RowAssembler assembler(job, writer);
  uint64_t written = job.info().nodes;
  if (tables.empty()) {
    written = CopyMatrices(job, writer);
  } else if (const Section& section = tables[0].section; section.ids_per_row == 0) {
    written = section.rows;
    spool.Replay(section, "writing features", [&](const SpoolReader::Rows& rows) {
      for (size_t i = 0; i < rows.count; ++i) {
        assembler.Add(tables[0],
                      reinterpret_cast<const float*>(rows.values + (i * section.value_bytes)));
      }
    });
  } else {
    JoinById(job, spool, &assembler);
  }
  for (; written < job.info().nodes; ++written) assembler.AddMissingRow();
  assembler.Flush();
  state.manifest.columns[std::string(column::kFeatures)] = writer.Finish();
}

}  // namespace sluice
