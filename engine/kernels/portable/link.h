// Link prediction. Every decoder is a dot product of a *query*, made from one end of a link and its
// relation, with a *key*, made from the other end. So scoring many links against many nodes is one
// matrix product. A key is the node's vector, but for TransE, where
//
//   -|u - t|^2 = (2u, -1, -|u|^2) . (t, |t|^2, 1).
#pragma once

#include <cmath>

#include "engine/kernels/matrix.h"
#include "engine/kernels/portable/math.h"
#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

enum class Scoring { kDot, kDistMult, kComplEx, kTransE };

struct LinkQueries {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const float* const a = anchors[row];
    float* const q = out[row];
    if (scoring == Scoring::kDot) {
      team.For(dim, [=](size_t c) { q[c] = a[c]; });
      return;
    }
    const float* const r = relations[relation_of[row]];
    if (scoring == Scoring::kDistMult) {
      team.For(dim, [=](size_t c) { q[c] = a[c] * r[c]; });
    } else if (scoring == Scoring::kComplEx) {
      const size_t h = dim / 2;
      team.For(h, [=](size_t c) { q[c] = (a[c] * r[c]) - (a[h + c] * r[h + c]); });
      team.For(h, [=](size_t c) { q[h + c] = (a[c] * r[h + c]) + (a[h + c] * r[c]); });
    } else {
      team.For(dim, [=](size_t c) { q[c] = 2 * (a[c] + r[c]); });
      const float square = team.Dot(q, q, dim) / 4;
      team.For(2, [=, tail = q + dim](size_t c) { tail[c] = c == 0 ? -1 : -square; });
    }
  }

  Scoring scoring = Scoring::kDot;
  size_t rows = 0;
  size_t dim = 0;
  ConstRows anchors;
  ConstRows relations;
  const uint32_t* relation_of = nullptr;
  Rows out;
};

// Turns vectors into TransE's keys, in place. Their rows have room for two more values.
struct LinkKeys {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const float square = team.Dot(keys[row], keys[row], dim);
    team.For(2, [=, tail = keys[row] + dim](size_t c) { tail[c] = c == 0 ? square : 1; });
  }

  size_t rows = 0;
  size_t dim = 0;
  Rows keys;
};

// The keys of a batch are its links' sources, then their destinations, then its negatives. Each of
// the first two has a query, whose answer is the link's other end.
struct LinkBatch {
  constexpr size_t queries() const { return 2 * links; }
  constexpr size_t AnswerOf(size_t query) const {
    return query < links ? query + links : query - links;
  }

  size_t links = 0;
  size_t negatives = 0;
  size_t width = 0;
  const uint32_t* node_of = nullptr;  // Each key's node, as any number unique to that node.
  // The side of each key's node. All are alike unless the graph is bipartite.
  const uint32_t* side_of = nullptr;
  ConstRows keys;
};

// The loss of each of some queries, whose answers are set against one draw of negatives. A negative
// does not count if it is the answer, or is on another side. The kernel replaces the scores by the
// gradient of `scale` times that loss.
struct LinkLoss {
  static constexpr float kLeftOut = -1e30F;

  constexpr size_t tasks() const { return asked.size(); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const size_t query = asked.begin + row;
    const size_t answer = batch.AnswerOf(query);
    const size_t first = batch.queries() + drawn.begin;  // The key of the first negative.
    float own = sharpness * team.Dot(queries[query], batch.keys[answer], batch.width);
    float* const s = scores[row];
    const uint32_t* const nodes = batch.node_of + first;
    const uint32_t* const sides = batch.side_of + first;
    team.For(drawn.size(), [=, by = sharpness, node = batch.node_of[answer],
                            side = batch.side_of[answer]](size_t j) {
      const bool other_side = sides[j] != side;
      const float logit = by * s[j];
      s[j] = nodes[j] == node || other_side ? kLeftOut : logit;
    });
    if (part_of != nullptr) {
      team.For(drawn.size(), [=, parts = part_of + first, less = log_weights + first,
                              part = part_of[batch.links + (query % batch.links)]](size_t j) {
        s[j] -= parts[j] == part ? less[j] : 0;
      });
    } else if (log_weights != nullptr) {
      own -= log_weights[answer];
      team.For(drawn.size(), [=, less = log_weights + first](size_t j) { s[j] -= less[j]; });
    }
    pairwise ? Pairwise(team, query, own, s) : Softmax(team, query, own, s);
  }

  // The cross-entropy of the answer.
  template <typename Team>
  SLUICE_PORTABLE void Softmax(const Team& team, size_t query, float own, float* s) const {
    const size_t count = drawn.size();
    const float most = fmaxf(own, team.Max(count, [=](size_t j) { return s[j]; }));
    team.For(count, [=](size_t j) { s[j] = ExpOfNegative(s[j] - most); });
    const float others = team.Sum(count, [=](size_t j) { return s[j]; });
    const float total = others + ExpOfNegative(own - most);
    const float slope = scale * sharpness;
    team.For(count, [=, share = slope / total](size_t j) { s[j] *= share; });
    team.Once([&] {
      losses[query] = logf(total) + most - own;
      pulls[query] = -slope * others / total;
    });
  }

  // BPR (Rendle et al. 2009): the mean over the negatives of log(1 + e^(theirs - the answer's)).
  template <typename Team>
  SLUICE_PORTABLE void Pairwise(const Team& team, size_t query, float own, float* s) const {
    const size_t count = drawn.size();
    const float rivals =
        fmaxf(team.Sum(count, [=](size_t j) { return s[j] == kLeftOut ? 0.0F : 1.0F; }), 1);
    const float loss = team.Sum(count, [=](size_t j) {
      const float lead = s[j] - own;
      return (lead > 0 ? lead : 0) + LogOfOnePlus(ExpOfNegative(-fabsf(lead)));
    });
    team.For(count, [=, share = scale * sharpness / rivals](size_t j) {
      const float lead = s[j] - own;
      const float odds = ExpOfNegative(-fabsf(lead));
      s[j] = share * (lead > 0 ? 1 : odds) / (1 + odds);
    });
    const float pushes = team.Sum(count, [=](size_t j) { return s[j]; });
    team.Once([&] {
      losses[query] = loss / rivals;
      pulls[query] = -pushes;
    });
  }

  LinkBatch batch;
  Range asked;  // The queries, among the batch's.
  Range drawn;  // Their negatives, among the batch's.
  ConstRows queries;
  bool pairwise = false;
  float sharpness = 1;  // What a score is multiplied by: 1 / temperature.
  // Optional: the logarithm of how often each key's node is drawn. Taking it off the logits makes
  // the sampled softmax estimate the full one (Bengio and Senecal 2008).
  const float* log_weights = nullptr;
  // Optional: the part of each key's node. `log_weights` are then taken only off the negatives that
  // are in the part of the link's dst.
  const uint32_t* part_of = nullptr;
  float scale = 1;
  Rows scores;  // A row for each of `asked`.
  float* losses = nullptr;
  float* pulls = nullptr;  // For each query, the gradient of its answer's score.
};

// Takes the gradients of the queries and the negatives' keys back to those of the vectors and
// relations.
struct LinkBackward {
  constexpr size_t tasks() const { return batch.queries() + batch.negatives; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const size_t dim = forward.dim;
    const float* const a = batch.keys[row];
    float* const da = of_keys[row];
    const bool asks = row < batch.queries();
    const size_t other = batch.AnswerOf(row);
    if (asks) {
      team.For(batch.width,
               [=, pull = pulls[other], q = forward.out[other]](size_t c) { da[c] = pull * q[c]; });
    }
    if (forward.scoring == Scoring::kTransE)
      team.For(dim, [=, twice = 2 * da[dim]](size_t c) { da[c] += twice * a[c]; });
    if (!asks) return;

    float* const dq = of_queries[row];
    team.For(dim,
             [=, pull = pulls[row], key = batch.keys[other]](size_t c) { dq[c] += pull * key[c]; });
    // Each vector is in two queries' penalties, and each relation in one.
    Penalise(team, a, 2 * penalty, da);
    if (forward.scoring == Scoring::kDot) {
      team.For(dim, [=](size_t c) { da[c] += dq[c]; });
      return;
    }
    const float* const r = forward.relations[forward.relation_of[row]];
    float* const dr = of_relations[row];
    if (forward.scoring == Scoring::kDistMult) {
      team.For(dim, [=](size_t c) { da[c] += dq[c] * r[c]; });
      team.For(dim, [=](size_t c) { dr[c] = dq[c] * a[c]; });
    } else if (forward.scoring == Scoring::kComplEx) {
      const size_t h = dim / 2;
      team.For(h, [=](size_t c) { da[c] += (dq[c] * r[c]) + (dq[h + c] * r[h + c]); });
      team.For(h, [=](size_t c) { da[h + c] += (dq[h + c] * r[c]) - (dq[c] * r[h + c]); });
      team.For(h, [=](size_t c) { dr[c] = (dq[c] * a[c]) + (dq[h + c] * a[h + c]); });
      team.For(h, [=](size_t c) { dr[h + c] = (dq[h + c] * a[c]) - (dq[c] * a[h + c]); });
    } else {
      // A query's last value adds the same to all its scores, which a softmax ignores.
      team.For(dim, [=](size_t c) { da[c] += dr[c] = 2 * dq[c]; });
    }
    Penalise(team, r, penalty, dr);
  }

  // Adds to `dx` the gradient of the N3 penalty (Lacroix, Usunier and Obozinski 2018), which is the
  // sum of the cubes of the values' sizes.
  template <typename Team>
  SLUICE_PORTABLE void Penalise(const Team& team, const float* x, float weight, float* dx) const {
    if (weight == 0) return;
    if (forward.scoring != Scoring::kComplEx) {
      team.For(forward.dim, [=](size_t c) { dx[c] += 3 * weight * fabsf(x[c]) * x[c]; });
      return;
    }
    team.For(forward.dim / 2, [=, h = forward.dim / 2](size_t c) {
      const float slope = 3 * weight * sqrtf((x[c] * x[c]) + (x[h + c] * x[h + c]));
      dx[c] += slope * x[c];
      dx[h + c] += slope * x[h + c];
    });
  }

  LinkQueries forward;
  LinkBatch batch;
  const float* pulls = nullptr;
  float penalty = 0;
  Rows of_queries;
  // The keys' gradients, given for the negatives. Each row becomes the gradient of its key's
  // vector.
  Rows of_keys;
  Rows of_relations;  // The gradient of each query's relation vector.
};

}  // namespace sluice::portable
