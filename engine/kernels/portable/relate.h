// Aggregation in which a message depends on its edge's relation, with no per-edge messages in
// memory. Each sum takes its terms in the order that the Edges list them. Edges have no weights.
//
//   gated   sums[d]    = the sum over edges (s, r, d) of gates[r] * in[s] + shifts[r]
//   mixed   sums[d][b] = the sum over edges (s, r, d) of mixtures[r][b] * in[s], for each basis b
#pragma once

#include "engine/kernels/edges.h"
#include "engine/kernels/portable/rows.h"

namespace sluice::portable {

// Scales and shifts each column of a source's row by the edge's relation, and adds the results up.
struct GatherGated {
  constexpr size_t tasks() const { return edges.destinations; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t destination, const Team& team) const {
    const Range list = edges.Into(destination);
    float* const to = sums[destination];
    team.Combine(to, columns, shifts ? list.size() : 0,
                 [&](size_t i) { return Term{shifts[edges.relations[list.begin + i]]}; });
    for (size_t place = list.begin; place < list.end; ++place) {
      team.For(columns, [to, gate = gates[edges.relations[place]], from = in[edges.indices[place]]](
                            size_t c) { to[c] += gate[c] * from[c]; });
    }
  }

  Edges edges;
  size_t columns = 0;
  ConstRows in;
  ConstRows gates;   // A row for each relation.
  ConstRows shifts;  // A row for each relation. It may be left out.
  Rows sums;
};

// The gradient of GatherGated's rows, which also takes in that of the destinations' own rows.
struct GatherGatedBackward {
  constexpr size_t tasks() const { return forward.edges.sources; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t source, const Team& team) const {
    const Edges& edges = forward.edges;
    const Range list = edges.OutOf(source);
    float* const to = gradient[source];
    team.Combine(to, forward.columns, list.size(), [&](size_t i) {
      const Target target = edges.targets[list.begin + i];
      return target.root() ? Term{of_roots[target.destination()]} : Term{};
    });
    for (size_t i = list.begin; i < list.end; ++i) {
      if (edges.targets[i].root()) continue;
      team.For(forward.columns, [to, gate = forward.gates[edges.relations[edges.places[i]]],
                                 from = of_sums[edges.targets[i].destination()]](size_t c) {
        to[c] += gate[c] * from[c];
      });
    }
  }

  GatherGated forward;
  ConstRows of_sums;
  ConstRows of_roots;
  Rows gradient;
};

// The gradients of GatherGated's gates and shifts. A task takes some columns of one relation.
struct GatesBackward {
  static constexpr size_t kStrip = 128;  // Columns in a task.

  constexpr size_t tasks() const { return relations * CeilDiv(forward.columns, kStrip); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const size_t relation = task % relations;
    const size_t first = task / relations * kStrip;
    const size_t count = forward.columns - first < kStrip ? forward.columns - first : kStrip;
    const Range list = forward.edges.OfRelation(relation);
    const EdgeRows* const ends = forward.edges.relation_edges;
    if (of_shifts) {
      team.Combine(of_shifts[relation] + first, count, list.size(), [&](size_t i) {
        return Term{of_sums[ends[list.begin + i].destination] + first};
      });
    }
    float* const to = of_gates[relation] + first;
    team.For(count, [to](size_t c) { to[c] = 0; });
    for (size_t i = list.begin; i < list.end; ++i) {
      team.For(count, [to, upstream = of_sums[ends[i].destination] + first,
                       from = forward.in[ends[i].source] + first](size_t c) {
        to[c] += upstream[c] * from[c];
      });
    }
  }

  GatherGated forward;
  size_t relations = 0;
  ConstRows of_sums;
  Rows of_gates;
  Rows of_shifts;  // It is left out if the shifts are.
};

// Gives each destination one sum for each basis, side by side.
struct GatherMixed {
  constexpr size_t tasks() const { return edges.destinations; }

  // What a basis takes of the `row` that goes along the edge at `place`.
  constexpr Term Share(const float* row, size_t place, size_t basis) const {
    const uint32_t relation = edges.relations[place];
    if (mixtures) return {row, mixtures[relation][basis]};
    return relation == basis ? Term{row} : Term{};
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t destination, const Team& team) const {
    const Range list = edges.Into(destination);
    for (size_t basis = 0; basis < bases; ++basis) {
      team.Combine(sums[destination] + (basis * columns), columns, list.size(), [&](size_t i) {
        return Share(in[edges.indices[list.begin + i]], list.begin + i, basis);
      });
    }
  }

  Edges edges;
  size_t columns = 0;
  size_t bases = 0;
  ConstRows in;
  ConstRows mixtures;  // A row for each relation. If it is left out, relation r is basis r.
  Rows sums;
};

// The gradient of GatherMixed's rows, which also takes in that of the destinations' own rows.
struct GatherMixedBackward {
  constexpr size_t tasks() const { return forward.edges.sources; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t source, const Team& team) const {
    const Edges& edges = forward.edges;
    const Range list = edges.OutOf(source);
    const size_t terms = forward.mixtures ? forward.bases : 1;  // The terms of one edge.
    team.Combine(gradient[source], forward.columns, list.size() * terms, [&](size_t i) {
      const Target target = edges.targets[list.begin + (i / terms)];
      if (target.root()) return i % terms == 0 ? Term{of_roots[target.destination()]} : Term{};
      const size_t place = edges.places[list.begin + (i / terms)];
      const size_t basis = forward.mixtures ? i % terms : edges.relations[place];
      return forward.Share(of_sums[target.destination()] + (basis * forward.columns), place, basis);
    });
  }

  GatherMixed forward;
  ConstRows of_sums;
  ConstRows of_roots;
  Rows gradient;
};

// The gradient of GatherMixed's mixtures. A task takes one basis of one relation.
struct MixturesBackward {
  constexpr size_t tasks() const { return relations * forward.bases; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const size_t relation = task / forward.bases;
    const size_t basis = task % forward.bases;
    const Range list = forward.edges.OfRelation(relation);
    float sum = 0;
    for (size_t i = list.begin; i < list.end; ++i) {
      const EdgeRows ends = forward.edges.relation_edges[i];
      sum += team.Dot(of_sums[ends.destination] + (basis * forward.columns),
                      forward.in[ends.source], forward.columns);
    }
    team.Once([&] { of_mixtures[relation][basis] = sum; });
  }

  GatherMixed forward;
  size_t relations = 0;
  ConstRows of_sums;
  Rows of_mixtures;
};

}  // namespace sluice::portable
