// The calls of net/thrift/sluice.thrift, as plain values. That file says what each means.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "sluice/cluster.h"
#include "storage/base/arithmetic.h"
#include "storage/table/table_shape.h"

namespace sluice {

inline constexpr size_t kMostBatchesInCall = 1024;

struct Welcome {
  Role role = Role::kFeatures;
  uint32_t shard = 0;
  uint32_t shards = 1;
  uint64_t most_request_bytes = 0;
  bool in_memory = false;
  Hold hold = Hold::kGraph;
};

struct PartChoice {
  bool operator==(const PartChoice&) const = default;

  uint32_t part = 0;
  uint64_t halo_limit = UINT64_MAX;
};

struct RowsCall {
  bool sums = false;
  uint64_t request_bytes = 0;
  bool narrow = false;
  bool weighted = false;
  std::optional<PartChoice> part;
};

struct HopChoice {
  int fanout = 0;
  int rule = 0;
  bool roots = false;
  bool weights = false;
  bool relations = false;
};

struct LinkChoice {
  bool operator==(const LinkChoice&) const = default;

  double valid_share = 0;
  double test_share = 0;
  uint64_t seed = 0;
  // Whether the run is of format 1, which draws by nodes' numbers, trains on the reverses of
  // held-out links, and takes negatives from both sides of a bipartite graph.
  bool format_1 = false;
};

// What a call for the batches of a typed graph has in place of `hops`.
struct TypedChoice {
  uint32_t task = 0;         // An index into the graph's tasks.
  std::vector<int> fanouts;  // For each hop in turn, the fan-out of each edge set.
  bool uniform = false;      // Whether to draw from all the past, and not the latest edges.
};

struct SampleCall {
  int split = 0;
  uint32_t batch_size = 0;
  uint32_t shares = 1;
  std::vector<HopChoice> hops;
  uint64_t key = 0;
  std::optional<PartChoice> part;
  std::vector<uint64_t> batches;
  bool by_source = false;
  std::optional<LinkChoice> links;
  uint32_t negatives = 0;
  bool all_nodes = false;
  bool takes_rows = false;
  std::optional<TypedChoice> typed;
  std::optional<uint32_t> mix;  // For a job that mixes parts. 0 for its batches of evaluation.
};

struct TableCall {
  enum class Action { kOpen, kRead, kAdd, kSave };

  Action action = Action::kOpen;
  uint64_t session = 0;
  std::string id;
  TableShape shape;
  uint64_t checkpoint = 0;
  uint64_t rows = 0;
  uint32_t writer = 0;
  uint64_t sequence = 0;
};

// The bytes that go with a call, one way and then the other.
class Attachment {
 public:
  virtual ~Attachment() = default;

  virtual void Write(std::span<const std::byte> bytes) = 0;
  // Fills `bytes`.
  virtual void Read(std::span<std::byte> bytes) = 0;
};

}  // namespace sluice
