// Ranking every node for some queries, on a device that is not the host.
//
// A library's matrix product adds in an order that depends on its shape, so its results cannot
// decide a tie. A node's *score* is therefore summed here, column by column, and the library's
// product only bounds it: any order of adding n terms is within n * 2^-24 * |query| * |vector| of
// the true sum, to first order. The few nodes whose bounds leave the
// outcome open are scored. So no rank and no score depends on the shape of a product.
#pragma once

#include <cfloat>
#include <cmath>

#include "engine/kernels/portable/link.h"
#include "engine/kernels/portable/per_batch.h"

namespace sluice::portable {

// A pair of a node and a query is one word, with the query in its low bits.
inline constexpr int kQueryBits = 16;
inline constexpr uint64_t kQueryMask = (1 << kQueryBits) - 1;

// The nodes that score higher than a query's answer, and those that score the same.
struct Rivals {
  uint64_t above = 0;
  uint64_t level = 0;
};

// A node that may be among a query's best. The default is a place that no node has taken.
struct Candidate {
  // The higher score sorts first and, of two equal scores, the lower node.
  constexpr bool operator<(const Candidate& other) const {
    return score != other.score ? score > other.score : node < other.node;
  }

  uint64_t node = UINT64_MAX;
  float score = -INFINITY;
};

// Puts `better` in place of the worst of a heap, which is its first.
constexpr void ReplaceWorst(Candidate* heap, size_t size, const Candidate& better) {
  size_t place = 0;
  for (size_t child = 1; child < size; child = (2 * place) + 1) {
    if (child + 1 < size && heap[child] < heap[child + 1]) ++child;
    if (!(better < heap[child])) break;
    heap[place] = heap[child];
    place = child;
  }
  heap[place] = better;
}

// Sets `squares` to the squared length of each row. That is 0 only for a row of zeros, however
// small the values of another are.
struct SquareRows {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const float* const values = in[row];
    const float square = team.Dot(values, values, dim);
    const bool vanished =
        square < FLT_MIN && team.Max(dim, [=](size_t c) { return fabsf(values[c]); }) > 0;
    team.Once([&] { squares[row] = vanished ? FLT_MIN : square; });
  }

  size_t rows = 0;
  size_t dim = 0;
  ConstRows in;
  float* squares = nullptr;
};

// Some nodes' vectors as they are stored, and the queries that they may answer.
struct QueriesAndNodes {
  // The score that follows from a query's product with a vector. It never falls as that rises.
  SLUICE_PORTABLE float FromProduct(size_t query, size_t node, float product) const {
    const float square = node_squares[node];
    if (scoring == Scoring::kTransE) return (product - square) + queries[query][dim + 1];
    return cosine && square > 0 ? product / sqrtf(square) : product;
  }

  SLUICE_PORTABLE float Score(size_t query, size_t node) const {
    float product = 0;
    for (size_t c = 0; c < dim; ++c) product += queries[query][c] * vectors[node][c];
    return FromProduct(query, node, product);
  }

  Scoring scoring = Scoring::kDot;
  bool cosine = false;  // Whether a vector counts as if its length were 1.
  size_t dim = 0;
  size_t query_count = 0;
  ConstRows queries;  // From LinkQueries.
  ConstRows vectors;
  const float* query_squares = nullptr;  // From SquareRows, over `dim` columns.
  const float* node_squares = nullptr;
};

// Sets scores[i] to the score of vector i for query i.
struct ScorePairs {
  SLUICE_PORTABLE void operator()(size_t /*batch*/, size_t i) const {
    scores[i] = pairs.Score(i, i);
  }

  QueriesAndNodes pairs;
  float* scores = nullptr;
};

// Consecutive nodes of one side, and the library's product of their vectors with the queries.
struct ScoreTile {
  static constexpr size_t kMostNodes = 2048;

  // The least and the most that a score can be. Both are NaN for a hidden pair.
  struct Bounds {
    float low;
    float high;
  };

  constexpr bool Answers(size_t query) const { return query_sides[query] == side; }

  // The slack is twice the error that the product and the score can have together.
  SLUICE_PORTABLE Bounds BoundsOf(size_t query, size_t node) const {
    const float slack = static_cast<float>(pairs.dim) * 0x1p-22F *
                        sqrtf(pairs.query_squares[query]) * sqrtf(pairs.node_squares[node]);
    const float product = products[query][node];
    return {pairs.FromProduct(query, node, product - slack),
            pairs.FromProduct(query, node, product + slack)};
  }

  QueriesAndNodes pairs;
  Range nodes;
  uint8_t side = 0;
  const uint8_t* query_sides = nullptr;  // The side that each query's answers are on.
  Rows products;                         // A row for each query.
};

// Hides some distinct pairs of a node of the tile and a query.
struct HidePairs {
  SLUICE_PORTABLE void operator()(size_t /*batch*/, size_t i) const {
    products[pairs[i] & kQueryMask][(pairs[i] >> kQueryBits) - first_node] = NAN;
  }

  const uint64_t* pairs = nullptr;
  uint64_t first_node = 0;
  Rows products;
};

// Hides some of the tile's nodes from every query.
struct HideNodes {
  constexpr size_t tasks() const { return tile.pairs.query_count; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t query, const Team& team) const {
    team.For(tile.nodes.size(), [hide = hidden, products = tile.products[query]](size_t node) {
      if (hide[node] != 0) products[node] = NAN;
    });
  }

  ScoreTile tile;
  const uint8_t* hidden = nullptr;  // A flag for each node of the tile.
};

// Adds the tile's nodes to each query's rivals.
struct CountRivals {
  // One sum holds both counts, with a tie worth this much. A float holds it exactly.
  static constexpr uint32_t kTie = 2 * ScoreTile::kMostNodes;

  constexpr size_t tasks() const { return tile.pairs.query_count; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t query, const Team& team) const {
    if (!tile.Answers(query)) return;
    const float own = answers[query];
    const auto both = static_cast<uint32_t>(team.Sum(tile.nodes.size(), [&](size_t node) {
      const ScoreTile::Bounds bounds = tile.BoundsOf(query, node);
      const bool open = bounds.low <= own && own <= bounds.high && bounds.low != bounds.high;
      const float score = open ? tile.pairs.Score(query, node) : bounds.low;
      return score == own ? static_cast<float>(kTie) : static_cast<float>(score > own);
    }));
    team.Once([&] {
      rivals[query].above += both % kTie;
      rivals[query].level += both / kTie;
    });
  }

  ScoreTile tile;
  const float* answers = nullptr;  // The score of each query's answer.
  Rivals* rivals = nullptr;
};

// Offers the tile's nodes to each query's heap, except for those whose vector is zero. It
// overwrites the products.
struct KeepBest {
  static constexpr size_t kRunNodes = 256;  // The nodes that are held against one worst score.

  constexpr size_t tasks() const { return tile.pairs.query_count; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t query, const Team& team) const {
    if (!tile.Answers(query)) return;
    Candidate* const heap = heaps + (query * top);
    for (size_t first = 0; first < tile.nodes.size(); first += kRunNodes) {
      const size_t count = Least(tile.nodes.size() - first, kRunNodes);
      float* const scores = tile.products[query] + first;
      const float worst = heap->score;
      team.For(count, [&](size_t i) {
        const bool open =
            tile.BoundsOf(query, first + i).high > worst && tile.pairs.node_squares[first + i] > 0;
        scores[i] = open ? tile.pairs.Score(query, first + i) : -INFINITY;
      });
      if (!(team.Max(count, [&](size_t i) { return scores[i]; }) > worst)) continue;
      team.Once([&] {
        for (size_t i = 0; i < count; ++i) {
          if (scores[i] > heap->score)
            ReplaceWorst(heap, top, {tile.nodes.begin + first + i, scores[i]});
        }
      });
    }
  }

  ScoreTile tile;
  size_t top = 0;
  Candidate* heaps = nullptr;  // `top` candidates for each query.
};

}  // namespace sluice::portable
