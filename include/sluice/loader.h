// Sampled batches for a model of your own, from disk and inside a budget.
//
// A loader goes through a list of *inputs*, which are nodes or links. The *seeds* of a batch are
// its input nodes, or the ends of its links and of their negatives. A NeighbourLoader takes a data
// set of one type, and a TypedLoader one that was imported from a schema.
//
// A loader has a budget of its own, which covers the last two batches that it has handed out. The
// caller may keep older ones, at its own cost. The batches are the same at any budget and on any
// number of threads. One thread at a time uses a loader. In a child of fork(), the first call opens
// the data set again, with a new budget, and finds the loader at the start of epoch 0.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/dataset.h"
#include "sluice/error.h"
#include "sluice/runtime.h"
#include "sluice/train.h"

namespace sluice {

// Makes a loader's inputs links. No edge between the ends of one of a batch's input links is among
// the batch's edges, either way round. Links that have times see only what came before them.
struct LoaderLinks {
  enum class Negatives {
    kNone,
    kBinary,   // Both ends of a negative are drawn.
    kTriplet,  // Only a destination is drawn.
  };

  // The links' ends, by their numbers. With neither these nor a split, the links are all the edges.
  std::vector<int64_t> sources;
  std::vector<int64_t> destinations;
  // An end of a negative is drawn uniformly from the nodes of its type or side that were known at
  // its link's time. A negative may happen to be an edge.
  Negatives negatives = Negatives::kNone;
  double amount = 1;  // The negatives for each link. With kTriplet it is a whole number.
};

struct LoaderOptions {
  // The neighbours to sample in each hop, from the seeds outwards, of each edge type. -1 takes all.
  std::vector<int> fanout = {10, 10, 10};
  uint32_t batch_size = 1024;  // The inputs in a batch, for each rank.
  // The inputs: a split; or these nodes, by their numbers; or with neither, all the nodes. A node
  // may be listed twice only if the batches are disjoint.
  std::optional<Split> split;
  std::optional<std::vector<int64_t>> nodes;
  bool shuffle = false;
  bool drop_last = false;
  uint64_t seed = 0;
  bool edge_ids = false;  // Whether batches have each edge's position in the data set.
  std::optional<LoaderLinks> links;

  // The rest are for a TypedLoader.

  std::string type;  // The inputs' node type, or edge type. A task implies it.
  // The task that has the split and the labels. It may be left out if only one fits. The valid and
  // test links of a task with no times are taken out of the graph.
  std::string task;
  // The fan-outs of some edge types, in place of `fanout`. 0 draws none.
  std::map<std::string, std::vector<int>> edge_fanouts;
  // The time of each input, in microseconds since 1970. A split's examples bring their own.
  std::vector<int64_t> times;
  bool own_times = false;  // Each input's time is the one at which that node or edge became known.
  Temporal temporal = Temporal::kLatest;
  // Whether each seed has a subgraph to itself. Seeds that have times always do.
  bool disjoint = false;
};

// One of several processes that share an epoch. Rank r has the inputs r, r + ranks and so on, so
// the ranks need not agree on a seed. They all get the same number of batches, none of them empty.
// For that, a rank repeats an input if the batch size is 1, or if ranks outnumber the inputs.
struct LoaderRank {
  uint32_t rank = 0;
  uint32_t ranks = 1;
};

// An array whose values live, and may be changed, for as long as any copy of it does, even after
// their loader has gone.
template <typename T>
struct SharedArray {
  std::span<T> values;
  std::shared_ptr<void> owner;
};

// The inputs of one batch. Input nodes are the first nodes of their type, in this order.
struct SubgraphInputs {
  SharedArray<int64_t> ids;    // Each input's index in the list, the split or the stored edges.
  SharedArray<int64_t> times;  // Each input's time in microseconds, if the inputs have times.
  // For links: the index of each end among the batch's nodes of its type. The inputs come first,
  // and then the negatives, of which number i goes with input i modulo the number of inputs.
  SharedArray<int64_t> sources;
  SharedArray<int64_t> destinations;
};

// One batch, laid out as by PyG's NeighborLoader. Each node is there once, and has had its
// neighbours sampled at most once.
struct Subgraph {
  SharedArray<int64_t> nodes;  // Node numbers in the data set: the seeds, and then each hop's.
  // Indices into `nodes`: every edge's source, and then every edge's destination, hop by hop.
  SharedArray<int64_t> edges;
  SharedArray<float> features;  // A row for each node.
  // Each node's label. A class is an index into NeighbourLoader::labels(), or -1 for none; other
  // kinds of label are a row of `targets`.
  SharedArray<int64_t> classes;
  SharedArray<float> targets;
  // The nodes that each hop adds. The first entry counts the seeds.
  std::vector<int64_t> nodes_per_hop;
  std::vector<int64_t> edges_per_hop;
  // Each edge's weight, or its relation's index in NeighbourLoader::relations(), if the data set
  // has them.
  SharedArray<float> edge_weights;
  SharedArray<int64_t> edge_relations;
  // If asked for, each edge's position. Edges are stored by destination, and then by source.
  SharedArray<int64_t> edge_ids;
  SubgraphInputs inputs;
};

// Makes batches of a data set of one type. A node's number is its id if the ids are 0, 1, 2 and so
// on, and the data set is not partitioned.
class NeighbourLoader {
 public:
  // Of `resources` it takes the threads, the I/O, and the memory: by default a quarter of what is
  // free, since a program often has three. Throws kBudget if one batch may not fit. `hooks` serve
  // only this call.
  NeighbourLoader(const std::filesystem::path& dataset, const LoaderOptions& options,
                  const EngineOptions& resources = {}, const Hooks& hooks = {});
  NeighbourLoader(NeighbourLoader&&) noexcept;
  NeighbourLoader& operator=(NeighbourLoader&&) noexcept;
  ~NeighbourLoader();

  const DatasetInfo& info() const;
  const std::vector<std::string>& labels() const;  // The names of the classes, or of the targets.
  // The relations' names. Empty if edges have none.
  const std::vector<std::string>& relations() const;
  uint64_t batches(LoaderRank rank = {}) const;  // The batches in an epoch.

  // Goes to the start of that epoch, which decides the order and the samples. A new loader is at 0.
  void Start(uint64_t epoch, LoaderRank rank = {});

  // The next batch. There is none at the end of the epoch, or after a call has thrown, as one
  // throws kInterrupted at `stop`.
  std::optional<Subgraph> Next(const std::stop_token& stop = {});

  // The users' ids of some nodes.
  std::vector<std::string> IdsOf(std::span<const int64_t> nodes) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// The types of a data set, in the order in which a TypedSubgraph has them.
struct GraphTypes {
  // A column of the user's table. Numbers, dates and vectors are in a batch's `features`, and
  // categories and text are in its `codes`.
  struct Column {
    std::string name;
    ColumnEncoding encoding = ColumnEncoding::kNumber;
    bool coded = false;  // Whether it is in `codes`.
    uint32_t first = 0;  // The first of its `width` values in a row.
    uint32_t width = 1;
    std::map<int64_t, std::string> categories;  // The first 4,096 categories, by their codes.
  };
  struct Type {
    std::string name;
    uint64_t count = 0;  // Its nodes, or edges.
    std::vector<Column> columns;
    uint32_t feature_dim = 0;  // The values in a row of `features`.
    uint32_t code_dim = 0;     // The values in a row of `codes`.
    bool timed = false;        // Whether its table has a column of times.
    // The nanoseconds that a number in that column counts. For dates it is a second.
    int64_t time_unit = 0;
  };
  struct Edges : Type {
    uint32_t src = 0;  // The types of the ends, as indices into `nodes`.
    uint32_t dst = 0;
    bool weighted = false;
  };

  // A data set of one type has no `nodes` and no `edges` here.
  static GraphTypes Of(const std::filesystem::path& dataset);

  DatasetInfo info;
  std::vector<Type> nodes;
  std::vector<Edges> edges;
};

// One batch, laid out as PyG's NeighborLoader does a HeteroData. If it is disjoint, a node is there
// once for each seed that has reached it, and has the values that it had at that seed's time.
struct TypedSubgraph {
  // What nodes and edges both have. The values are those of the user's table, unscaled.
  struct Rows {
    // Nodes' numbers within their type; or if asked for, edges' positions within theirs.
    SharedArray<int64_t> ids;
    SharedArray<float> features;  // A missing value is NaN, and a date is in days since 1970.
    // A category is a hash of 32 bits, and a text is 64 hashes of 16 bits, for its words. 0 is
    // none.
    SharedArray<int64_t> codes;
    // If the type is timed, when each became known, in microseconds. An edge's time is the later of
    // its own and its source's.
    SharedArray<int64_t> times;
    std::vector<int64_t>
        per_hop;  // How many each hop adds. For nodes, the seeds are counted first.
  };
  struct Nodes : Rows {
    // In a disjoint batch: the index, among the batch's inputs, of the one that each node is for.
    SharedArray<int64_t> inputs;
  };
  struct Edges : Rows {
    // Indices into the nodes of the ends' types: every source, and then every destination.
    SharedArray<int64_t> ends;
    SharedArray<float> weights;
  };

  std::vector<Nodes> nodes;
  std::vector<Edges> edges;
  SubgraphInputs inputs;
  // With a task on nodes, each input's label, as in a Subgraph. A missing target is NaN.
  SharedArray<int64_t> classes;
  SharedArray<float> targets;
};

// Makes batches of a typed data set. Its constructor and epochs are as a NeighbourLoader's.
//
// An input that is not from a split has the label of its node's example at its entry of `times`.
// Without those, or if the task has no times, it has the label of its node's only example.
class TypedLoader {
 public:
  TypedLoader(const std::filesystem::path& dataset, const LoaderOptions& options,
              const EngineOptions& resources = {}, const Hooks& hooks = {});
  TypedLoader(TypedLoader&&) noexcept;
  TypedLoader& operator=(TypedLoader&&) noexcept;
  ~TypedLoader();

  const GraphTypes& types() const;
  uint32_t input_type() const;  // An index into types().nodes, or for links into types().edges.
  bool timed() const;           // Whether the inputs have times.
  const std::vector<std::string>& labels() const;  // The names of the classes, or of the targets.
  LabelKind label_kind() const;
  uint64_t batches(LoaderRank rank = {}) const;

  void Start(uint64_t epoch, LoaderRank rank = {});
  std::optional<TypedSubgraph> Next(const std::stop_token& stop = {});

  // The users' ids of some nodes, whose type is an index into types().nodes.
  std::vector<std::string> IdsOf(uint32_t type, std::span<const int64_t> nodes) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice
