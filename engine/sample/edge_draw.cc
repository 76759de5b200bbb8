#include "engine/sample/edge_draw.h"

#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/sample/draw.h"
#include "engine/sample/past_edges.h"
#include "sluice/train.h"
#include "storage/format/checksum.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr uint64_t kNoSource = UINT64_MAX;
constexpr float kFutureAge = -1;

uint64_t DrawnOf(uint64_t degree, int fanout) {
  return fanout == kAllNeighbours ? degree : std::min<uint64_t>(degree, fanout);
}

// Reads each destination's source and age into its own row of the draw's arrays.
void ReadSingles(const DrawContext& context, const EdgeSegment& segment,
                 std::span<EdgeDraw> draws) {
  const auto reads = [&](const EdgeDraw& draw, auto take) {
    Range items = ItemsWithin(draw.frontier, segment.covers, &TimedNode::node);
    const auto early = [&](const TimedNode& node) { return node.time < segment.span.first; };
    if (context.set.timed &&
        std::ranges::all_of(draw.frontier.subspan(items.begin, items.size()), early))
      items = {};
    const auto row = [nodes = draw.frontier.data(), first = segment.covers.begin](uint64_t i) {
      return nodes[i].node - first;
    };
    return RowReads{items, row, take};
  };
  const Column& neighbours = segment.neighbours;
  WithNodeType(neighbours, [&]<typename Node>(Node /*type*/) {
    GatherValues<Node>(context.scanner, neighbours, draws.size(), [&](size_t b) {
      return reads(draws[b], [&neighbours, count = context.source_count,
                              sources = draws[b].sources.data()](uint64_t i, Node source) {
        if (source == std::numeric_limits<Node>::max()) return;
        if (source >= count) FailOutOfRange(neighbours);
        sources[i] = source;
      });
    });
  });
  if (!context.set.timed) return;
  GatherValues<Time>(context.scanner, segment[column::kTimes], draws.size(), [&](size_t b) {
    return reads(draws[b], [nodes = draws[b].frontier.data(), ages = draws[b].block.ages.data()](
                               uint64_t i, Time time) {
      ages[i] = time <= nodes[i].time ? AgeInDays(nodes[i].time, time) : kFutureAge;
    });
  });
}

// Closes up the rows of the destinations that have no edge yet.
void KeepSingles(const DrawContext& context, EdgeDraw& draw) {
  TypedBlock& block = draw.block;
  const bool timed = context.set.timed;
  uint32_t kept = 0;
  for (uint32_t row = 0; row < draw.frontier.size(); ++row) {
    const TimedNode& node = draw.frontier[row];
    if (context.new_edge && context.HasNewEdge(node)) {
      draw.sources[row] = context.new_edge->src;
      if (timed) block.ages[row] = AgeInDays(node.time, context.new_edge->time);
    }
    if (draw.sources[row] == kNoSource || (timed && block.ages[row] < 0) || !draw.Known(node))
      continue;
    block.destinations[kept] = block.indices[kept] = row;
    if (timed) block.ages[kept] = block.ages[row];
    if (context.identifies) draw.positions[kept] = node.node;
    draw.sources[kept] = context.words.Pack(draw.sources[row], kept);
    ++kept;
  }
  block.destinations.Truncate(kept);
  block.indptr.Truncate(kept + 1);
  block.degrees.Truncate(kept);
  block.indices.Truncate(kept);
  block.ages.Truncate(timed ? kept : 0);
  std::iota(block.indptr.begin(), block.indptr.end(), 0);
  std::ranges::fill(block.degrees, 1);
}

// Allocates the block for these degrees, and fills all that they decide.
void LayOutLists(const DrawContext& context, std::span<const uint64_t> degrees, EdgeDraw& draw) {
  uint64_t destinations = 0;
  uint64_t edges = 0;
  for (const uint64_t degree : degrees) {
    destinations += degree > 0 ? 1 : 0;
    edges += DrawnOf(degree, context.fanout);
  }
  if (edges == 0) return;
  AllocateDraw(context, destinations, edges, draw);
  TypedBlock& block = draw.block;
  block.indptr[0] = 0;
  for (uint32_t row = 0, i = 0; row < degrees.size(); ++row) {
    if (degrees[row] == 0) continue;
    block.destinations[i] = row;
    block.degrees[i] = static_cast<float>(degrees[row]);
    block.indptr[i + 1] = block.indptr[i] + DrawnOf(degrees[row], context.fanout);
    std::fill(&block.indices[block.indptr[i]], block.indices.data() + block.indptr[i + 1], row);
    ++i;
  }
}

// As Cursor::ToPositions, in a list that has `degree` past edges, one of which is the new edge.
void ToPositionsAround(const NewEdge& new_edge, uint64_t degree, PastEdges::Cursor& cursor,
                       uint32_t row, std::span<uint64_t> places) {
  const auto first = std::ranges::lower_bound(places, new_edge.place);
  const bool drawn = first != places.end() && *first == new_edge.place;
  std::for_each(first, places.end(), [](uint64_t& place) { --place; });
  if (drawn) *std::shift_left(first, places.end(), 1) = degree - 1;
  cursor.ToPositions(row, places);
  if (drawn) std::rotate(first, places.end() - 1, places.end());
}

// Chooses each destination's edges, and leaves words of their positions in draw.sources, sorted.
// Positions count through all the segments here, and the new edge's is the last.
void ChoosePositions(const DrawContext& context, const PastEdges& past, EdgeDraw& draw) {
  const TypedBlock& block = draw.block;
  PastEdges::Cursor cursor(context, past);
  for (size_t i = 0; i < block.destinations.size(); ++i) {
    const uint32_t row = block.destinations[i];
    const uint64_t degree = past.degrees[row];
    const std::span<uint64_t> chosen =
        draw.sources.span().subspan(block.indptr[i], block.indptr[i + 1] - block.indptr[i]);
    if (context.latest) {
      std::iota(chosen.begin(), chosen.end(), degree - chosen.size());
    } else {
      DrawDistinct(draw.key.With(draw.frontier[row].time).With(degree), {0, degree}, chosen);
    }
    if (context.new_edge && context.HasNewEdge(draw.frontier[row])) {
      ToPositionsAround(*context.new_edge, degree, cursor, row, chosen);
    } else {
      cursor.ToPositions(row, chosen);
    }
    if (context.identifies) std::ranges::copy(chosen, &draw.positions[block.indptr[i]]);
    for (uint64_t edge = block.indptr[i]; uint64_t& word : chosen)
      word = context.words.Pack(word, edge++);
  }
  if (!std::ranges::is_sorted(draw.sources)) SortKeys(draw.sources.span());
}

// Reads the edges of one segment, whose words are items[batch]. Its positions start at `first`.
// Each word's position gives way to its source.
void ReadChosen(const DrawContext& context, const EdgeSegment& segment, uint64_t first,
                std::span<const Range> items, std::span<EdgeDraw> draws) {
  const IndexedRows words = context.words;
  const auto reads = [&](size_t b, auto take) {
    const auto row = [words, first, all = draws[b].sources.data()](uint64_t i) {
      return words.Row(all[i]) - first;
    };
    return RowReads{items[b], row, take};
  };
  const auto edges_of = [&](size_t b) {
    return [words, all = draws[b].sources.data()](uint64_t i) { return words.Index(all[i]); };
  };
  if (const Column& times = segment[column::kTimes]; context.set.timed) {
    GatherValues<Time>(context.scanner, times, draws.size(), [&](size_t b) {
      return reads(b, [&times, edge = edges_of(b), nodes = draws[b].frontier.data(),
                       rows = draws[b].block.indices.data(), ages = draws[b].block.ages.data(),
                       exact = draws[b].times.span()](uint64_t i, Time time) {
        const Time now = nodes[rows[edge(i)]].time;
        if (time > now) FailOutOfRange(times);  // The list is out of order.
        ages[edge(i)] = AgeInDays(now, time);
        if (!exact.empty()) exact[edge(i)] = time;
      });
    });
  }
  if (context.set.weighted) {
    GatherValues<float>(context.scanner, segment[column::kWeights], draws.size(), [&](size_t b) {
      return reads(b, [edge = edges_of(b), weights = draws[b].block.weights.data()](
                          uint64_t i, float weight) { weights[edge(i)] = weight; });
    });
  }
  if (const uint64_t width = CellsOf(context.set.fields); width > 0) {
    GatherBytes(context.scanner, segment[column::kCells], 1, draws.size(), [&](size_t b) {
      return reads(b, [width, edge = edges_of(b), cells = draws[b].block.cells.data()](uint64_t i) {
        return cells + (edge(i) * width);
      });
    });
  }
  const Column& neighbours = segment.neighbours;
  WithNodeType(neighbours, [&]<typename Node>(Node /*type*/) {
    GatherValues<Node>(context.scanner, neighbours, draws.size(), [&](size_t b) {
      return reads(b, [&neighbours, words, count = context.source_count,
                       all = draws[b].sources.data()](uint64_t i, Node source) {
        if (source >= count) FailOutOfRange(neighbours);
        all[i] = words.Pack(source, words.Index(all[i]));
      });
    });
  });
}

// Fills in the edges whose words are from `first` on. They are past the last segment.
void AddNewEdges(const DrawContext& context, const NewEdge& new_edge, uint64_t first,
                 EdgeDraw& draw) {
  TypedBlock& block = draw.block;
  for (uint64_t& word : draw.sources.span().subspan(first)) {
    const uint64_t edge = context.words.Index(word);
    if (context.set.timed)
      block.ages[edge] = AgeInDays(draw.frontier[block.indices[edge]].time, new_edge.time);
    word = context.words.Pack(new_edge.src, edge);
  }
}

}  // namespace

uint64_t DrawKeyOf(const EdgeSet& set) { return Hash(std::as_bytes(std::span(set.name))); }

void AllocateDraw(const DrawContext& context, uint64_t destinations, uint64_t edges,
                  EdgeDraw& draw) {
  constexpr std::string_view kWhat = "a batch's edges";
  BufferManager& memory = context.memory();
  const EdgeSet& set = context.set;
  TypedBlock& block = draw.block;
  block.destinations = memory.AllocateArray<uint32_t>(destinations, kWhat);
  block.indptr = memory.AllocateArray<uint32_t>(destinations + 1, kWhat);
  block.degrees = memory.AllocateArray<float>(destinations, kWhat);
  block.indices = memory.AllocateArray<uint32_t>(edges, kWhat);
  block.ages = memory.AllocateArray<float>(set.timed ? edges : 0, kWhat);
  block.weights = memory.AllocateArray<float>(set.weighted ? edges : 0, kWhat);
  block.cells = memory.AllocateArray<uint32_t>(edges * CellsOf(set.fields), kWhat);
  draw.sources = memory.AllocateArray<uint64_t>(edges, kWhat);
  if (!context.identifies) return;
  draw.positions = memory.AllocateArray<uint64_t>(edges, kWhat);
  draw.times = memory.AllocateArray<Time>(set.time_column.empty() ? 0 : edges, kWhat);
}

void DrawSingles(const DrawContext& context, std::span<EdgeDraw> draws) {
  context.pool().ParallelFor(draws.size(), [&](size_t b, int) {
    AllocateDraw(context, draws[b].frontier.size(), draws[b].frontier.size(), draws[b]);
    std::ranges::fill(draws[b].sources, kNoSource);
  });
  for (const EdgeSegment& segment : context.set.segments) ReadSingles(context, segment, draws);
  context.pool().ParallelFor(draws.size(), [&](size_t b, int) { KeepSingles(context, draws[b]); });
}

void DrawFromLists(const DrawContext& context, std::span<EdgeDraw> draws) {
  std::vector<PastEdges> past = FindPastEdges(context, draws);
  context.pool().ParallelFor(draws.size(), [&](size_t b, int) {
    LayOutLists(context, past[b].degrees.span(), draws[b]);
    ChoosePositions(context, past[b], draws[b]);
    past[b] = {};
  });
  std::vector<Range> items(draws.size());
  uint64_t first = 0;
  for (const EdgeSegment& segment : context.set.segments) {
    const uint64_t end = first + segment.neighbours.rows;
    for (size_t b = 0; b < draws.size(); ++b)
      items[b] = WordsBelow(context.words, draws[b].sources.span(), items[b].end, end);
    ReadChosen(context, segment, std::exchange(first, end), items, draws);
  }
  if (!context.new_edge) return;
  for (size_t b = 0; b < draws.size(); ++b)
    AddNewEdges(context, *context.new_edge, items[b].end, draws[b]);
}

void RepeatDraw(const DrawContext& context, const TypedBlock& earlier,
                std::span<const TimedNode> sources, EdgeDraw& draw) {
  const auto count_of = [&](size_t i) {
    return DrawnOf(earlier.indptr[i + 1] - earlier.indptr[i], context.fanout);
  };
  uint64_t edges = 0;
  for (size_t i = 0; i < earlier.destinations.size(); ++i) edges += count_of(i);
  AllocateDraw(context, earlier.destinations.size(), edges, draw);
  TypedBlock& block = draw.block;
  std::ranges::copy(earlier.destinations, block.destinations.begin());
  std::ranges::copy(earlier.degrees, block.degrees.begin());
  const uint64_t width = CellsOf(context.set.fields);
  block.indptr[0] = 0;
  for (size_t i = 0; i < block.destinations.size(); ++i) {
    const uint64_t count = count_of(i);
    const uint64_t from = earlier.indptr[i + 1] - count;
    const uint64_t to = block.indptr[i];
    block.indptr[i + 1] = to + count;
    for (uint64_t j = 0; j < count; ++j) {
      block.indices[to + j] = block.destinations[i];
      draw.sources[to + j] = context.words.Pack(sources[earlier.indices[from + j]].node, to + j);
    }
    if (context.set.timed) std::copy_n(&earlier.ages[from], count, &block.ages[to]);
    if (context.set.weighted) std::copy_n(&earlier.weights[from], count, &block.weights[to]);
    if (width > 0)
      std::copy_n(&earlier.cells[from * width], count * width, &block.cells[to * width]);
  }
}

}  // namespace sluice
