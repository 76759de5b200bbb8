#include <algorithm>
#include <array>
#include <deque>

#include "storage/base/fail.h"
#include "storage/import/edge_columns.h"
#include "storage/import/id_cells.h"
#include "storage/import/reading.h"
#include "storage/import/row_buffer.h"
#include "storage/import/shards.h"
#include "storage/import/values.h"
#include "storage/import/vocabulary.h"

namespace sluice {
namespace {

constexpr std::array<std::string_view, 2> kSides = {"src:", "dst:"};

class EdgeReader {
 public:
  explicit EdgeReader(Reading& reading)
      : reading_(reading),
        job_(reading.job),
        weights_(FeatureType::kF32, job_.check),
        relations_(job_.resources.memory, "relations", "check --relation-column") {}

  void Read() {
    ImportState& state = job_.state;
    state.edges = ReadSection(job_.plan.edges, /*declares=*/reading_.node_table.empty());
    if (reading_.bipartite && reading_.node_table.empty()) DeclareSides();
    for (size_t i = 0; i < state.held_out.size(); ++i) {
      state.held_out[i] = ReadSection(job_.plan.held_out[i], /*declares=*/false);
    }

    const bool undirected = job_.options().undirected;
    state.add_reverse = (undirected || facts_.symmetric) && !facts_.mirrored;
    job_.info().undirected = undirected || facts_.symmetric || facts_.mirrored;
    job_.info().weighted = shape_ && shape_->weight;
    auto [names, places] = relations_.Sort();
    job_.info().relations = names.size();
    state.relation_of_code = std::move(places);
    if (!AreOwnNumbers(names)) state.schema.relations = std::move(names);
  }

 private:
  Section ReadSection(std::span<const Source> sources, bool declares) {
    Shards shards(job_.resources, sources, EdgeRequest(job_.plan), job_.check, "edges");
    bool begun = false;
    while (Table* table = shards.NextTable()) {
      const TableInfo& info = table->info();
      EdgeColumns columns = ChooseEdgeColumns(job_.plan, info, usual_relation_);
      FollowFirstHeaders(info, columns);
      table->Select(columns.used());
      const CellBatch first = shards.NextBatch();
      if (job_.plan.triples && !shape_ && info.headers.empty() &&
          job_.options().columns.relation.empty()) {
        usual_relation_ = GuessRelationColumn(info, first);
        columns = ChooseEdgeColumns(job_.plan, info, usual_relation_);
      }
      if (first.rows() == 0 && info.graph.sources == 0) continue;
      TakeFacts(info, columns);
      shards.Announce(columns.Describe(info));
      if (!std::exchange(begun, true)) {
        reading_.spool.Begin(2, columns.weight || columns.relation ? sizeof(float) : 0, declares);
      }
      ReadRows(shards, info, columns, first);
    }
    return begun ? reading_.spool.section() : Section();
  }

  // A shard may have the same columns in another order.
  void FollowFirstHeaders(const TableInfo& table, EdgeColumns& columns) const {
    if (!shape_ || table.headers == headers_ ||
        !std::ranges::is_permutation(table.headers, headers_))
      return;
    const auto follow = [&](size_t column) -> size_t {
      return std::ranges::find(table.headers, headers_[column]) - table.headers.begin();
    };
    columns = {follow(shape_->src), follow(shape_->dst)};
    if (shape_->weight) columns.weight = follow(*shape_->weight);
    if (shape_->relation) columns.relation = follow(*shape_->relation);
  }

  void TakeFacts(const TableInfo& table, const EdgeColumns& columns) {
    const GraphFacts& facts = table.graph;
    if (!shape_) {
      shape_ = columns;
      facts_ = facts;
      first_name_ = table.name;
      headers_ = table.headers;
      reading_.first_id = job_.options().first_id.value_or(facts.first_id);
      reading_.bipartite = facts.bipartite || job_.options().bipartite;
    }
    const auto traits = [](const GraphFacts& f, const EdgeColumns& c) {
      return std::tuple(f.symmetric, f.mirrored, f.bipartite, c.weight.has_value());
    };
    if (traits(facts, columns) != traits(facts_, *shape_)) {
      Fail(ErrorKind::kInput,
           "{}: differs from {} in having weights, or in being symmetric or bipartite; save them "
           "alike, or pass --weight-column none or --format text",
           table.name, first_name_);
    }
    if (facts.sources > 0 && !reading_.bipartite && reading_.node_table.empty()) {
      reading_.CountNodes(facts.sources, table.name);
    }
  }

  void ReadRows(Shards& shards, const TableInfo& table, const EdgeColumns& columns,
                CellBatch batch) {
    const IdCells ids(table, batch, std::array{columns.src, columns.dst}, job_.options().text_ids,
                      job_.check);
    RowBuffer rows(job_.resources.memory, reading_.spool, table);
    uint64_t count = 0;
    for (; batch.rows() > 0; batch = shards.NextBatch()) {
      count += batch.rows();
      for (size_t i = 0; i < batch.rows(); ++i) {
        const std::span<const Cell> row = batch.row(i);
        const uint64_t line = batch.lines[i];
        Cell* const ends = rows.ids();
        if (!ids.Read(row[columns.src], line, ends[0]) ||
            !ids.Read(row[columns.dst], line, ends[1])) {
          continue;
        }
        if (columns.weight) *rows.values<float>() = WeightOf(table, line, *columns.weight, row);
        if (columns.relation)
          *rows.values<uint32_t>() = RelationOf(table, line, row[*columns.relation]);
        if (reading_.bipartite) {
          for (size_t side = 0; side < kSides.size(); ++side) {
            ends[side] = OnSide(side, ends[side]);
            CheckName(table, line, ends[side].text());
          }
        }
        rows.Keep(line);
      }
      rows.Flush();
      sided_.clear();
    }
    // Makers count in several ways, so this is no error.
    if (count < table.graph.stated_rows) {
      job_.resources.monitor.Notice(
          fmt::format("{}: has {} rows, but its comments say {} edges; it may be cut short",
                      table.name, count, table.graph.stated_rows));
    }
  }

  float WeightOf(const TableInfo& table, uint64_t line, size_t column, std::span<const Cell> row) {
    const auto weight = NumberOf(row[column], table.decimal);
    if (!weight)
      FailNotANumber(table, line, column, row[column], "pass --weight-column none to leave it out");
    if (weights_.Fits(*weight)) return static_cast<float>(*weight) + 0.0F;  // No -0.
    const float mended = weights_.Mend(*weight, table, line, column);
    return std::isnan(mended) ? 1 : mended;
  }

  uint32_t RelationOf(const TableInfo& table, uint64_t line, const Cell& cell) {
    if (cell.null() || cell.kind == Cell::Kind::kList) {
      Fail(ErrorKind::kInput, "{}: has no relation; give it one, or remove it", table.Where(line));
    }
    return relations_.CodeOf(cell, table, line);
  }

  Cell OnSide(size_t side, const Cell& id) {
    Digits spare;
    return Cell::Text(sided_.emplace_back(kSides[side]).append(TextOf(id, spare)));
  }

  // A matrix's empty rows and columns are nodes too.
  void DeclareSides() {
    const std::array counts = {facts_.sources, facts_.destinations};
    job_.resources.scratch.Require((counts[0] + counts[1]) * sizeof(Cell));
    for (size_t side = 0; side < counts.size(); ++side) {
      for (uint64_t i = 0; i < counts[side]; ++i) {
        const Cell id = OnSide(side, Cell::Unsigned(facts_.first_id + i));
        reading_.spool.Declare({&id, 1});
        sided_.clear();
      }
    }
  }

  Reading& reading_;
  const ImportJob& job_;
  ValueCheck weights_;
  Vocabulary relations_;
  size_t usual_relation_ = 1;
  std::optional<EdgeColumns> shape_;  // Of the first file, as are:
  GraphFacts facts_;
  std::string first_name_;
  std::vector<std::string> headers_;
  std::deque<std::string> sided_;  // The ids of a batch of a bipartite graph.
};

}  // namespace

void ReadEdges(Reading& reading) { EdgeReader(reading).Read(); }

}  // namespace sluice
