#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>

#include "storage/base/fail.h"
#include "storage/import/edge_columns.h"
#include "storage/import/edge_ends.h"
#include "storage/import/id_cells.h"
#include "storage/import/reading.h"
#include "storage/import/row_buffer.h"
#include "storage/import/row_converter.h"
#include "storage/import/shards.h"
#include "storage/import/values.h"
#include "storage/import/vocabulary.h"
#include "storage/open/open_table.h"

namespace sluice {
namespace {

constexpr std::array<std::string_view, 2> kSides = {"src:", "dst:"};

std::vector<CellUse> UsesOf(const EdgeColumns& columns, const TableInfo& table) {
  std::vector<CellUse> uses(table.columns);
  if (columns.weight) uses[*columns.weight] = CellUse::kNumber;
  uses[columns.src] = uses[columns.dst] = CellUse::kId;
  for (const auto& words : {columns.relation, columns.direction}) {
    if (words) uses[*words] = CellUse::kOther;
  }
  return uses;
}

// Adding 0 turns -0 into 0.
float StoredWeight(double weight) { return static_cast<float>(weight) + 0.0F; }

bool NamesRelation(const Cell& cell) { return !cell.null() && cell.kind != Cell::Kind::kList; }

class EdgeReader {
 public:
  explicit EdgeReader(Reading& reading)
      : reading_(reading),
        job_(reading.job),
        weights_(FeatureType::kF32, job_.check),
        relations_(job_.resources.memory, "relations", "check --relation-column") {}

  void Read() {
    ImportState& state = job_.state;
    if (job_.plan.edge_values) values_.emplace(job_.resources, *job_.plan.edge_values, job_.check);
    state.edges = ReadSection(job_.plan.edges, /*declares=*/reading_.node_table.empty());
    if (reading_.bipartite && reading_.node_table.empty()) DeclareSides();
    for (size_t i = 0; i < state.held_out.size(); ++i) {
      state.held_out[i] = ReadSection(job_.plan.held_out[i], /*declares=*/false);
    }

    if (values_ && values_->Next() != nullptr) FailUnequal();
    const ImportOptions& options = job_.options();
    const bool declared =
        facts_.symmetric || facts_.mirrored || (mirrored_rows_ > 0 && one_way_rows_ == 0);
    if (declared && options.directed) {
      Fail(ErrorKind::kUsage, "{}: says that its edges are undirected, so leave --directed out",
           first_.name);
    }
    state.add_reverse = (options.undirected || facts_.symmetric) && !facts_.mirrored;
    job_.info().undirected = options.undirected || declared;
    job_.info().weighted =
        shape_ && (shape_->weight || (values_ && !job_.plan.values_are_relations));
    state.direction_in_doubt = !job_.info().undirected && !options.directed && shape_ &&
                               !shape_->direction && relations_.words().empty();
    auto [names, places] = relations_.Sort();
    job_.info().relations = names.size();
    state.relation_of_code = std::move(places);
    if (!AreOwnNumbers(names)) state.schema.relations = std::move(names);
  }

 private:
  Section ReadSection(std::span<const Source> sources, bool declares) {
    Shards shards(job_.resources, sources, EdgeRequest(job_.plan), job_.check, "edges");
    const DataCheck::Tally& ragged = job_.check.tally(Problem::kRaggedRow);
    const uint64_t ragged_before = ragged.count;
    uint64_t rows = 0;
    uint64_t stated_rows = 0;
    bool has_columns = job_.plan.is_layout();
    bool begun = false;
    while (Table* table = shards.NextTable()) {
      const TableInfo& info = table->info();
      const std::optional<EdgeColumns> followed = FollowFirstFile(info);
      if (followed || !info.headers.empty()) {
        table->Select((followed ? *followed : ChooseEdgeColumns(job_.plan, info, {})).used());
      }
      has_columns = true;
      stated_rows += info.graph.stated_rows;
      const CellBatch first = shards.NextBatch();
      if (first.rows() == 0 && info.graph.sources == 0) continue;
      const EdgeColumns columns = followed ? *followed : ChooseEdgeColumns(job_.plan, info, first);
      if (!shape_) NoteKinds(info, first, columns);
      TakeFacts(shards.source(), info, columns);
      shards.Announce(columns.Describe(info));
      if (!std::exchange(begun, true)) {
        const bool valued = columns.weight || columns.relation || values_;
        reading_.spool.Begin(2, valued ? sizeof(float) : 0, declares);
      }
      table->ParseAhead(job_.resources, UsesOf(columns, info));
      rows += ReadRows(shards, info, columns, first);
    }
    if (!has_columns && sources.data() == job_.plan.edges.data()) {
      Fail(
          ErrorKind::kInput,
          "{}: is empty, as a failed export leaves it; for a graph with no edges, give it a header",
          sources[0].name());
    }
    if (rows + ragged.count - ragged_before < stated_rows) {
      Fail(ErrorKind::kInput,
           "{}: has {} edges, but its opening comments say {}, so it is cut short; copy it again, "
           "or correct that count if rows were removed on purpose",
           sources[0].name(), rows, stated_rows);
    }
    return begun ? reading_.spool.section() : Section();
  }

  // The first file's columns, if `table` has the same, in any order.
  std::optional<EdgeColumns> FollowFirstFile(const TableInfo& table) const {
    if (!shape_ || table.columns != first_.columns || table.graph.weighted != facts_.weighted ||
        table.graph.reversed != facts_.reversed ||
        !std::ranges::is_permutation(table.headers, first_.headers)) {
      return std::nullopt;
    }
    if (table.headers == first_.headers) return shape_;
    const auto follow = [&](size_t column) -> size_t {
      return std::ranges::find(table.headers, first_.headers[column]) - table.headers.begin();
    };
    EdgeColumns columns{follow(shape_->src), follow(shape_->dst)};
    if (shape_->weight) columns.weight = follow(*shape_->weight);
    if (shape_->relation) columns.relation = follow(*shape_->relation);
    if (shape_->direction) columns.direction = follow(*shape_->direction);
    return columns;
  }

  void NoteKinds(const TableInfo& table, const CellBatch& first, const EdgeColumns& columns) const {
    const ImportOptions& options = job_.options();
    const bool prefixed = options.bipartite || table.graph.bipartite;
    if (options.same_nodes || columns.relation || table.headers.empty() ||
        !(prefixed || NameTwoKinds(table, columns.src, columns.dst))) {
      return;
    }
    ImportState& state = job_.state;
    state.schema.ends = {table.headers[columns.src], table.headers[columns.dst]};
    state.two_kinds = !prefixed;
    state.ids_may_collide = IdsMayCollide(table, first, columns.src, columns.dst);
  }

  void TakeFacts(const Source& source, const TableInfo& table, const EdgeColumns& columns) {
    const GraphFacts& facts = table.graph;
    if (!shape_) {
      shape_ = columns;
      facts_ = facts;
      first_ = table;
      reading_.first_id = job_.options().first_id.value_or(facts.first_id);
      // Arrays count from 0, as the programs that write them do.
      reading_.first_id_is_known |= facts.first_id > 0 || table.format == FileFormat::kNpy;
      reading_.bipartite = facts.bipartite || job_.options().bipartite;
    }
    const auto traits = [](const GraphFacts& f, const EdgeColumns& c) {
      return std::tuple(f.symmetric, f.mirrored, f.bipartite, c.weight.has_value());
    };
    if (traits(facts, columns) != traits(facts_, *shape_)) {
      Fail(ErrorKind::kInput,
           "{}: differs from {} in having weights, or in being symmetric or bipartite; save them "
           "alike",
           table.name, first_.name);
    }
    if (source.listed && !table.headers.empty() && !first_.headers.empty() && !job_.plan.triples &&
        Lower(table.headers[columns.src]) != Lower(first_.headers[shape_->src])) {
      Fail(ErrorKind::kInput,
           "{}: has other columns than {}, so one of them is not a shard; move it out of the "
           "folder, or name the files",
           table.name, first_.name);
    }
    if (facts.sources > 0 && !reading_.bipartite && reading_.node_table.empty()) {
      reading_.CountNodes(facts.sources, table.name);
    }
  }

  // Returns how many rows the file has.
  uint64_t ReadRows(Shards& shards, const TableInfo& table, const EdgeColumns& columns,
                    const CellBatch& first) {
    IdCells ids(table, first, std::array{columns.src, columns.dst}, job_.options().text_ids,
                job_.check);
    const bool rewritten = table.format == FileFormat::kAdjacency || reading_.bipartite ||
                           columns.direction || values_;
    const uint64_t count = rewritten ? RewriteRows(shards, table, columns, ids, first)
                                     : ConvertRows(shards, table, columns, ids, first);
    reading_.EndIds(ids);
    return count;
  }

  // Reads, on every thread, a table in which a row is one edge as it stands.
  uint64_t ConvertRows(Shards& shards, const TableInfo& table, const EdgeColumns& columns,
                       IdCells& ids, const CellBatch& first) {
    const auto store = [valued = reading_.spool.section().value_bytes > 0](uint32_t value,
                                                                           std::byte* out) {
      if (valued) std::memcpy(out, &value, sizeof value);
    };
    const auto read_plain_value = [&](std::span<const Cell> row, std::byte* out) {
      uint32_t value = 0;
      const bool plain = ReadPlainValue(table, columns, row, value);
      store(value, out);
      return plain;
    };
    const auto read_row = [&](std::span<const Cell> row, uint64_t line, Cell* ends,
                              std::byte* out) {
      store(ValueOf(table, line, columns, row), out);
      return ids.Take(row[columns.src], line, ends[0]) && ids.Take(row[columns.dst], line, ends[1]);
    };
    return RowConverter(job_.resources, reading_.spool, table,
                        {&ids, {columns.src, columns.dst}, read_plain_value, read_row})
        .ReadTable(shards, first);
  }

  // Reads a table whose rows may need a side, a reverse, a loop, or a value from another file.
  uint64_t RewriteRows(Shards& shards, const TableInfo& table, const EdgeColumns& columns,
                       IdCells& ids, CellBatch batch) {
    RowBuffer rows(job_.resources.memory, reading_.spool, table);
    const bool adjacency = table.format == FileFormat::kAdjacency;
    uint64_t count = 0;
    for (; batch.rows() > 0; batch = shards.NextBatch()) {
      count += batch.rows();
      for (size_t i = 0; i < batch.rows(); ++i) {
        const std::span<const Cell> row = batch.row(i);
        const uint64_t line = batch.lines[i];
        const uint32_t value = ValueOf(table, line, columns, row);
        // A loop declares a node that has no neighbours, and is then dropped as all loops are.
        const bool lone = adjacency && row[columns.dst].null();
        if (lone && reading_.bipartite) continue;
        job_.state.lone_nodes += lone ? 1 : 0;
        Cell* const ends = rows.ids();
        if (!ids.Take(row[columns.src], line, ends[0]) ||
            !ids.Take(row[lone ? columns.src : columns.dst], line, ends[1])) {
          continue;
        }
        for (size_t side = 0; reading_.bipartite && side < kSides.size(); ++side) {
          ends[side] = OnSide(side, ends[side]);
          CheckName(table, line, ends[side].text());
        }
        const std::array reverse = {ends[1], ends[0]};
        rows.Keep(line, value);
        if (columns.direction && NeedsReverse(table, line, row[*columns.direction], reverse)) {
          std::ranges::copy(reverse, rows.ids());
          rows.Keep(line, value);
        }
      }
      rows.Flush();
      sided_.clear();
    }
    return count;
  }

  bool NeedsReverse(const TableInfo& table, uint64_t line, const Cell& direction,
                    const std::array<Cell, 2>& ends) {
    const std::optional<bool> undirected = SaysUndirected(direction);
    if (!undirected) {
      Fail(ErrorKind::kInput, "{}: the type {} is not Directed or Undirected, as the first is",
           table.Where(line), Quote(direction));
    }
    ++(*undirected ? mirrored_rows_ : one_way_rows_);
    std::array<Digits, 2> spare;
    return *undirected && !job_.options().undirected &&
           TextOf(ends[0], spare[0]) != TextOf(ends[1], spare[1]);
  }

  // The bits of the row's weight, or the code of its relation.
  uint32_t ValueOf(const TableInfo& table, uint64_t line, const EdgeColumns& columns,
                   std::span<const Cell> row) {
    if (columns.weight) return WeightOf(table, line, *columns.weight, row);
    if (columns.relation) return RelationOf(table, line, row[*columns.relation]);
    if (!values_) return 0;
    const Cell* const cell = values_->Next();
    if (cell == nullptr) FailUnequal();
    return job_.plan.values_are_relations
               ? RelationOf(values_->info(), values_->line(), *cell)
               : WeightOf(values_->info(), values_->line(), 0, {cell, 1});
  }

  // Sets `value` as ValueOf would from the row's own cells, or returns false if it needs mending or
  // a new code. It is thread-safe.
  bool ReadPlainValue(const TableInfo& table, const EdgeColumns& columns, std::span<const Cell> row,
                      uint32_t& value) const {
    if (columns.weight) {
      const auto weight = NumberOf(row[*columns.weight], table.decimal);
      if (!weight || !weights_.Fits(*weight)) return false;
      value = std::bit_cast<uint32_t>(StoredWeight(*weight));
    } else if (columns.relation) {
      const Cell& relation = row[*columns.relation];
      const auto code = NamesRelation(relation) ? relations_.Find(relation) : std::nullopt;
      if (!code) return false;
      value = *code;
    }
    return true;
  }

  [[noreturn]] void FailUnequal() const {
    Fail(ErrorKind::kInput, "{}: should have one row for each edge of {}",
         job_.plan.edge_values.value_or(Source()).name(), first_.name);
  }

  uint32_t WeightOf(const TableInfo& table, uint64_t line, size_t column,
                    std::span<const Cell> row) {
    const auto weight = NumberOf(row[column], table.decimal);
    if (!weight)
      FailNotANumber(table, line, column, row[column],
                     "correct it, or if the column holds no weights pass --weight-column none");
    const float stored = weights_.Fits(*weight) ? StoredWeight(*weight)
                                                : weights_.Mend(*weight, table, line, column);
    return std::bit_cast<uint32_t>(std::isnan(stored) ? 1 : stored);
  }

  uint32_t RelationOf(const TableInfo& table, uint64_t line, const Cell& cell) {
    if (!NamesRelation(cell)) {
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
    std::array<Cell, 1024> ids;
    for (size_t side = 0; side < counts.size(); ++side) {
      for (uint64_t done = 0; done < counts[side]; done += ids.size()) {
        const size_t count = std::min<uint64_t>(ids.size(), counts[side] - done);
        for (size_t i = 0; i < count; ++i) {
          ids[i] = OnSide(side, Cell::Unsigned(facts_.first_id + done + i));
        }
        reading_.spool.Declare(std::span(ids).first(count));
        sided_.clear();
      }
    }
  }

  Reading& reading_;
  const ImportJob& job_;
  ValueCheck weights_;
  Vocabulary relations_;
  std::optional<ColumnCursor> values_;  // The weights or relations of a layout's own file.
  TableInfo first_;                     // The first file that has edges.
  std::optional<EdgeColumns> shape_;    // The columns of that first file.
  GraphFacts facts_;                    // What the format of that first file says.
  uint64_t mirrored_rows_ = 0;          // Rows whose own cell says Undirected.
  uint64_t one_way_rows_ = 0;           // Rows whose own cell says Directed.
  std::deque<std::string> sided_;       // The ids of a batch of a bipartite graph.
};

}  // namespace

void ReadEdges(Reading& reading) { EdgeReader(reading).Read(); }

}  // namespace sluice
