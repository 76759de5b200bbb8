#include "storage/import/estimate.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "storage/base/keyed_random.h"
#include "storage/format/checksum.h"
#include "storage/import/edge_columns.h"
#include "storage/import/node_columns.h"
#include "storage/import/shards.h"
#include "storage/import/space.h"
#include "storage/import/topology.h"
#include "storage/input/npy_array.h"
#include "storage/sort/key_sort.h"
#include "storage/sort/run_set.h"

namespace sluice {
namespace {

constexpr uint64_t kSampleRows = 100'000;
constexpr uint64_t kSampleCells = 4'000'000;

// Reads the start of an input, and scales what it finds by the sizes of the files.
class Sampler {
 public:
  Sampler(const Resources& resources, std::span<const Source> sources, const TableRequest& request)
      : sources_(sources), shards_(resources, sources, request, check_, "a sample") {}

  // Calls start(table, first batch), which returns what to announce, and then visit(row).
  template <typename Start, typename Visit>
  uint64_t CountRows(const Start& start, const Visit& visit) {
    double read_bytes = 0;
    uint64_t rows = 0;
    bool enough = false;
    for (Table* table = nullptr; !enough && (table = shards_.NextTable()) != nullptr;) {
      CellBatch batch = shards_.NextBatch();
      if (batch.rows() > 0 || table->info().graph.sources > 0)
        shards_.Announce(start(table->info(), batch));
      for (; batch.rows() > 0; batch = shards_.NextBatch()) {
        for (size_t row = 0; row < batch.rows(); ++row) visit(batch.row(row));
        rows += batch.rows();
        enough = rows >= kSampleRows || rows * batch.columns >= kSampleCells;
        if (enough) break;
      }
      read_bytes += SizeOf(shards_.source()) * (enough ? table->progress() : 1);
    }
    double all_bytes = 0;
    for (const Source& source : sources_) all_bytes += SizeOf(source);
    return enough && read_bytes > 0
               ? std::llround(static_cast<double>(rows) * all_bytes / read_bytes)
               : rows;
  }

 private:
  static double SizeOf(const Source& source) {
    return source.stamp ? static_cast<double>(source.stamp->bytes) : 0;
  }

  std::span<const Source> sources_;
  DataCheck check_;
  Shards shards_;
};

// The ids of the sampled edges.
class IdSample {
 public:
  explicit IdSample(BufferManager& memory)
      : hashes_(memory.AllocateArray<uint64_t>(3 * kSampleRows, "a sample")) {}

  void Add(const Cell& id) {
    Digits spare;
    const std::string_view text = TextOf(id, spare);
    const auto value = ParseCanonical(text);
    integers_ = integers_ && value;
    largest_ = std::max(largest_, value.value_or(0));
    bytes_ += text.size();
    hashes_[size_++] = Hash(BytesOf(text));
  }

  // Whether a bitmap of `memory` bytes could number the ids.
  bool dense(uint64_t memory) const { return integers_ && largest_ / 4 < memory; }
  bool integers() const { return integers_; }
  uint64_t largest() const { return largest_; }
  uint64_t mean_bytes() const { return CeilDiv(bytes_, std::max<size_t>(size_, 1)); }

  // How many of `total` ids differ. Those seen once and twice suggest how many are yet unseen
  // (Chao 1984).
  uint64_t EstimateDistinct(uint64_t total) {
    const std::span<uint64_t> hashes = hashes_.span().first(size_);
    SortKeys(hashes);
    std::array<uint64_t, 4> seen{};
    for (size_t begin = 0, end = 0; begin < size_; begin = end) {
      while (end < size_ && hashes[end] == hashes[begin]) ++end;
      ++seen[std::min<size_t>(end - begin, 3)];
    }
    const uint64_t distinct = seen[1] + seen[2] + seen[3];
    if (total <= size_) return distinct;
    // Integers below their own count are probably all in use.
    if (integers_ && largest_ < total) return largest_ + 1;
    return std::min(distinct + (seen[1] * seen[1] / (2 * (seen[2] + 1))), total);
  }

 private:
  Array<uint64_t> hashes_;
  size_t size_ = 0;
  uint64_t bytes_ = 0;
  uint64_t largest_ = 0;
  bool integers_ = true;
};

struct FeatureEstimate {
  uint64_t rows = 0;
  uint64_t raw_bytes = 0;  // The bytes of a row in the spool. 0 for a matrix.
  uint64_t dim = 0;
  bool has_ids = false;
  bool has_labels = false;
  bool has_scalars = false;  // Whether any column is standardised by default.
};

FeatureEstimate EstimateFeatures(const Resources& resources, const ImportPlan& plan) {
  FeatureEstimate estimate;
  NodeColumns columns;
  std::set<uint64_t> categories;
  std::set<std::vector<std::string>> tables;
  std::vector<std::string> found;
  const auto start = [&](const TableInfo& table, const CellBatch& first) {
    columns = ChooseNodeColumns(plan, table, first, plan.options.features.size() <= 1, found);
    if (tables.insert(table.headers).second) {
      estimate.dim +=
          columns.width() -
          std::ranges::count(columns.fields, FeatureField::Kind::kCategory, &FeatureField::kind);
      if (table.format != FileFormat::kNpy) estimate.raw_bytes += columns.width() * sizeof(float);
    }
    estimate.has_scalars |= std::ranges::any_of(columns.fields, &FeatureField::scalar);
    estimate.has_ids = columns.id.has_value();
    estimate.has_labels |= !columns.labels.empty();
    return columns.Describe(table);
  };
  const auto visit = [&](std::span<const Cell> row) {
    for (const FeatureField& field : columns.fields) {
      if (field.kind != FeatureField::Kind::kCategory || row[field.column].null() ||
          categories.size() > kSampleRows)
        continue;
      Digits spare;
      categories.insert(Hash(BytesOf(TextOf(row[field.column], spare)), field.column));
    }
  };
  estimate.rows = Sampler(resources, plan.features, FeatureRequest(plan)).CountRows(start, visit);
  estimate.rows /= std::max<size_t>(tables.size(), 1);
  estimate.dim += categories.size();
  return estimate;
}

}  // namespace

ImportReport EstimateImport(const Resources& resources, const ImportPlan& plan) {
  const ImportOptions& options = plan.options;
  const uint64_t memory = resources.memory.available();
  const FeatureEstimate features = EstimateFeatures(resources, plan);
  IdSample ids(resources.memory);
  EdgeColumns columns;
  GraphFacts facts;
  const uint64_t rows = Sampler(resources, plan.edges, EdgeRequest(plan))
                            .CountRows(
                                [&](const TableInfo& table, const CellBatch& first) {
                                  columns = ChooseEdgeColumns(plan, table, first);
                                  facts = table.graph;
                                  if (columns.direction && first.rows() > 0) {
                                    facts.symmetric |=
                                        SaysUndirected(first.row(0)[*columns.direction]) == true;
                                  }
                                  return columns.Describe(table);
                                },
                                [&](std::span<const Cell> row) {
                                  ids.Add(row[columns.src]);
                                  ids.Add(row[columns.dst]);
                                });

  Manifest manifest;
  DatasetInfo& info = manifest.info;
  const uint64_t stated = options.node_count.value_or(
      features.rows > 0 ? features.rows
                        : facts.sources + (facts.bipartite ? facts.destinations : 0));
  info.nodes = stated > 0 ? stated : ids.EstimateDistinct(2 * rows);
  info.undirected = options.undirected || facts.symmetric || facts.mirrored;
  const bool add_reverse = info.undirected && !facts.mirrored;
  info.edges = rows * (add_reverse ? 2 : 1);
  info.feature_dim = features.dim;
  info.feature_type = options.feature_type;
  info.weighted = columns.weight.has_value();
  info.relations = columns.relation ? 1 : 0;
  if (!plan.labels.empty() || features.has_labels) info.label_kind = LabelKind::kClass;
  const bool by_row = stated > 0 && !features.has_ids;
  if (!by_row && !(ids.integers() && ids.largest() <= info.nodes)) {
    info.id_kind = ids.integers() ? IdKind::kInteger : IdKind::kText;
    manifest.columns[std::string(column::kIds)].bytes = info.nodes * ids.mean_bytes();
  }
  manifest.id_bytes = IdBytesFor(info.nodes);
  info.bytes = DatasetBytes(manifest);

  // The spool stays throughout. Beside it, the stages take their turns.
  const uint64_t labels = info.label_kind == LabelKind::kNone ? 0 : info.nodes;
  const uint64_t id_count = (2 * rows) + labels + (features.has_ids ? features.rows : 0);
  const uint64_t values = (features.rows * features.raw_bytes) + (labels * sizeof(uint32_t)) +
                          (columns.weight || columns.relation ? rows * sizeof(float) : 0);
  const uint64_t spool = values + (id_count * manifest.id_bytes);
  // A dictionary's record is an id with its header, number and sort key. If the distinct ids do not
  // fit in memory, most ids of the sequence may need one.
  const uint64_t record = ids.mean_bytes() + 18;
  const uint64_t records = info.nodes * (record + 16) < memory / 2 ? info.nodes : id_count;
  // Runs that are too many to merge at once are held twice for a while.
  const uint64_t runs = CeilDiv(records * (record + 16), memory / 2);
  const uint64_t again = runs > RunSet::FanIn(memory / 6) ? records * ids.mean_bytes() : 0;
  const uint64_t numbering = by_row || ids.dense(memory / 2)
                                 ? id_count * manifest.id_bytes
                                 : (records * record) + again + (id_count * sizeof(uint32_t)) -
                                       (id_count * manifest.id_bytes);
  const uint64_t table_bytes = features.rows * (features.raw_bytes + 16);
  const bool standardises =
      options.scaling ? options.scaling == FeatureScaling::kStandard : features.has_scalars;
  const uint64_t placing = (features.has_ids && table_bytes > memory / 2 ? table_bytes : 0) +
                           (standardises ? info.nodes * info.feature_dim * sizeof(float) : 0);
  const uint64_t sorting =
      SortBytes({rows, add_reverse, EdgeValueOf(info)}, manifest.id_bytes, memory);
  info.relations = 0;
  return {.info = info, .scratch_bytes = spool + std::max({numbering, placing, sorting})};
}

}  // namespace sluice
