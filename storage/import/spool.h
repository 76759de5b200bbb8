// The input, parsed once. Reading writes every row here, in sections; once all ids have become
// nodes, later stages replay the sections without knowing what format they came from.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "storage/ids/id_mapper.h"
#include "storage/ids/id_order.h"
#include "storage/import/origins.h"
#include "storage/import/state.h"

namespace sluice {

inline constexpr std::array<std::string_view, 3> kSpoolFiles = {"nodes", "values", "origins"};

class SpoolWriter {
 public:
  // One row for each of `lines`.
  struct Rows {
    std::span<const uint64_t> lines;
    std::span<const Cell> ids;
    std::span<const std::byte> values;
    bool consecutive = false;  // Whether each line is known to follow the last.
  };

  explicit SpoolWriter(const ImportJob& job);

  // Starts a section. With `declares`, its ids are the graph's nodes; those sections come first.
  void Begin(uint32_t ids_per_row, uint32_t value_bytes, bool declares);
  // Appends rows of `table`.
  void Add(const TableInfo& table, std::span<const Rows> stretches);
  // The section so far.
  Section section() const { return sections_.empty() ? Section() : sections_.back(); }
  // Adds ids that belong to no row, so that they are nodes even if nothing mentions them.
  void Declare(std::span<const Cell> ids);

  IdMapper& ids() { return ids_; }

  // Calls `map`, which asks ids() to translate into the sink, and records the files in the state.
  // `nodes` gives the node count by the time the sink is first called. A row with an unknown id
  // goes to the data check, with the words "node X is not <absent>".
  void Finish(const std::function<void(const NodeSink&)>& map,
              const std::function<uint64_t()>& nodes, const std::string& absent);

 private:
  const ImportJob& job_;
  uint64_t buffer_bytes_;
  IdMapper ids_;
  BlockFileWriter values_;
  BlockFileWriter origin_file_;
  OriginWriter origins_;
  std::vector<Section> sections_;
  bool declares_ = false;
  uint64_t rows_ = 0;
  uint64_t id_count_ = 0;
};

class SpoolReader {
 public:
  struct Rows {
    uint64_t first = 0;  // The number of the first row, for Where.
    size_t count = 0;
    const NodeId* nodes = nullptr;  // The rows' nodes, with kNoNode for an unknown id.
    const std::byte* values = nullptr;
  };

  explicit SpoolReader(const ImportJob& job);

  // The memory that Replay takes for `section`.
  uint64_t Footprint(const Section& section) const;
  // Visits the rows in batches, and reports them as the progress of `stage` if that is not empty.
  void Replay(const Section& section, std::string_view stage,
              const std::function<void(const Rows&)>& visit) const;

  // For a section with one id to a row: calls visit(row, node, value) for the known nodes.
  template <typename Visit>
  void ForEachNode(const Section& section, std::string_view stage, const Visit& visit) const {
    Replay(section, stage, [&](const Rows& rows) {
      for (size_t i = 0; i < rows.count; ++i) {
        if (rows.nodes[i] == kNoNode) continue;
        visit(rows.first + i, rows.nodes[i], rows.values + (i * section.value_bytes));
      }
    });
  }

  // A row's file and line, and a node's id, for messages. Both are slow.
  std::string Where(uint64_t row) const;
  std::string NameOf(NodeId node) const;

 private:
  const ImportJob& job_;
  uint64_t buffer_bytes_;
  uint64_t batch_bytes_;
  std::array<std::unique_ptr<BlockFile>, kSpoolFiles.size()> files_;
};

}  // namespace sluice
