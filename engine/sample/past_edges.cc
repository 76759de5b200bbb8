#include "engine/sample/past_edges.h"

#include <algorithm>
#include <functional>

namespace sluice {
namespace {

// The withheld edges among some `positions` of the segment whose own start at `first`.
std::span<const uint64_t> WithheldIn(const DrawContext& context, uint64_t first, Range positions) {
  if (context.withheld.empty()) return {};
  const Range some =
      ItemsWithin(context.withheld, {first + positions.begin, first + positions.end});
  return context.withheld.subspan(some.begin, some.size());
}

// Finds the runs of one segment, for every batch. They are the last in each PastEdges.
class RunFinder {
 public:
  RunFinder(const DrawContext& context, const EdgeSegment& segment, std::span<const EdgeDraw> draws,
            std::span<PastEdges> past)
      : context_(context), segment_(segment), draws_(draws), past_(past) {}

  // The segment's positions start at `first`.
  void Find(uint64_t first) {
    ForEachBatch([&](size_t b) { Start(b); });
    if (segment_.sparse()) FindSparseLists();
    ReadOffsets();
    if (context_.set.timed) {
      SearchFences();
      SearchTimes();
    }
    const auto size = [&](const Run& run) {
      return run.positions.size() - WithheldIn(context_, first, run.positions).size();
    };
    ForEachBatch([&](size_t b) {
      KeepRuns(b, [&](const Run& run) { return size(run) > 0; });
      for (const Run& run : RunsOf(b)) past_[b].degrees[run.row] += size(run);
    });
  }

 private:
  using Run = PastEdges::Run;

  static constexpr uint64_t kNoList = UINT64_MAX;

  BatchArray<Run>& RunsOf(size_t b) const { return past_[b].runs.back(); }
  Range ItemsOf(size_t b) const { return {0, RunsOf(b).size()}; }

  void ForEachBatch(const std::function<void(size_t)>& body) const {
    context_.pool().ParallelFor(draws_.size(), [&](size_t b, int) { body(b); });
  }

  template <typename Keep>
  void KeepRuns(size_t b, const Keep& keep) const {
    BatchArray<Run>& runs = RunsOf(b);
    runs.Truncate(std::remove_if(runs.begin(), runs.end(), std::not_fn(keep)) - runs.begin());
  }

  // The test of whether a time is in the past of one of a batch's runs.
  auto IsPast(size_t b) const {
    return [runs = RunsOf(b).data(), nodes = draws_[b].frontier.data(), delay = context_.delay](
               uint64_t i, Time time) { return time <= nodes[runs[i].row].time - delay; };
  }

  // Gives a run to each node that may have past edges here.
  void Start(size_t b) const {
    const EdgeDraw& draw = draws_[b];
    const Range rows = ItemsWithin(draw.frontier, segment_.covers, &TimedNode::node);
    BatchArray<Run>& runs = past_[b].runs.emplace_back(
        context_.memory().AllocateArray<Run>(rows.size(), "a batch's edges"));
    size_t count = 0;
    for (uint64_t row = rows.begin; row < rows.end; ++row) {
      const TimedNode& node = draw.frontier[row];
      if ((context_.set.timed && node.time - context_.delay < segment_.span.first) ||
          !draw.Known(node))
        continue;
      runs[count++] = {.from = segment_.sparse() ? kNoList : node.node - segment_.covers.begin,
                       .row = static_cast<uint32_t>(row)};
    }
    runs.Truncate(count);
  }

  void FindSparseLists() const {
    const Column& destinations = segment_.destinations;
    WithNodeType(destinations, [&]<typename Node>(Node /*type*/) {
      SearchValues<Node>(context_.scanner, destinations, draws_.size(), [&](size_t b) {
        Run* const runs = RunsOf(b).data();
        const TimedNode* const nodes = draws_[b].frontier.data();
        return RowSearches{ItemsOf(b),
                           [all = Range{0, destinations.rows}](uint64_t) { return all; },
                           [=](uint64_t i, Node node) { return node < nodes[runs[i].row].node; },
                           [=](uint64_t i, uint64_t list, const Node* node) {
                             if (node != nullptr && *node == nodes[runs[i].row].node)
                               runs[i].from = list;
                           }};
      });
    });
    ForEachBatch([&](size_t b) {
      KeepRuns(b, [](const Run& run) { return run.from != kNoList; });
      if (!std::ranges::is_sorted(RunsOf(b), {}, &Run::from)) FailOutOfRange(destinations);
    });
  }

  void ReadOffsets() const {
    GatherBytes(context_.scanner, segment_.offsets, 2, draws_.size(), [&](size_t b) {
      Run* const runs = RunsOf(b).data();
      return RowReads{ItemsOf(b), [=](uint64_t i) { return runs[i].from; },
                      [=](uint64_t i) { return &runs[i].positions; }};
    });
    ForEachBatch([&](size_t b) {
      uint64_t list = kNoList;
      uint64_t end = 0;
      for (Run& run : RunsOf(b)) {
        const Range positions = run.positions;
        if ((run.from != list && positions.begin < end) || positions.begin > positions.end ||
            positions.end > segment_.neighbours.rows)
          FailOutOfRange(segment_.offsets);
        list = run.from;
        end = positions.end;
        const bool all_past =
            draws_[b].frontier[run.row].time - context_.delay >= segment_.span.last;
        run.from = all_past ? positions.end : positions.begin;
      }
    });
  }

  // Narrows the search of each long list to the times between two fences.
  void SearchFences() const {
    SearchValues<Time>(context_.scanner, segment_.fences, draws_.size(), [&](size_t b) {
      Run* const runs = RunsOf(b).data();
      const auto fences = [=](uint64_t i) {
        const Range left{runs[i].from, runs[i].positions.end};
        if (left.size() <= kTimesPerFence) return Range{};
        return Range{CeilDiv(left.begin, kTimesPerFence), CeilDiv(left.end, kTimesPerFence)};
      };
      const auto narrow = [=](uint64_t i, uint64_t fence, const Time* /*time*/) {
        Run& run = runs[i];
        run.positions.end = std::min(run.positions.end, fence * kTimesPerFence);
        if (fence > 0) run.from = std::max(run.from, (fence - 1) * kTimesPerFence);
      };
      return RowSearches{ItemsOf(b), fences, IsPast(b), narrow};
    });
  }

  void SearchTimes() const {
    const Column& times = segment_[column::kTimes];
    // Fences that are out of order would send the searches backwards.
    ForEachBatch([&](size_t b) {
      uint64_t from = 0;
      for (const Run& run : RunsOf(b)) {
        if (run.from == run.positions.end) continue;
        if (run.from < from) FailOutOfRange(segment_.fences);
        from = run.from;
      }
    });
    SearchValues<Time>(context_.scanner, times, draws_.size(), [&](size_t b) {
      Run* const runs = RunsOf(b).data();
      return RowSearches{
          ItemsOf(b), [=](uint64_t i) { return Range{runs[i].from, runs[i].positions.end}; },
          IsPast(b),
          [=](uint64_t i, uint64_t end, const Time* /*time*/) { runs[i].positions.end = end; }};
    });
  }

  const DrawContext& context_;
  const EdgeSegment& segment_;
  std::span<const EdgeDraw> draws_;
  std::span<PastEdges> past_;
};

}  // namespace

PastEdges::Cursor::Cursor(const DrawContext& context, const PastEdges& past) : context_(context) {
  for (const BatchArray<Run>& some : past.runs) left_.emplace_back(some.span());
}

void PastEdges::Cursor::ToPositions(uint32_t row, std::span<uint64_t> places) {
  auto place = places.begin();
  uint64_t first_position = 0;  // Of the segment.
  uint64_t first_place = 0;     // Of the run.
  for (size_t segment = 0; segment < left_.size(); ++segment) {
    if (std::span<const Run>& left = left_[segment]; !left.empty() && left.front().row == row) {
      const Range positions = left.front().positions;
      const std::span<const uint64_t> withheld = WithheldIn(context_, first_position, positions);
      const uint64_t end_place = first_place + positions.size() - withheld.size();
      for (size_t passed = 0; place != places.end() && *place < end_place; ++place) {
        *place = first_position + positions.begin + (*place - first_place) + passed;
        for (; passed < withheld.size() && withheld[passed] <= *place; ++passed) ++*place;
      }
      first_place = end_place;
      left = left.subspan(1);
    }
    first_position += context_.set.segments[segment].neighbours.rows;
  }
  std::fill(place, places.end(), first_position);
}

std::vector<PastEdges> FindPastEdges(const DrawContext& context, std::span<const EdgeDraw> draws) {
  const EdgeSet& set = context.set;
  std::vector<PastEdges> past(draws.size());
  context.pool().ParallelFor(draws.size(), [&](size_t b, int) {
    past[b].degrees =
        context.memory().AllocateArray<uint64_t>(draws[b].frontier.size(), "a batch's edges");
    std::ranges::fill(past[b].degrees, 0);
    past[b].runs.reserve(set.segments.size());
  });
  for (uint64_t first = 0; const EdgeSegment& segment : set.segments) {
    RunFinder(context, segment, draws, past).Find(first);
    first += segment.neighbours.rows;
  }
  context.pool().ParallelFor(draws.size(), [&](size_t b, int) {
    for (size_t row = 0; row < draws[b].frontier.size(); ++row) {
      if (past[b].degrees[row] > set.degrees.max) FailOutOfRange(set.segments.back().offsets);
      const TimedNode& node = draws[b].frontier[row];
      if (context.HasNewEdge(node) && draws[b].Known(node)) ++past[b].degrees[row];
    }
  });
  return past;
}

}  // namespace sluice
