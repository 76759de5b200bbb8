// What a run has learnt of a typed graph before it trains: which types its model reads, and how
// their raw cells become numbers and rows of embeddings. Types and fields are known by name, so
// encoders apply to any data set that has them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/batch/typed_spec.h"
#include "storage/dataset/graph.h"
#include "storage/format/sealed_json.h"

namespace sluice {

struct FieldEncoder {
  // Whether the field's cells are codes, which take embeddings, and not numbers.
  bool coded() const {
    return encoding == ColumnEncoding::kCategory || encoding == ColumnEncoding::kHash ||
           encoding == ColumnEncoding::kText;
  }
  // The rows of embeddings that a coded field has.
  uint32_t rows() const { return buckets > 0 ? buckets : vocabulary.size() + 1; }

  bool operator==(const FieldEncoder&) const = default;

  std::string name;
  ColumnEncoding encoding = ColumnEncoding::kNumber;
  uint32_t width = 1;  // The cells that the field takes.
  // A number becomes (value - centre) / unit. See portable::EncodeNumbers.
  float centre = 0;
  float unit = 1;
  // A coded field has one of these two. See portable::CodeField.
  std::vector<uint32_t> vocabulary;  // The codes that have a row of their own, ascending.
  uint32_t buckets = 0;
};

struct NodeEncoder {
  bool operator==(const NodeEncoder&) const = default;

  std::string name;
  bool timed = false;
  std::vector<FieldEncoder> fields;
  // With learned inputs, the nodes that the type had. Those that are appended later get zeros.
  uint64_t learned_nodes = 0;
};

struct EdgeEncoder {
  bool operator==(const EdgeEncoder&) const = default;

  std::string name;
  std::string src;  // The names of the node types at the ends.
  std::string dst;
  std::vector<bool> hops;  // Whether each hop, from the seeds outwards, draws edges of this type.
  bool timed = false;
  bool single = false;  // Whether a destination has at most one edge: that of its foreign key.
  std::vector<FieldEncoder> fields;
  std::optional<FieldEncoder> weight;  // Set if edges have weights, which are encoded as numbers.
};

struct Encoders {
  // The memory that Fit needs at least, in bytes. It frees it all, and may use scratch space.
  static uint64_t FitFootprint();
  // Fits the encoders of the types that `sampling` reaches, on the nodes and edges that were known
  // at `known_at`. But for learned_nodes, the result depends on no later row, nor on the order of
  // rows, the segments or the budget. Throws kUsage if one of `learned_types` is not reached.
  static Encoders Fit(const Resources& resources, const Graph& graph, const TypedSampling& sampling,
                      Time known_at, std::span<const std::string> learned_types = {});

  // FromJson(ToJson()) is equal to the original. Errors name `path`, the file that held `json`.
  Json ToJson() const;
  static Encoders FromJson(const Json& json, const Path& path);

  // The node set of `graph` that holds the seeds. Throws as Bind does.
  NodeSetId SeedsIn(const Graph& graph) const;
  // `options`, with a fan-out of 0 for each edge type of `graph` that has no encoder. Pass these to
  // TypedSampling::Of, so that a data set with more types is sampled as the run's own was.
  ModelOptions SamplingOptions(const Graph& graph, ModelOptions options) const;

  bool operator==(const Encoders&) const = default;

  std::string seeds;  // The name of the seeds' node type.
  uint32_t hops = 0;
  std::vector<NodeEncoder> nodes;
  std::vector<EdgeEncoder> edges;
};

// Where a graph keeps what one NodeEncoder or EdgeEncoder reads.
struct BoundSet {
  uint32_t set = 0;                   // A NodeSetId or an EdgeSetId.
  uint32_t cells = 0;                 // The cells in a row, with those of fields that are not read.
  std::vector<uint32_t> first_cells;  // The first cell of each of the encoder's fields.
};

// An entry for each of Encoders::nodes, and for each of Encoders::edges.
struct Binding {
  std::vector<BoundSet> nodes;
  std::vector<BoundSet> edges;
};

// Finds the encoders' types and fields in `graph`, which may have others too, in any order. Throws
// kInput, naming the first that is missing or differs. Learned inputs go by node number, so with
// those the caller must know that `graph` numbers its nodes as the fitted graph did.
Binding Bind(const Encoders& encoders, const Graph& graph);

}  // namespace sluice
