// What the numbers in a data set mean. A run keeps a copy, so that its model can be given features
// as it was trained on them, and can answer in the user's words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sluice/dataset.h"
#include "storage/dataset/graph.h"

namespace sluice {

struct FeatureColumn {
  std::string name;      // The column's header. Empty if its table had none.
  std::string category;  // If not empty, the column is 1 where `name` holds this, and else 0.
  double mean = 0;       // Standardising stores (value - mean) / deviation.
  double deviation = 1;

  bool operator==(const FeatureColumn&) const = default;
};

struct Schema {
  FeatureScaling scaling = FeatureScaling::kNone;
  bool filled = false;  // Whether a stored 0 may stand for a missing value.
  // The feature columns. Empty if they are neither named nor standardised.
  std::vector<FeatureColumn> columns;
  std::vector<std::string> labels;     // The classes' names. Empty if class i is called i.
  std::vector<std::string> relations;  // The relations' names. Empty if relation i is called i.
  // The headers of the sources and the destinations, if those are two kinds of thing.
  std::vector<std::string> ends;
  // Whether no id is of both kinds, so that the graph is bipartite though its ids do not say so.
  bool two_sided = false;
  // With `two_sided`, the ordinal that starts each run of ids of one kind: sources first, and then
  // by turns. Empty if there would be more than kMaxSideRuns.
  std::vector<uint64_t> side_starts;

  bool operator==(const Schema&) const = default;
};

// A schema's labels or relations, with numbers for those of the first `count` that have no name.
std::vector<std::string> NamesOrNumbers(std::vector<std::string> names, size_t count);

inline constexpr size_t kMaxSideRuns = 1024;

// The most bytes that the names in one schema may come to, and that its text may.
inline constexpr uint64_t kMaxNameBytes = MiB(4);
inline constexpr uint64_t kMaxSchemaBytes = MiB(64);

// Claims what it takes to parse and hold a schema, unless that is too little to count.
Reservation ReserveForSchema(BufferManager& memory, std::string_view text);

// A schema to sealed JSON and back. An empty text stands for the empty schema.
std::string FormatSchema(const Schema& schema);
Schema ParseSchema(std::string_view text, const Path& path);

// The text of the graph's schema, which is empty if it has none. Parsing checks it.
std::string ReadSchemaText(FileSystem& fs, const Graph& graph);

struct HeldSchema {
  Reservation memory;
  Schema schema;
};

HeldSchema ReadSchema(const Resources& resources, const Graph& graph);

// The most memory that a HeldSchema takes, if its text has that many bytes.
constexpr uint64_t SchemaFootprint(uint64_t text_bytes) { return 10 * text_bytes; }
inline uint64_t SchemaFootprint(const Graph& graph) {
  return SchemaFootprint(graph.schema().bytes());
}

}  // namespace sluice
