#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "storage/base/fail.h"
#include "storage/base/shares.h"
#include "storage/import/feature_writer.h"
#include "storage/import/values.h"
#include "storage/import/writing.h"
#include "storage/input/npy_array.h"
#include "storage/open/open_table.h"
#include "storage/sort/copy_queue.h"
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

// Writes the features that come from one raw row of `table`, with a column for each category, and
// returns their end. `raw` is null if the table lacks the node.
float* ExpandRow(const NodeTable& table, const float* raw, float* out) {
  for (const RawColumn& column : table.columns) {
    const float value = raw == nullptr ? kMissingFeature : *raw++;
    if (column.withheld) continue;
    if (!column.categorical) {
      *out++ = value;
      continue;
    }
    std::fill_n(out, column.categories.size(), 0);
    if (!std::isnan(value)) out[column.category_of_code[static_cast<size_t>(value)]] = 1;
    out += column.categories.size();
  }
  return out;
}

// Makes rows of features on every thread, and gives them to a writer in batches.
class RowAssembler {
 public:
  RowAssembler(const ImportJob& job, FeatureWriter& writer)
      : pool_(job.resources.pool),
        writer_(writer),
        dim_(job.info().feature_dim),
        batch_(job.resources.memory.AllocateArray<float>(
            ParallelBatchRows(job.resources, job.info()) * dim_, "rows")) {}

  // Appends `count` rows. Tasks call make(i, out) to write the i-th of them.
  template <typename Make>
  void Add(uint64_t count, const Make& make) {
    for (uint64_t done = 0; done < count;) {
      const size_t rows = std::min<uint64_t>(count - done, batch_.size() / dim_);
      ForEachShare(pool_, rows, dim_ * sizeof(float), [&](Range share) {
        for (size_t i = share.begin; i < share.end; ++i) make(done + i, &batch_[i * dim_]);
      });
      writer_.Append(batch_.span().first(rows * dim_));
      done += rows;
    }
  }

 private:
  ThreadPool& pool_;
  FeatureWriter& writer_;
  size_t dim_;
  Array<float> batch_;
};

// Gives `sink` a record for each row of a known node in a node table. A payload is as long as
// `spare`, so that of a narrower table runs on into bytes that mean nothing.
void ProduceRows(const ImportJob& job, const SpoolReader& spool, uint64_t table,
                 std::span<std::byte> spare, CopyQueue& copies, const ScatterJob::Sink& sink) {
  const Section& section = job.state.node_tables[table].section;
  spool.Replay(section, "placing features", [&](const SpoolReader::Rows& rows) {
    for (size_t i = 0; i < rows.count; ++i) {
      if (rows.nodes[i] == kNoNode) continue;
      const std::byte* payload = rows.values + (i * section.value_bytes);
      if ((rows.count - i) * section.value_bytes < spare.size()) {
        copies.Run();
        std::copy_n(payload, section.value_bytes, spare.data());
        payload = spare.data();
      }
      sink({rows.nodes[i], (table << kTableShift) | (rows.first + i), payload});
    }
    copies.Run();
  });
}

// Tells the data check of each table that lacks `node`. Its `cell` has a table at each of
// `offsets`.
void NoteAbsences(const ImportJob& job, const SpoolReader& spool, NodeId node,
                  const std::byte* cell, std::span<const size_t> offsets) {
  const std::vector<NodeTable>& tables = job.state.node_tables;
  const auto has_row = [&](size_t offset) { return cell[offset] != std::byte{0}; };
  // A node that is in no table was added by --unknown-nodes keep.
  if (std::ranges::none_of(offsets, has_row)) return;
  for (size_t i = 0; i < tables.size(); ++i) {
    if (has_row(offsets[i]) || tables[i].columns.empty()) continue;
    job.check.Note(Problem::kMissingValue, [&] {
      const std::string start = spool.Where(tables[i].section.first_row);
      return fmt::format("{}: has no row for node {}", start.substr(0, start.rfind(':')),
                         spool.NameOf(node));
    });
  }
}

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
  const Buffer spare = job.resources.memory.Allocate(scatter.payload_bytes, "a row");
  std::ranges::fill(spare.span(), std::byte{0});
  CopyQueue copies(job.resources, scatter.payload_bytes);
  scatter.copies = &copies;
  scatter.produce = [&](const ScatterJob::Sink& sink) {
    for (size_t i = 0; i < tables.size(); ++i)
      ProduceRows(job, spool, i, spare.span(), copies, sink);
  };
  scatter.apply = [&](const ScatterRecord& record, std::byte* cell) {
    const size_t table = record.tag >> kTableShift;
    std::byte* const part = cell + offsets[table];
    const uint64_t row = record.tag % (uint64_t{1} << kTableShift);
    if (*part != std::byte{0}) {
      if (!NoteDuplicate(job, spool, row, record.cell)) return;
      copies.Run();  // The earlier row must land first.
    }
    *part = std::byte{1};
    copies.Add({record.payload, tables[table].section.value_bytes}, part + sizeof(float));
  };
  scatter.emit = [&](NodeId first, std::span<std::byte> cells) {
    if (assembler == nullptr) return;
    const size_t count = cells.size() / scatter.cell_bytes;
    for (size_t i = 0; tables.size() > 1 && i < count; ++i) {
      NoteAbsences(job, spool, first + i, &cells[i * scatter.cell_bytes], offsets);
    }
    assembler->Add(count, [&](size_t i, float* out) {
      for (size_t table = 0; table < tables.size(); ++table) {
        const std::byte* const part = &cells[(i * scatter.cell_bytes) + offsets[table]];
        const auto* raw = reinterpret_cast<const float*>(part) + 1;
        out = ExpandRow(tables[table], *part != std::byte{0} ? raw : nullptr, out);
      }
    });
    job.resources.monitor.Report({"writing features", "nodes", first + count, scatter.cells});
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
      assembler.Add(rows.count, [&](size_t i, float* out) {
        const std::byte* const raw = rows.values + (i * section.value_bytes);
        ExpandRow(tables[0], reinterpret_cast<const float*>(raw), out);
      });
    });
  } else {
    JoinById(job, spool, &assembler);
  }
  assembler.Add(job.info().nodes - std::min(written, job.info().nodes), [&](size_t, float* out) {
    std::fill_n(out, job.info().feature_dim, kMissingFeature);
  });
  state.manifest.columns[std::string(column::kFeatures)] = writer.Finish();
}

}  // namespace sluice
