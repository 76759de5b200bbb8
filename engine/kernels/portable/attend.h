// Graph attention (Velickovic et al. 2018): the edge softmax fused with the weighted sum.
//
//   alpha(j -> i, head) = softmax over i's edges of leaky_relu(as_source(j) + as_destination(i))
//   out(i, head)        = the sum of alpha(j -> i, head) * values(j, head)
//
// The only thing stored for an edge is its alpha.
#pragma once

#include "engine/kernels/edges.h"
#include "engine/kernels/portable/team.h"

namespace sluice::portable {

inline constexpr float kLeakySlope = 0.2F;

constexpr float LeakyRelu(float x) { return x > 0 ? x : x * kLeakySlope; }

struct Attend {
  constexpr size_t tasks() const { return edges.destinations; }

  constexpr float Logit(size_t place, size_t destination, size_t head) const {
    return logits[edges.indices[place]][head] + logits[edges.own_rows[destination]][heads + head];
  }
  constexpr const float* Value(size_t place, size_t head) const {
    return values[edges.indices[place]] + (sliced ? head * width : 0);
  }

  // Prefetches one head's share of the rows that the next destination will want.
  template <typename Team>
  SLUICE_PORTABLE void Prefetch(size_t destination, size_t head, const Team& team) const {
    if (destination + 1 == edges.destinations) return;
    const Range next = edges.Into(destination + 1);
    const size_t bytes = (sliced ? heads : 1) * width * sizeof(float);
    for (size_t i = head; i < next.size() && i < 16; i += heads) {
      team.Prefetch(logits[edges.indices[next.begin + i]], 1);
      team.Prefetch(Value(next.begin + i, 0), bytes);
    }
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t destination, const Team& team) const {
    const Range list = edges.Into(destination);
    const size_t count = list.size();
    for (size_t head = 0; head < heads; ++head) {
      Prefetch(destination, head, team);
      float* const weights = alpha + (list.begin * heads) + (head * count);
      team.For(count,
               [&](size_t i) { weights[i] = LeakyRelu(Logit(list.begin + i, destination, head)); });
      const float most = team.Max(count, [=](size_t i) { return weights[i]; });
      team.For(count, [=](size_t i) { weights[i] = expf(weights[i] - most); });
      const float total = team.Sum(count, [=](size_t i) { return weights[i]; });
      team.For(count, [=](size_t i) { weights[i] /= total; });
      team.Combine(out[destination] + (head * width), width, count,
                   [&](size_t i) { return Term{Value(list.begin + i, head), weights[i]}; });
    }
  }

  Edges edges;  // Each destination has an edge from itself, and a root.
  size_t heads = 1;
  size_t width = 0;     // The columns of one head's output.
  bool sliced = false;  // Whether each head takes its own columns of `values`, not all.
  ConstRows values;
  // A row for each source: its `heads` logits as a source, then its `heads` as a destination.
  ConstRows logits;
  float* alpha = nullptr;  // The attention weights, by destination, then head, then edge.
  Rows out;
};

// The gradient of each edge's logits, laid out as alpha is.
struct AttendBackwardEdges {
  constexpr size_t tasks() const { return forward.edges.destinations; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t destination, const Team& team) const {
    const Range list = forward.edges.Into(destination);
    const size_t count = list.size();
    for (size_t head = 0; head < forward.heads; ++head) {
      forward.Prefetch(destination, head, team);
      const size_t first = (list.begin * forward.heads) + (head * count);
      const float* const weights = forward.alpha + first;
      float* const g = gradient + first;
      const float* const up = upstream[destination] + (head * forward.width);
      float mean = 0;
      for (size_t i = 0; i < count; ++i) {
        const float dot = team.Dot(up, forward.Value(list.begin + i, head), forward.width);
        team.Once([&] { g[i] = dot; });
        mean += weights[i] * dot;
      }
      team.For(count, [&](size_t i) {
        const float slope = forward.Logit(list.begin + i, destination, head) > 0 ? 1 : kLeakySlope;
        g[i] = weights[i] * (g[i] - mean) * slope;
      });
    }
  }

  Attend forward;  // The forward kernel, whose `out` is not read.
  ConstRows upstream;
  float* gradient = nullptr;
};

// The gradients of each source's logits and, if wanted, of its values.
struct AttendBackwardSources {
  constexpr size_t tasks() const { return forward.edges.sources; }

  // Where alpha has the first head of an edge into a sum, and how far apart its heads are.
  struct Slot {
    size_t first;
    size_t step;
  };
  constexpr Slot SlotOf(size_t edge) const {
    const Range list = forward.edges.Into(forward.edges.targets[edge].destination());
    return {(list.begin * (forward.heads - 1)) + forward.edges.places[edge], list.size()};
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t source, const Team& team) const {
    const Edges& edges = forward.edges;
    const size_t heads = forward.heads;
    const Range list = edges.OutOf(source);
    if (source + 16 < edges.sources) {
      team.Prefetch(&edges.indptr[edges.targets[edges.offsets[source + 16]].destination()], 1);
      const Slot later = SlotOf(edges.offsets[source + 8]);
      team.Prefetch(by_edge + later.first,
                    (later.step < 16 ? later.step : 0) * heads * sizeof(float));
    }
    float* const g = logits[source];
    team.For(2 * heads, [=](size_t c) { g[c] = 0; });
    for (size_t edge = list.begin; edge < list.end; ++edge) {
      if (edges.targets[edge].root()) {
        const Range own = edges.Into(edges.targets[edge].destination());
        for (size_t head = 0; head < heads; ++head) {
          const float* const all = by_edge + (own.begin * heads) + (head * own.size());
          const float sum = team.Sum(own.size(), [=](size_t i) { return all[i]; });
          team.Once([=] { g[heads + head] = sum; });
        }
      } else {
        team.For(heads, [&, slot = SlotOf(edge)](size_t head) {
          g[head] += by_edge[slot.first + (head * slot.step)];
        });
      }
    }
    if (values) Values(source, list, team);
  }

  template <typename Team>
  SLUICE_PORTABLE void Values(size_t source, Range list, const Team& team) const {
    const size_t width = forward.width;
    const auto term = [&](size_t edge, size_t head) {
      const Target target = forward.edges.targets[edge];
      if (target.root()) return Term{};
      const Slot slot = SlotOf(edge);
      return Term{upstream[target.destination()] + (head * width),
                  forward.alpha[slot.first + (head * slot.step)]};
    };
    if (!forward.sliced) {
      const auto heads = static_cast<uint32_t>(forward.heads);
      team.Combine(values[source], width, list.size() * heads,
                   [&](size_t i) { return term(list.begin + (i / heads), i % heads); });
      return;
    }
    for (size_t head = 0; head < forward.heads; ++head) {
      team.Combine(values[source] + (head * width), width, list.size(),
                   [&](size_t i) { return term(list.begin + i, head); });
    }
  }

  Attend forward;
  ConstRows upstream;
  const float* by_edge = nullptr;  // The gradient that AttendBackwardEdges wrote.
  Rows logits;
  Rows values;
};

// A logit is att . (weights x) = (att weights) . x. This kernel computes the rows (att weights), so
// that logits need no projected rows: `heads` from as_source, then `heads` from as_destination.
struct FoldAttention {
  constexpr size_t tasks() const { return 2 * heads; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const size_t first = task % heads * width;
    const float* const att = task < heads ? as_source : as_destination;
    team.Combine(out[task], inputs, width,
                 [&](size_t i) { return Term{weights[first + i], att[first + i]}; });
  }

  size_t heads = 1;
  size_t width = 0;
  size_t inputs = 0;
  ConstRows weights;  // [heads * width, inputs].
  const float* as_source = nullptr;
  const float* as_destination = nullptr;
  Rows out;
};

struct FoldAttentionBackward {
  constexpr size_t tasks() const { return forward.heads * forward.width; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    const Term source{upstream[row / forward.width], forward.as_source[row]};
    const Term destination{upstream[forward.heads + (row / forward.width)],
                           forward.as_destination[row]};
    team.Combine(weights[row], forward.inputs, 2,
                 [&](size_t i) { return i == 0 ? source : destination; });
    const float by_source = team.Dot(forward.weights[row], source.row, forward.inputs);
    const float by_destination = team.Dot(forward.weights[row], destination.row, forward.inputs);
    team.Once([&] {
      as_source[row] = by_source;
      as_destination[row] = by_destination;
    });
  }

  FoldAttention forward;
  ConstRows upstream;
  Rows weights;  // This and the two below are the gradients of the forward operands so named.
  float* as_source = nullptr;
  float* as_destination = nullptr;
};

}  // namespace sluice::portable
