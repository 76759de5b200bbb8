#include "engine/partition/rebalance.h"

#include <numeric>

#include "storage/sort/float_order.h"

namespace sluice::partition {
namespace {

constexpr int kMostRounds = 12;
constexpr size_t kMostPartsTried = 32;

// The high 16 bits of a float, as an integer in the same order.
uint64_t CoarseOrder(float value) { return OrderedBits(value) >> 16; }

Node NodeOfOffer(uint64_t offer) { return static_cast<Node>(offer >> 16); }

// The memory for sorting offers: enough for one from every node, up to a limit.
uint64_t OfferSortBytes(const Sizes& sizes) {
  return std::clamp(2 * sizes.PerNode<uint64_t>(), kLeastSortMemory,
                    std::min(sizes.sort_bytes(), MiB(16)));
}

}  // namespace

uint64_t Rebalancer::Footprint(const Sizes& sizes) {
  return OfferSortBytes(sizes) + ChargeFor<uint64_t>(sizes.WindowNodes(1)) +
         (sizes.threads * PartTally::Footprint(sizes.parts));
}

Rebalancer::Rebalancer(const Job& job, WeightedGraph& graph, Assignment& assignment)
    : job_(job),
      graph_(graph),
      assignment_(assignment),
      tallies_(TallyForEachThread<PartTally>(job)),
      offered_(graph.pager(), graph.nodes(), Visits::kInOrder),
      offers_(job.NewArray<uint64_t>(graph.pager().sizes().WindowNodes(1))) {}

void Rebalancer::Run(const NodeMarks& likely, int rounds, NodeMarks& moved) {
  if (assignment_.Overload() > 0) Round(&likely, Rule::kStayWithin, moved);
  // With several constraints, no part may have room in all: one must overflow, and shed in turn.
  for (int round = 0; round < rounds && assignment_.Overload() > 0; ++round) {
    const bool within = Round(nullptr, Rule::kStayWithin, moved);
    if (assignment_.Overload() == 0) return;
    if (!Round(nullptr, Rule::kLowerTheOverload, moved) && !within) return;
  }
}

// How much of its part's excess a node would take away.
float Rebalancer::Relief(Node node) const {
  const Weight& load = assignment_.load(assignment_.parts()[node]);
  const Weight& most = job_.balance.most;
  float relief = 0;
  for (size_t i = 0; i < job_.balance.constraints; ++i) {
    if (load[i] <= most[i]) continue;
    relief += static_cast<float>(graph_.weights()[node][i]) / static_cast<float>(most[i]);
  }
  return relief;
}

// The loss for each unit of relief, above the node, above the best part with room (its own if
// none).
uint64_t Rebalancer::Offer(Node node, List list, PartTally& tally) const {
  const NodeArray<Part>& parts = assignment_.parts();
  const Weight weight = graph_.weights()[node];
  uint64_t kept = 0;
  uint64_t gained = 0;
  Part best = parts[node];
  tally.Count(
      list, [&](Node neighbour) { return parts[neighbour]; },
      [&](Part part, uint64_t links) {
        if (part == parts[node]) {
          kept = links;
        } else if (links > gained && assignment_.HasRoom(part, weight)) {
          gained = links;
          best = part;
        }
      });
  const float loss = static_cast<float>(kept) - static_cast<float>(gained);
  return (CoarseOrder(loss > 0 ? loss / Relief(node) : loss * Relief(node)) << 48) |
         (uint64_t{node} << 16) | best;
}

bool Rebalancer::Allows(Rule rule, Node node, Part to) const {
  const Part from = assignment_.parts()[node];
  const Weight weight = graph_.weights()[node];
  if (to == from) return false;
  if (assignment_.HasRoom(to, weight)) return true;
  if (rule == Rule::kStayWithin) return false;
  const Balance& balance = job_.balance;
  Weight left = assignment_.load(from);
  Weight joined = assignment_.load(to);
  const double before = balance.Overload(left) + balance.Overload(joined);
  Subtract(left, weight);
  Add(joined, weight);
  return balance.Overload(left) + balance.Overload(joined) < before;
}

std::optional<Part> Rebalancer::AnyPartFor(Rule rule, Node node) {
  for (size_t tried = 0; tried < std::min(open_.size(), kMostPartsTried);) {
    Part& part = open_[next_open_ %= open_.size()];
    if (Allows(rule, node, part)) return part;
    if (rule == Rule::kStayWithin && !assignment_.HasRoom(part, {1, 0, 0})) {
      part = open_.back();
      open_.pop_back();
    } else {
      ++tried;
      ++next_open_;
    }
  }
  return std::nullopt;
}

// Adds an offer from each node of offered_.
void Rebalancer::ListOffers(ExternalSorter<uint64_t>& sorter) {
  const NodeArray<Part>& parts = assignment_.parts();
  const Pass pass{.wanted = &offered_, .own = {Reads(graph_.weights())}, .around = {Reads(parts)}};
  graph_.Scan(pass, [&](const Batch& batch) {
    graph_.Spread(batch, parts.table(), [&](Node node, List list, int worker) {
      offers_[node - batch.begin] = Offer(node, list, tallies_[worker]);
    });
    for (Node node = batch.Next(batch.begin); node < batch.end; node = batch.Next(node + 1)) {
      sorter.Add(offers_[node - batch.begin]);
    }
  });
  offered_.ForEach({Reads(graph_.offsets()), Reads(graph_.weights()), Reads(parts)},
                   [&](Node node) {
                     if (graph_.degree(node) == 0)
                       sorter.Add(Offer(node, {nullptr, 0, false}, tallies_[0]));
                   });
}

// Where the node of `offer` is to go now, if anywhere.
std::optional<Part> Rebalancer::PartFor(uint64_t offer, Rule rule, bool only_as_offered) {
  const Node node = NodeOfOffer(offer);
  const auto preferred = static_cast<Part>(offer);
  if (Relief(node) == 0) return std::nullopt;
  if (Allows(rule, node, preferred)) return preferred;
  // The node's loss was reckoned for a part that has filled up since.
  if (only_as_offered && preferred != assignment_.parts()[node]) return std::nullopt;
  return AnyPartFor(rule, node);
}

bool Rebalancer::Round(const NodeMarks* among, Rule rule, NodeMarks& moved) {
  if (among == nullptr) {
    offered_.Fill();
  } else {
    offered_.Assign(*among);
  }
  NodeArray<Part>& parts = assignment_.parts();
  offered_.KeepIf({Reads(parts), Reads(graph_.weights())},
                  [&](Node node) { return Relief(node) > 0; });
  const Pager& pager = graph_.pager();
  ExternalSorter<uint64_t> sorter(job_.resources, OfferSortBytes(pager.sizes()), offered_.Count());
  ListOffers(sorter);

  open_.resize(job_.sizes.parts);
  std::iota(open_.begin(), open_.end(), 0);
  std::ranges::stable_sort(open_, {}, [&](Part part) { return assignment_.load(part)[0]; });
  next_open_ = 0;
  size_t overloaded =
      std::ranges::count_if(open_, [&](Part part) { return !assignment_.HasRoom(part, {}); });
  bool any = false;
  const auto take = [&](uint64_t offer) {
    if (overloaded == 0) return;
    const std::optional<Part> to = PartFor(offer, rule, /*only_as_offered=*/among != nullptr);
    if (!to) return;
    const Node node = NodeOfOffer(offer);
    const Part from = parts[node];
    const bool had_room = assignment_.HasRoom(*to, {});
    assignment_.Move(node, *to);
    overloaded += had_room && !assignment_.HasRoom(*to, {}) ? 1 : 0;
    overloaded -= assignment_.HasRoom(from, {}) ? 1 : 0;
    moved.Add(node);
    any = true;
  };
  const Uses uses = {Writes(parts), Reads(graph_.weights()), Writes(moved)};
  sorter.Finish([&](std::span<const uint64_t> offers) {
    if (overloaded > 0) pager.PickEach(offers, uses, NodeOfOffer, take);
  });
  return any;
}

// The offers' sort, and the parts as first found, given, paged and saved.
uint64_t RebalanceScratch(const Sizes& sizes) {
  return SortScratchBytes(sizeof(uint64_t) * sizes.nodes, OfferSortBytes(sizes)) +
         (((4 * sizeof(Part)) + 1) * sizes.nodes);
}

uint64_t RebalanceFootprint(const Sizes& sizes) {
  constexpr uint32_t kMark = NodeMarks::kBits;
  const StepArrays arrays{.all = {kBitsOf<Part>, kMark, kMark, kMark}, .around = {kBitsOf<Part>}};
  return WeightedGraph::Footprint(sizes, WeightedGraph::Holding::kNever, arrays) +
         Rebalancer::Footprint(sizes);
}

Rebalanced Rebalance(const Job& job, const Level& level, Saved given) {
  WeightedGraph graph(job, level, WeightedGraph::Holding::kNever,
                      RebalanceFootprint(LevelSizes(job, level)));
  Pager& pager = graph.pager();
  NodeArray<Part> parts(pager, level.nodes, Visits::kAtRandom, given);
  Assignment result(pager, job.balance, graph.weights(), parts);
  if (result.Overload() == 0) return {std::move(given), true};
  const auto aim_for = [&](const Weight& most) {
    Job aim = job;
    aim.balance.most = most;
    Assignment assignment(pager, aim.balance, graph.weights(), parts);
    NodeMarks all(pager, level.nodes, Visits::kInOrder);
    NodeMarks moved(pager, level.nodes, Visits::kAtRandom);
    all.Fill();
    Rebalancer(aim, graph, assignment).Run(all, kMostRounds, moved);
    result.Recount();
  };
  // With several constraints, parts can jam, each full in one. Aiming lower than needed frees them.
  for (const uint64_t quarters : {4, 3, 2, 0}) {
    if (result.Overload() == 0) break;
    Weight most = job.balance.most;
    for (size_t i = 0; i < job.balance.constraints; ++i) {
      const uint64_t mean = CeilDiv(job.balance.total[i], job.sizes.parts);
      most[i] = mean + ((most[i] - mean) * quarters / 4);
    }
    aim_for(most);
  }
  if (result.Overload() > 0) {
    aim_for({job.balance.most[0], job.balance.total[1], job.balance.total[2]});
  }
  return {parts.Save(pager), result.Overload() == 0};
}

Saved FillEmptyParts(const Job& job, Saved given) {
  Pager pager(job, job.sizes, Pager::Footprint(job.sizes, {kBitsOf<Part>}));
  const uint64_t nodes = job.sizes.nodes;
  NodeArray<Part> parts(pager, nodes, Visits::kInOrder, given);
  std::vector<uint64_t> sizes(job.sizes.parts);
  pager.Sweep(nodes, {Reads(parts)}, [&](Range range) {
    for (const Part part : parts[range]) ++sizes[part];
  });
  auto empty = std::ranges::find(sizes, 0);
  if (empty == sizes.end()) return given;
  pager.Sweep(nodes, {Writes(parts)}, [&](Range range) {
    for (Part& part : parts[range]) {
      if (empty == sizes.end() || sizes[part] * sizes.size() <= nodes) continue;
      --sizes[part];
      part = empty - sizes.begin();
      *empty = 1;
      empty = std::find(empty, sizes.end(), 0);
    }
  });
  return parts.Save(pager);
}

}  // namespace sluice::partition
