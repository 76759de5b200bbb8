#include "engine/embed/walker.h"

#include <algorithm>
#include <vector>

#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

// A wave is cut into groups that are sorted in cache. A key has a position in a file in its high
// bits, and a walker's index in its group in the low.
constexpr int kIndexBits = 16;
constexpr uint64_t kGroupWalkers = uint64_t{1} << kIndexBits;
constexpr uint64_t kLastPlace = UINT64_MAX >> kIndexBits;
constexpr NodeId kEnded = UINT64_MAX;
constexpr uint64_t kWalkWriteBytes = MiB(1);

enum Purpose : uint64_t { kEdge, kAlias, kAcceptance, kPurposes };

struct Walker {
  uint64_t bits;  // The bits that all the walker's draws come from.
  NodeId at;
  Range list;
};

// What node2vec remembers of a walker's last step.
struct History {
  NodeId last;
  Range last_list;
  NodeId drawn;
};

struct WalkerGroup {
  static uint64_t Key(uint64_t place, size_t index) { return (place << kIndexBits) | index; }
  static size_t IndexOf(uint64_t key) { return key % kGroupWalkers; }

  uint64_t first = 0;  // The first walk's number among the stretch's own.
  std::span<Walker> walkers;
  History* histories = nullptr;
  std::span<uint64_t> keys;     // The keys of the walkers that have yet to take this step.
  uint64_t* fetched = nullptr;  // Room for two fetched words for each key.
};

class Wave {
 public:
  Wave(Scanner& scanner, const Recipe& recipe, const WalkGraph& graph, const Stretch& stretch,
       Range own)
      : scanner_(scanner),
        recipe_(recipe),
        graph_(graph),
        stretch_(stretch),
        id_bytes_(graph.dataset.id_bytes()),
        walkers_(Allocate<Walker>(own.size())),
        histories_(Allocate<History>(recipe.second_order() ? own.size() : 0)),
        keys_(Allocate<uint64_t>(own.size())),
        fetched_(Allocate<uint64_t>(2 * own.size())) {
    const uint64_t step = std::min(kGroupWalkers, CeilDiv(own.size(), pool().threads()));
    for (uint64_t at = 0; at < own.size(); at += step) {
      const uint64_t size = std::min(step, own.size() - at);
      groups_.push_back({own.begin + at, walkers_.span().subspan(at, size),
                         recipe.second_order() ? &histories_[at] : nullptr,
                         keys_.span().subspan(at, size), &fetched_[2 * at]});
    }
  }

  void Start() {
    const RandomKey key = recipe_.WalkKey(stretch_.epoch);
    ForGroups([&](WalkerGroup& group) {
      for (size_t i = 0; i < group.walkers.size(); ++i) {
        const uint64_t walk = stretch_.WalkOf(group.first + i);
        Walker& walker = group.walkers[i] = {key.With(0).With(walk).bits(), kEnded, {}};
        if (recipe_.line()) {
          group.keys[i] = WalkerGroup::Key(Draw(walker, kEdge) >> kIndexBits, i);
        } else {
          const RandomPermutation order(recipe_.nodes, key.With(1).With(walk / recipe_.nodes));
          walker.at = order(walk % recipe_.nodes);
        }
      }
      if (recipe_.line()) SortKeys(group.keys);
    });
    if (recipe_.line()) StartByWeight();
  }

  void Step() {
    ++step_;
    attempt_ = 0;
    FindLists();
    for (;
         std::ranges::any_of(groups_, [](const WalkerGroup& group) { return !group.keys.empty(); });
         ++attempt_) {
      DrawEdges();
      if (!recipe_.second_order()) return;
      CheckNeighbours();
    }
  }

  void Write(BlockFileWriter& writer) {
    const auto write = [&]<typename Id>(Id /*type*/) {
      Id* const ids = reinterpret_cast<Id*>(fetched_.data());
      ForGroups([&](const WalkerGroup& group) {
        std::ranges::transform(group.walkers, ids + (group.first - groups_.front().first),
                               [](const Walker& walker) { return static_cast<Id>(walker.at); });
      });
      writer.AppendValues(std::span(ids, walkers_.size()));
    };
    Walks::IdBytes(recipe_) == sizeof(uint32_t) ? write(uint32_t{}) : write(uint64_t{});
  }

 private:
  ThreadPool& pool() const { return scanner_.resources().pool; }
  const BlockFile& neighbours() const { return graph_.dataset.adjacency().neighbours.file(); }

  template <typename T>
  Array<T> Allocate(uint64_t count) const {
    return scanner_.resources().memory.AllocateArray<T>(count, "walkers");
  }

  template <typename Visit>
  void ForGroups(const Visit& visit) {
    pool().ParallelFor(groups_.size(), [&](size_t group, int) { visit(groups_[group]); });
  }

  uint64_t Draw(const Walker& walker, Purpose purpose) const {
    return Mix64(walker.bits +
                 ((((attempt_ * recipe_.length) + step_) * kPurposes + purpose) * kGoldenGamma));
  }

  // Fetches `bytes` for each key, to `fetched` or to its second half.
  void Fetch(const BlockFile& file, uint64_t element_bytes, uint64_t bytes, bool second_half) {
    std::vector<RowList> lists;
    lists.reserve(groups_.size());
    for (const WalkerGroup& group : groups_)
      lists.push_back(
          {group.keys, group.fetched + (second_half ? group.keys.size() : 0), kIndexBits});
    GatherRows(scanner_, file, element_bytes, bytes, lists);
  }

  // Each key is a share of the whole weight, and falls to the node whose edges span it.
  void StartByWeight() {
    const BlockFile& file = *graph_.reached;
    const double scale = graph_.total_weight / static_cast<double>(kLastPlace + 1);
    const auto visit = [&](std::span<const Piece> pieces) {
      ForGroups([&](WalkerGroup& group) {
        for (const Piece& piece : pieces) {
          const auto* const first = reinterpret_cast<const double*>(piece.bytes.data());
          const auto* const end =
              first + ((std::min(piece.end(), file.bytes()) - piece.offset) / sizeof(double));
          for (const double* at = first; !group.keys.empty(); group.keys = group.keys.subspan(1)) {
            const double point = static_cast<double>(group.keys.front() >> kIndexBits) * scale;
            if (point >= end[-1]) break;
            ptrdiff_t reach = 1;
            while (reach < end - at && at[reach - 1] <= point) reach *= 2;
            at = std::upper_bound(at, at + std::min(reach, end - at), point);
            group.walkers[WalkerGroup::IndexOf(group.keys.front())].at =
                (piece.offset / sizeof(double)) + (at - first);
          }
        }
      });
    };
    scanner_.Scan(file, BlockSet({0, file.bytes()}), visit);
  }

  void FindLists() {
    ForGroups([&](WalkerGroup& group) {
      uint64_t* const keys = &keys_[group.first - groups_.front().first];
      size_t count = 0;
      for (size_t i = 0; i < group.walkers.size(); ++i) {
        const Walker& walker = group.walkers[i];
        if (walker.at != kEnded) keys[count++] = WalkerGroup::Key(walker.at, i);
        if (group.histories != nullptr) group.histories[i].last_list = walker.list;
      }
      SortKeys(group.keys = {keys, count});
    });
    Fetch(graph_.dataset.adjacency().offsets.file(), sizeof(uint64_t), sizeof(Range), false);
    ForGroups([&](WalkerGroup& group) {
      size_t count = 0;
      for (size_t j = 0; j < group.keys.size(); ++j) {
        Walker& walker = group.walkers[WalkerGroup::IndexOf(group.keys[j])];
        walker.list = {group.fetched[2 * j], group.fetched[(2 * j) + 1]};
        if (walker.list.size() == 0) walker.at = kEnded;
        if (walker.at != kEnded) group.keys[count++] = group.keys[j];
      }
      group.keys = group.keys.first(count);
    });
  }

  void DrawEdges() {
    ForGroups([&](WalkerGroup& group) {
      for (uint64_t& key : group.keys) {
        const Walker& walker = group.walkers[WalkerGroup::IndexOf(key)];
        const auto edge = static_cast<uint64_t>(
            (static_cast<__uint128_t>(Draw(walker, kEdge)) * walker.list.size()) >> 64);
        key = WalkerGroup::Key(walker.list.begin + edge, WalkerGroup::IndexOf(key));
      }
      SortKeys(group.keys);
    });
    Fetch(neighbours(), id_bytes_, id_bytes_, false);
    if (graph_.aliases) Fetch(*graph_.aliases, sizeof(uint64_t), sizeof(uint64_t), true);
    ForGroups([&](WalkerGroup& group) {
      size_t count = 0;
      for (size_t j = 0; j < group.keys.size(); ++j) {
        const size_t index = WalkerGroup::IndexOf(group.keys[j]);
        const NodeId node = NodeDrawn(group, j);
        if (group.histories == nullptr) {
          group.walkers[index].at = node;
        } else if (const auto place = Judge(group.walkers[index], group.histories[index], node)) {
          group.keys[count++] = WalkerGroup::Key(*place, index);
        }
      }
      SortKeys(group.keys = group.keys.first(count));
    });
  }

  NodeId NodeDrawn(const WalkerGroup& group, size_t j) const {
    NodeId node = id_bytes_ == sizeof(uint32_t)
                      ? reinterpret_cast<const uint32_t*>(group.fetched)[j]
                      : group.fetched[j];
    if (graph_.aliases) {
      const uint64_t alias = group.fetched[group.keys.size() + j];
      const uint64_t bits = Draw(group.walkers[WalkerGroup::IndexOf(group.keys[j])], kAlias);
      if (bits >> WalkGraph::kChanceShift >= alias >> WalkGraph::kChanceShift)
        node = alias & WalkGraph::kNowhere;
      if (node == WalkGraph::kNowhere) return kEnded;
    }
    if (node >= recipe_.nodes) FailOutOfRange(neighbours());
    return node;
  }

  // A drawn node is taken if its bias is above this.
  double Threshold(const Walker& walker) const {
    return static_cast<double>(Draw(walker, kAcceptance) >> 11) * 0x1p-53 *
           std::max({1 / recipe_.options.p, 1.0, 1 / recipe_.options.q});
  }

  static void Take(Walker& walker, History& history) {
    history.last = std::exchange(walker.at, history.drawn);
  }

  // Takes the step, or returns the list to look in first, or kLastPlace to draw again.
  std::optional<uint64_t> Judge(Walker& walker, History& history, NodeId node) const {
    history.drawn = node;
    if (step_ > 1 && node != kEnded && walker.list.size() > 1) {
      const double threshold = Threshold(walker);
      const double outwards = 1 / recipe_.options.q;
      if (threshold >= (node == history.last ? 1 / recipe_.options.p : std::max(1.0, outwards)))
        return kLastPlace;
      if (node != history.last && threshold >= std::min(1.0, outwards))
        return history.last_list.begin;
    }
    Take(walker, history);
    return std::nullopt;
  }

  // Leaves in `fetched`, for each key, whether the drawn node is in the last node's list.
  template <typename Id>
  void SearchLists() {
    BlockSet wanted(scanner_.resources().memory, neighbours().bytes());
    const auto list_of = [](const WalkerGroup& group, size_t j) {
      return j < group.keys.size() && group.keys[j] >> kIndexBits != kLastPlace
                 ? group.histories[WalkerGroup::IndexOf(group.keys[j])].last_list
                 : Range{};
    };
    ForGroups([&](const WalkerGroup& group) {
      std::fill_n(group.fetched, group.keys.size(), 0);
      for (size_t j = 0; list_of(group, j).size() > 0; ++j) {
        if (j > 0 && group.keys[j] >> kIndexBits == group.keys[j - 1] >> kIndexBits) continue;
        wanted.Add(list_of(group, j).begin * sizeof(Id), list_of(group, j).size() * sizeof(Id));
      }
    });
    std::vector<size_t> done(groups_.size());
    scanner_.Scan(neighbours(), wanted, [&](std::span<const Piece> pieces) {
      ForGroups([&](const WalkerGroup& group) {
        size_t& next = done[&group - groups_.data()];
        for (const Piece& piece : pieces) {
          const Range held{piece.offset / sizeof(Id), piece.end() / sizeof(Id)};
          const auto* const ids = reinterpret_cast<const Id*>(piece.bytes.data());
          for (size_t j = next;; ++j) {
            const Range list = list_of(group, j);
            if (list.size() == 0 || list.begin >= held.end) break;
            group.fetched[j] |= static_cast<uint64_t>(
                std::binary_search(ids + (std::max(list.begin, held.begin) - held.begin),
                                   ids + (std::min(list.end, held.end) - held.begin),
                                   group.histories[WalkerGroup::IndexOf(group.keys[j])].drawn));
            if (list.end <= held.end) next = j + 1;
          }
        }
      });
    });
  }

  // The threshold lies between the two biases, so the node is taken if it has the larger.
  void CheckNeighbours() {
    id_bytes_ == sizeof(uint32_t) ? SearchLists<uint32_t>() : SearchLists<uint64_t>();
    ForGroups([&](WalkerGroup& group) {
      size_t count = 0;
      for (size_t j = 0; j < group.keys.size(); ++j) {
        const size_t index = WalkerGroup::IndexOf(group.keys[j]);
        if (group.keys[j] >> kIndexBits != kLastPlace &&
            (group.fetched[j] != 0) == (recipe_.options.q > 1)) {
          Take(group.walkers[index], group.histories[index]);
        } else {
          group.keys[count++] = group.keys[j];
        }
      }
      group.keys = group.keys.first(count);
    });
  }

  Scanner& scanner_;
  const Recipe& recipe_;
  const WalkGraph& graph_;
  const Stretch& stretch_;
  uint32_t id_bytes_;
  Array<Walker> walkers_;
  Array<History> histories_;
  Array<uint64_t> keys_;
  Array<uint64_t> fetched_;
  std::vector<WalkerGroup> groups_;
  uint64_t step_ = 0;
  uint64_t attempt_ = 0;
};

}  // namespace

uint64_t WalkerFootprint(const Recipe& recipe, uint64_t wave) {
  return BlockFileWriter::Footprint(kWalkWriteBytes) + ChargeFor<Walker>(wave) +
         ChargeFor<History>(recipe.second_order() ? wave : 0) + ChargeFor<uint64_t>(wave) +
         ChargeFor<uint64_t>(2 * wave);
}

Walks Walk(Scanner& scanner, const Recipe& recipe, const WalkGraph& graph, const Stretch& stretch,
           uint64_t wave) {
  Monitor& monitor = scanner.resources().monitor;
  BlockFileWriter writer(scanner.resources(), kWalkWriteBytes);
  const uint64_t own = stretch.own();
  for (uint64_t first = 0; first < own; first += wave) {
    Wave walkers(scanner, recipe, graph, stretch, {first, std::min(first + wave, own)});
    for (uint32_t step = 0; step < recipe.length; ++step) {
      monitor.CheckStop();
      step == 0 ? walkers.Start() : walkers.Step();
      walkers.Write(writer);
    }
  }
  return {stretch, wave, writer.FinishAndOpen()};
}

}  // namespace sluice
