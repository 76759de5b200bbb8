#include "engine/sample/input_seeds.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "engine/sample/typed_seeds.h"

namespace sluice {
namespace {

// How often a negative is drawn before it gives up on finding a node that was known.
constexpr int kNegativeDraws = 64;

class SeedReader {
 public:
  SeedReader(Scanner& scanner, const Graph& graph, const InputList& list,
             std::span<InputSeeds> batches)
      : scanner_(scanner),
        memory_(scanner.resources().memory),
        graph_(graph),
        list_(list),
        batches_(batches) {}

  // Sets the inputs' nodes and times.
  void ReadInputs() const {
    if (list_.file != nullptr) {
      list_.task == nullptr ? ReadSplit() : ReadExamples();
      return;
    }
    if (list_.links() && !list_.listed()) {
      ReadEdges();
      return;
    }
    const LoaderOptions& options = list_.options;
    ForEachInput([&](const InputSeeds& seeds, size_t i) {
      const uint64_t input = seeds.inputs[i];
      if (options.links) {
        seeds.sources()[i] = options.links->sources[input];
        seeds.destinations()[i] = options.links->destinations[input];
      } else {
        seeds.nodes[i] = options.nodes ? (*options.nodes)[input] : input;
      }
      if (!options.times.empty()) seeds.times[i] = options.times[input];
    });
    if (!options.own_times) return;
    ReadNodeTimes(
        graph_.nodes(list_.src), [&](size_t b) { return batches_[b].sources(); },
        [&](size_t b, size_t i, Time time) { batches_[b].times[i] = time; });
  }

  // Draws one end of every negative, from the node set `set`. keys[b] decides batch b's.
  void DrawNegatives(std::span<NodeId> (InputSeeds::*end)() const, NodeSetId set,
                     std::span<const RandomKey> keys) const {
    const NodeSet& nodes = graph_.nodes(set);
    const auto negatives = [&](size_t b) {
      return (batches_[b].*end)().subspan(batches_[b].inputs.size());
    };
    const auto draw = [&](size_t b, size_t i, int attempt) {
      RandomStream random(keys[b].With(i).With(attempt));
      if (list_.sides == nullptr) return random.Below(nodes.count);
      const Side side = list_.sides->SideOf((batches_[b].*end)()[i % batches_[b].inputs.size()]);
      return list_.sides->NodeAt(side, random.Below(list_.sides->size(side)));
    };
    for (size_t b = 0; b < batches_.size(); ++b) {
      for (size_t i = 0; i < negatives(b).size(); ++i) negatives(b)[i] = draw(b, i, 0);
    }
    // One that is still too new after the last draw becomes that end of a link that is no later.
    std::atomic<bool> redrawn = list_.timed && !nodes.time_column.empty();
    for (int attempt = 1; attempt <= kNegativeDraws && redrawn.exchange(false); ++attempt) {
      ReadNodeTimes(nodes, negatives, [&](size_t b, size_t i, Time known) {
        const Array<Time>& times = batches_[b].times;
        if (known <= LastTimeSeen(list_, times[i % times.size()])) return;
        redrawn = true;
        if (attempt < kNegativeDraws) {
          negatives(b)[i] = draw(b, i, attempt);
          return;
        }
        size_t link = RandomStream(keys[b].With(i).With(attempt)).Below(times.size());
        while (times[link] > times[i % times.size()]) link = (link + 1) % times.size();
        negatives(b)[i] = (batches_[b].*end)()[link];
      });
    }
  }

 private:
  template <typename Visit>
  void ForEachInput(const Visit& visit) const {
    for (const InputSeeds& seeds : batches_) {
      for (size_t i = 0; i < seeds.inputs.size(); ++i) visit(seeds, i);
    }
  }

  // Calls take(batch, i, time) for each of nodes_of(batch), which are in any order.
  template <typename NodesOf, typename Take>
  void ReadNodeTimes(const NodeSet& set, const NodesOf& nodes_of, const Take& take) const {
    std::vector<Array<TimedNode>> sorted;  // Each has its index in place of a time.
    for (size_t b = 0; b < batches_.size(); ++b) {
      const std::span<const NodeId> nodes = nodes_of(b);
      const auto& own =
          sorted.emplace_back(memory_.AllocateArray<TimedNode>(nodes.size(), "seeds"));
      for (size_t i = 0; i < nodes.size(); ++i) own[i] = {nodes[i], static_cast<Time>(i)};
      std::ranges::sort(own);
    }
    GatherNodeTimes(
        scanner_, set, kAlways, sorted.size(), [&](size_t b) { return sorted[b].span(); },
        [&](size_t b) {
          return [&, b](uint64_t i, Time time) { take(b, sorted[b][i].time, time); };
        });
  }

  void ReadSplit() const {
    std::vector<std::span<uint64_t>> lists;
    for (const InputSeeds& seeds : batches_)
      std::ranges::copy(seeds.inputs, lists.emplace_back(seeds.sources()).begin());
    GatherInPlace(scanner_, list_.file->file(), graph_.id_bytes(), graph_.info().nodes, lists);
  }

  void ReadExamples() const {
    const uint64_t bytes = list_.task->example_bytes();
    std::vector<RowList> lists;
    for (InputSeeds& seeds : batches_) {
      seeds.examples = memory_.Allocate(seeds.inputs.size() * bytes, "seeds");
      lists.push_back({seeds.inputs.span(), seeds.examples.data()});
    }
    GatherRows(scanner_, list_.file->file(), bytes, bytes, lists);
    ForEachInput([&](const InputSeeds& seeds, size_t i) {
      const std::byte* const example = seeds.examples.data() + (i * bytes);
      TimedNode at;
      std::memcpy(&at, example, sizeof(at));
      if (at.node >= graph_.nodes(list_.src).count) FailOutOfRange(*list_.file);
      seeds.sources()[i] = at.node;
      if (list_.timed) seeds.times[i] = at.time;
      if (!list_.links()) return;
      std::memcpy(&seeds.destinations()[i], example + sizeof(at), sizeof(NodeId));
      if (seeds.destinations()[i] >= graph_.nodes(list_.dst).count) FailOutOfRange(*list_.file);
    });
  }

  // The inputs are positions, which count through all the segments.
  void ReadEdges() const {
    uint64_t first = 0;
    for (const EdgeSegment& segment : graph_.edges(list_.edges).segments) {
      ReadEdgesOf(segment, {first, first + segment.neighbours.rows});
      first += segment.neighbours.rows;
    }
  }

  void ReadEdgesOf(const EdgeSegment& segment, Range positions) const {
    const auto items = [&](size_t b) { return ItemsWithin(batches_[b].inputs, positions); };
    const auto row_in = [&](size_t b) {
      return [inputs = batches_[b].inputs.data(), positions](uint64_t i) {
        return inputs[i] - positions.begin;
      };
    };
    const auto read_ends = [&](const Column& column, NodeSetId set, auto end, const auto& rows) {
      WithNodeType(column, [&]<typename Node>(Node /*type*/) {
        GatherValues<Node>(scanner_, column, batches_.size(), [&](size_t b) {
          return RowReads{items(b), rows(b),
                          [&column, out = (batches_[b].*end)(), count = graph_.nodes(set).count](
                              uint64_t i, Node node) {
                            if (node >= count) FailOutOfRange(column);
                            out[i] = node;
                          }};
        });
      });
    };
    read_ends(segment.neighbours, list_.src, &InputSeeds::sources, row_in);

    // An edge is in the last list that starts at or before it.
    const uint64_t first_node = segment.sparse() ? 0 : segment.covers.begin;
    SearchValues<uint64_t>(scanner_, segment.offsets, batches_.size(), [&](size_t b) {
      return RowSearches{
          items(b), [all = Range{0, segment.offsets.rows}](uint64_t) { return all; },
          [row = row_in(b)](uint64_t i, uint64_t start) { return start <= row(i); },
          [&, out = batches_[b].destinations()](uint64_t i, uint64_t next, const uint64_t* start) {
            if (next == 0 || start == nullptr) FailOutOfRange(segment.offsets);
            out[i] = first_node + next - 1;
          }};
    });
    if (segment.sparse()) {
      read_ends(segment.destinations, list_.dst, &InputSeeds::destinations, [&](size_t b) {
        return [lists = batches_[b].destinations()](uint64_t i) { return lists[i]; };
      });
    }
    if (!list_.timed) return;
    GatherValues<Time>(scanner_, segment[column::kTimes], batches_.size(), [&](size_t b) {
      return RowReads{items(b), row_in(b),
                      [out = batches_[b].times.data()](uint64_t i, Time time) { out[i] = time; }};
    });
  }

  Scanner& scanner_;
  BufferManager& memory_;
  const Graph& graph_;
  const InputList& list_;
  std::span<InputSeeds> batches_;
};

}  // namespace

uint64_t InputSeeds::Footprint(const InputList& list) {
  const uint64_t inputs = list.batch_size();
  const bool has_examples = list.file != nullptr && list.task != nullptr;
  return ChargeFor<uint64_t>(inputs) + ChargeFor<NodeId>(list.most_seeds()) +
         (list.timed ? ChargeFor<Time>(inputs) + ChargeFor<TimedNode>(list.most_seeds()) : 0) +
         (has_examples ? BufferManager::Charge(inputs * list.task->example_bytes()) : 0);
}

std::vector<InputSeeds> ReadInputSeeds(Scanner& scanner, const Graph& graph, const InputList& list,
                                       const InputOrder& order, Range batches) {
  BufferManager& memory = scanner.resources().memory;
  std::vector<InputSeeds> all(batches.size());
  scanner.resources().pool.ParallelFor(all.size(), [&](size_t b, int) {
    const uint64_t inputs = order.SizeOf(batches.begin + b);
    InputSeeds& seeds = all[b];
    seeds.inputs = memory.AllocateArray<uint64_t>(inputs, "seeds");
    order.InputsOf(batches.begin + b, seeds.inputs.span());
    seeds.source_count = list.Sources(inputs);
    seeds.nodes =
        memory.AllocateArray<NodeId>(seeds.source_count + list.Destinations(inputs), "seeds");
    seeds.times = memory.AllocateArray<Time>(list.timed ? inputs : 0, "seeds");
  });
  const SeedReader reader(scanner, graph, list, all);
  reader.ReadInputs();
  if (!list.links()) return all;
  const auto keys = [&](Side side) {
    std::vector<RandomKey> some;
    for (uint64_t batch = batches.begin; batch < batches.end; ++batch)
      some.push_back(order.NegativesKey(batch).With(static_cast<uint64_t>(side)));
    return some;
  };
  reader.DrawNegatives(&InputSeeds::sources, list.src, keys(Side::kSrc));
  reader.DrawNegatives(&InputSeeds::destinations, list.dst, keys(Side::kDst));
  return all;
}

}  // namespace sluice
