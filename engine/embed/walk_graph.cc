#include "engine/embed/walk_graph.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/embed/alias.h"
#include "storage/base/fail.h"
#include "storage/dataset/list_scan.h"
#include "storage/format/block_stream.h"
#include "storage/import/topology.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kBufferBytes = KiB(256);
constexpr uint64_t kStreamsBytes = MiB(12);

uint64_t ListBytes(uint64_t degree) { return ChargeFor<Alias>(degree) + ChargeFor<NodeId>(degree); }

// Calls visit(degree, weights) for each node. `weights` is null, or is at the node's first weight.
template <typename Visit>
void ForLists(const Resources& resources, const Graph& dataset, bool weighted, const Visit& visit) {
  const auto weights =
      weighted ? StreamOf(resources.memory, dataset.weights().file(), kBufferBytes) : nullptr;
  ForEachList(resources, dataset.edges(), kBufferBytes, "weighing nodes",
              [&](NodeId, Range list) { visit(list.size(), weights.get()); });
}

// A double for each node: its degree, or the weight of its edges.
std::unique_ptr<BlockFile> SaveStrengths(const Resources& resources, const Graph& dataset,
                                         bool weighted) {
  BlockFileWriter writer(resources, kBufferBytes);
  ForLists(resources, dataset, weighted, [&](uint64_t degree, ByteStream* weights) {
    double strength = weighted ? 0 : static_cast<double>(degree);
    for (float weight = 0; weighted && degree > 0; --degree) {
      weights->ReadValue(weight);
      strength += weight;
      if (weight >= 0) continue;
      Fail(ErrorKind::kInput,
           "{}: an edge has the weight {}, and weights are chances here; pass "
           "--ignore-edge-weights, or import weights that are not negative",
           dataset.folder().string(), weight);
    }
    writer.AppendValue(strength);
  });
  return writer.FinishAndOpen();
}

Graph TurnedRound(const Resources& resources, bool weighted, const Graph& dataset) {
  const EdgeValue value = weighted ? EdgeValue::kWeight : EdgeValue::kNone;
  const auto produce = [&](const TopologyJob::Sink& sink) {
    std::vector<Edge> turned;
    ScanEdges(resources, dataset, value, [&](std::span<const Edge> edges) {
      turned.clear();
      for (const Edge& edge : edges) turned.push_back({edge.dst, edge.src, edge.value});
      sink(turned);
    });
  };
  return WithOtherEdges(resources, dataset,
                        {.rows = dataset.info().edges, .value = value, .produce = produce},
                        /*in_order=*/false);
}

std::unique_ptr<BlockFile> SaveAliases(const Resources& resources, const Graph& dataset) {
  BufferManager& memory = resources.memory;
  const uint64_t most = dataset.info().max_degree;
  memory.Require(ListBytes(most) + (kStreamsBytes / 2), "the weights of the longest list");
  const auto aliases = memory.AllocateArray<Alias>(most, "a list");
  const auto nodes = memory.AllocateArray<NodeId>(most, "a list");
  const auto neighbours = StreamOf(memory, dataset.adjacency().neighbours.file(), kBufferBytes);
  BlockFileWriter writer(resources, kBufferBytes);
  ForLists(resources, dataset, /*weighted=*/true, [&](uint64_t degree, ByteStream* weights) {
    const std::span<Alias> list = aliases.span().first(degree);
    for (Alias& alias : list) weights->ReadValue(alias.keep);
    ReadIds(*neighbours, dataset.id_bytes(), nodes.span().first(degree));
    const bool leads_on = BuildAliases(list);
    for (const Alias& alias : list) {
      const auto chance = static_cast<uint64_t>(std::min(alias.keep * 0x1p24, 0x1p24 - 1));
      writer.AppendValue(leads_on ? (chance << WalkGraph::kChanceShift) | nodes[alias.other]
                                  : WalkGraph::kNowhere);
    }
  });
  return writer.FinishAndOpen();
}

}  // namespace

uint64_t WalkGraph::LeastMemory(const Recipe& recipe, const DatasetInfo& info) {
  return kStreamsBytes + (recipe.weighted ? ListBytes(info.max_degree) : 0);
}

uint64_t WalkGraph::ScratchBytes(const Recipe& recipe, const Graph& dataset) {
  const DatasetInfo& info = dataset.info();
  const uint64_t sort_key = recipe.weighted || dataset.id_bytes() > 4 ? 16 : 8;
  const uint64_t turning = sort_key + dataset.id_bytes() + (recipe.weighted ? sizeof(float) : 0);
  return (info.nodes * 36) + (info.edges * ((info.undirected ? 0 : turning) +
                                            (recipe.weighted ? sizeof(uint64_t) : 0)));
}

WalkGraph::WalkGraph(const Resources& resources, const Recipe& recipe, const Graph& stored)
    : dataset(stored.info().undirected ? stored : TurnedRound(resources, recipe.weighted, stored)) {
  const auto into = SaveStrengths(resources, stored, recipe.weighted);
  const auto out_of =
      stored.info().undirected ? nullptr : SaveStrengths(resources, dataset, recipe.weighted);
  if (recipe.weighted) aliases = SaveAliases(resources, dataset);

  const auto ins = StreamOf(resources.memory, *into, kBufferBytes);
  const auto outs = StreamOf(resources.memory, out_of ? *out_of : *into, kBufferBytes);
  BlockFileWriter popular(resources, kBufferBytes);
  BlockFileWriter sums(resources, kBufferBytes);
  for (double in = 0, out = 0; ins->ReadValue(in) && outs->ReadValue(out);) {
    const double root = std::sqrt(in + out);
    const auto weight = static_cast<float>(root * std::sqrt(root));
    popular.AppendValue(weight);
    total_popularity += weight;
    total_weight += out;
    if (recipe.line()) sums.AppendValue(total_weight);
  }
  popularity = popular.FinishAndOpen();
  reached = sums.FinishAndOpen();
  if (total_weight == 0) {
    Fail(ErrorKind::kInput, "{}: has no edge {}to learn from", dataset.folder().string(),
         recipe.weighted ? "with a weight above 0 " : "");
  }
}

}  // namespace sluice
