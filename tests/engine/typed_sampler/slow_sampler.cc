#include "tests/engine/typed_sampler/slow_sampler.h"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "engine/sample/draw.h"
#include "engine/sample/seeds.h"
#include "storage/format/checksum.h"

namespace sluice::test {
namespace {

class ArrayNamer {
 public:
  // The names that follow start with "hop <hop> <kind> <set>".
  void At(size_t hop, const char* kind, size_t set) {
    prefix_ = "hop " + std::to_string(hop) + " " + kind + " " + std::to_string(set) + " ";
  }
  void Add(const char* name, uint64_t value) { arrays[prefix_ + name].push_back(value); }
  void Add(const char* name, uint32_t value) { Add(name, uint64_t{value}); }
  void Add(const char* name, float value) { Add(name, std::bit_cast<uint32_t>(value)); }
  void Add(const char* name, const TimedNode& node) {
    Add(name, node.node);
    Add("times", static_cast<uint64_t>(node.time));
  }
  template <typename Values>
  void AddAll(const char* name, const Values& values) {
    for (const auto& value : values) Add(name, value);
  }

  NamedArrays arrays;

 private:
  std::string prefix_;
};

class SlowSampler {
 public:
  SlowSampler(const PlainTables& tables, const BatchSpec& spec, uint64_t index)
      : tables_(tables), spec_(spec), sampling_(*spec.typed), index_(index) {}

  NamedArrays Sample(const std::vector<TimedNode>& seeds) {
    Frontiers frontiers(tables_.nodes.size());
    frontiers[sampling_.seeds] = {seeds.begin(), seeds.end()};
    out_.At(0, "unknown", 0);
    for (const TimedNode& seed : frontiers[sampling_.seeds]) {
      if (!Known(sampling_.seeds, seed)) out_.Add("nodes", seed);
    }
    for (size_t hop = 0; hop < sampling_.hops(); ++hop) {
      const Frontiers sources = SourcesOf(hop, frontiers);
      NumberRows(hop, sources);
      for (NodeSetId set = 0; set < frontiers.size(); ++set) AddFrontier(hop, set, frontiers[set]);
      for (EdgeSetId set = 0; set < tables_.edges.size(); ++set)
        AddBlock(hop, set, frontiers[tables_.edges[set].dst]);
      frontiers = sources;
    }
    return std::move(out_.arrays);
  }

 private:
  using Frontiers = std::vector<std::set<TimedNode>>;

  bool Known(NodeSetId set, const TimedNode& node) const {
    return tables_.nodes[set].times[node.node] <= node.time;
  }

  std::vector<const PlainEdge*> Past(EdgeSetId set, const TimedNode& node) const {
    const PlainEdges& edges = tables_.edges[set];
    std::vector<const PlainEdge*> past;
    for (const PlainEdge& edge : edges.lists[node.node]) {
      if (edge.time <= node.time && Known(edges.dst, node) &&
          Known(edges.src, {edge.src, node.time}))
        past.push_back(&edge);
    }
    return past;
  }

  std::vector<const PlainEdge*> Draw(size_t hop, EdgeSetId set, const TimedNode& node) const {
    const PlainEdges& edges = tables_.edges[set];
    std::vector<const PlainEdge*> past = Past(set, node);
    const int fanout = sampling_.fanouts[hop][set];
    if (fanout == kAllNeighbours || std::cmp_less_equal(past.size(), fanout)) return past;
    if (edges.timed && sampling_.temporal == Temporal::kLatest)
      return {past.end() - fanout, past.end()};
    const RandomKey key = HopKey(spec_, spec_.keyed_by_batch ? index_ : 0, hop)
                              .With(Hash(std::as_bytes(std::span(edges.name))))
                              .With(node.time)
                              .With(past.size());
    std::vector<uint64_t> places(fanout);
    DrawDistinct(key, {0, past.size()}, places);
    std::vector<const PlainEdge*> drawn;
    drawn.reserve(places.size());
    for (const uint64_t place : places) drawn.push_back(past[place]);
    return drawn;
  }

  Frontiers SourcesOf(size_t hop, const Frontiers& frontiers) const {
    Frontiers sources = frontiers;
    for (EdgeSetId set = 0; set < tables_.edges.size(); ++set) {
      for (const TimedNode& node : frontiers[tables_.edges[set].dst]) {
        for (const PlainEdge* edge : Draw(hop, set, node))
          sources[tables_.edges[set].src].insert({edge->src, node.time});
      }
    }
    return sources;
  }

  // After the last hop, a row serves all the times at which a node has the same version.
  void NumberRows(size_t hop, const Frontiers& sources) {
    const bool last = hop + 1 == sampling_.hops();
    rows_.assign(sources.size(), {});
    for (NodeSetId set = 0; set < sources.size(); ++set) {
      out_.At(hop, "inputs", set);
      const PlainCells* version = nullptr;
      uint32_t count = 0;
      for (const TimedNode& node : sources[set]) {
        const PlainCells& cells = tables_.nodes[set].CellsAt(node.node, node.time);
        const bool new_row = !last || std::exchange(version, &cells) != &cells;
        count += new_row ? 1 : 0;
        rows_[set][node] = count - 1;
        if (!last || !new_row) continue;
        out_.Add("nodes", node.node);
        out_.AddAll("cells", cells);
      }
    }
  }

  void AddFrontier(size_t hop, NodeSetId set, const std::set<TimedNode>& frontier) {
    const PlainNodes& nodes = tables_.nodes[set];
    for (const TimedNode& node : frontier) {
      out_.At(hop, "frontier", set);
      out_.Add("nodes", node);
      out_.Add("own rows", rows_[set].at(node));
      if (hop + 1 < sampling_.hops() || !nodes.timed) continue;
      out_.At(hop, "inputs", set);
      out_.Add("ages", Known(set, node) ? AgeInDays(node.time, nodes.times[node.node]) : 0.0F);
    }
  }

  void AddBlock(size_t hop, EdgeSetId set, const std::set<TimedNode>& frontier) {
    const PlainEdges& edges = tables_.edges[set];
    out_.At(hop, "edges", set);
    uint32_t row = 0;
    uint32_t count = 0;
    for (auto node = frontier.begin(); node != frontier.end(); ++node, ++row) {
      const std::vector<const PlainEdge*> drawn = Draw(hop, set, *node);
      if (drawn.empty()) continue;
      out_.Add("destinations", row);
      out_.Add("indptr", count);
      out_.Add("degrees", static_cast<float>(Past(set, *node).size()));
      for (const PlainEdge* edge : drawn) {
        out_.Add("indices", rows_[edges.src].at({edge->src, node->time}));
        if (edges.timed) out_.Add("ages", AgeInDays(node->time, edge->time));
        if (edges.weighted) out_.Add("weights", edge->weight);
        out_.AddAll("cells", edge->cells);
        ++count;
      }
    }
    if (count > 0) out_.Add("indptr", count);
  }

  const PlainTables& tables_;
  const BatchSpec& spec_;
  const TypedSampling& sampling_;
  uint64_t index_;
  std::vector<std::map<TimedNode, uint32_t>> rows_;  // The rows of the current hop's sources.
  ArrayNamer out_;
};

}  // namespace

NamedArrays NameArrays(const TypedBatch& batch) {
  ArrayNamer out;
  out.At(0, "unknown", 0);
  out.AddAll("nodes", batch.unknown_seeds);
  for (size_t hop = 0; hop < batch.hops.size(); ++hop) {
    for (size_t set = 0; const Frontier& frontier : batch.hops[hop].frontiers) {
      out.At(hop, "frontier", set++);
      out.AddAll("nodes", frontier.nodes);
      out.AddAll("own rows", frontier.own_rows);
    }
    for (const TypedBlock& block : batch.hops[hop].blocks) {
      out.At(hop, "edges", block.set);
      out.AddAll("destinations", block.destinations);
      out.AddAll("indptr", block.indptr);
      out.AddAll("degrees", block.degrees);
      out.AddAll("indices", block.indices);
      out.AddAll("ages", block.ages);
      out.AddAll("weights", block.weights);
      out.AddAll("cells", block.cells);
    }
  }
  for (size_t set = 0; const TypedInput& input : batch.inputs) {
    out.At(batch.hops.size() - 1, "inputs", set++);
    out.AddAll("nodes", input.nodes);
    out.AddAll("cells", input.cells);
    out.AddAll("ages", input.ages);
  }
  return std::move(out.arrays);
}

NamedArrays SampleSlowly(const PlainTables& tables, const BatchSpec& spec, uint64_t index,
                         const std::vector<TimedNode>& seeds) {
  return SlowSampler(tables, spec, index).Sample(seeds);
}

std::string FirstDifference(const NamedArrays& actual, const NamedArrays& expected) {
  const auto [ours, theirs] = std::ranges::mismatch(actual, expected);
  const auto describe = [](NamedArrays::const_iterator array, const NamedArrays& all) {
    if (array == all.end()) return std::string("nothing");
    std::string text = array->first + ":";
    for (const uint64_t value : array->second) text += " " + std::to_string(value);
    return text.substr(0, 600);
  };
  if (ours == actual.end() && theirs == expected.end()) return "";
  return "got " + describe(ours, actual) + ", in place of " + describe(theirs, expected);
}

}  // namespace sluice::test
