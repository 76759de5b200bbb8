#include "tests/engine/reference_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sluice::test {
namespace {

// [destinations, nodes]: how much of each node's row goes into each sum. For GAT, 1 where any may.
at::Tensor Adjacency(const PlainGraph& graph, const Hop& hop, ModelKind kind) {
  const bool symmetric = kind == ModelKind::kGcn || kind == ModelKind::kSgc;
  const bool weighted = symmetric && !graph.weights.empty();
  const auto norm = [&](NodeId node) {
    const double degree =
        weighted ? std::reduce(graph.weights[node].begin(), graph.weights[node].end(), 0.0)
                 : static_cast<double>(graph.neighbours[node].size());
    return symmetric ? 1 / std::sqrt(1 + degree) : 1;
  };
  at::Tensor matrix =
      at::zeros({std::ssize(hop), static_cast<int64_t>(graph.nodes())}, at::kDouble);
  double* row = matrix.data_ptr<double>();
  for (const auto& [node, sample] : hop) {
    const std::vector<NodeId>& all = graph.neighbours[node];
    const double whole = kind == ModelKind::kSage ? 1 : static_cast<double>(all.size());
    for (const NodeId other : sample) {
      const double weight =
          weighted ? graph.weights[node][std::ranges::lower_bound(all, other) - all.begin()] : 1;
      row[other] = weight * norm(node) * norm(other) * whole / static_cast<double>(sample.size());
    }
    if (kind != ModelKind::kSage) row[node] = norm(node) * norm(node);
    row += graph.nodes();
  }
  return matrix;
}

at::Tensor ToBf16(const at::Tensor& values) {
  return values.to(at::kFloat).to(at::kBFloat16).to(at::kDouble);
}

// Gradients pass through it unchanged.
at::Tensor RoundedOperand(const at::Tensor& values) {
  return values + (ToBf16(values) - values).detach();
}

// in * weights^T. The result's gradient is an operand of both backward products.
at::Tensor Product(const at::Tensor& in, const at::Tensor& weights, bool bf16) {
  if (!bf16) return at::linear(in, weights);
  const at::Tensor out = at::linear(RoundedOperand(in), RoundedOperand(weights));
  if (out.requires_grad())
    out.register_hook([](const at::Tensor& of_out) { return ToBf16(of_out); });
  return out;
}

// [heads, destinations, nodes], from logits that are [nodes, heads].
at::Tensor Attention(const at::Tensor& as_source, const at::Tensor& as_destination,
                     const at::Tensor& adjacency, const at::Tensor& own) {
  const at::Tensor logits =
      as_destination.index_select(0, own).t().unsqueeze(2) + as_source.t().unsqueeze(1);
  return at::leaky_relu(logits, 0.2).masked_fill(adjacency.eq(0), -INFINITY).softmax(2);
}

struct GatWeights {
  at::Tensor lin;
  at::Tensor att_src;
  at::Tensor att_dst;
};

at::Tensor Gat(const at::Tensor& x, const GatWeights& w, const at::Tensor& adjacency,
               const at::Tensor& own) {
  const at::Tensor h = at::linear(x, w.lin).view({-1, w.att_src.size(1), w.att_src.size(2)});
  const at::Tensor alpha =
      Attention((h * w.att_src).sum(2), (h * w.att_dst).sum(2), adjacency, own);
  return alpha.bmm(h.transpose(0, 1)).transpose(0, 1).flatten(1);
}

// The same in exact arithmetic, but with the products that Sluice computes, and so rounds.
at::Tensor Bf16Gat(const at::Tensor& x, const GatWeights& w, const at::Tensor& adjacency,
                   const at::Tensor& own, bool projects_first) {
  const int64_t heads = w.att_src.size(1);
  const at::Tensor by_head = w.lin.view({heads, -1, x.size(1)});
  const auto logits = [&](const at::Tensor& att) {
    return Product(x, (by_head * att.view({heads, -1, 1})).sum(1), /*bf16=*/true);
  };
  const at::Tensor alpha = Attention(logits(w.att_src), logits(w.att_dst), adjacency, own);
  std::vector<at::Tensor> outputs;
  outputs.reserve(heads);
  for (int64_t head = 0; head < heads; ++head) {
    outputs.push_back(projects_first ? alpha[head].mm(Product(x, by_head[head], /*bf16=*/true))
                                     : Product(alpha[head].mm(x), by_head[head], /*bf16=*/true));
  }
  return at::cat(outputs, 1);
}

}  // namespace

at::Tensor AsDoubles(const float* values, at::IntArrayRef shape) {
  return at::from_blob(const_cast<float*>(values), shape, at::kFloat).to(at::kDouble);
}

NamedTensors TensorsOf(const Parameters& parameters) {
  NamedTensors tensors;
  for (const TensorSpec& spec : parameters.tensors()) {
    tensors[spec.name] = AsDoubles(&parameters.values()[spec.floats.begin], spec.shape);
  }
  return tensors;
}

at::Tensor DropoutFactors(const Dropout& dropout, int64_t rows, int64_t columns) {
  at::Tensor edge_weights = at::empty({rows, columns}, at::kDouble);
  for (int64_t i = 0; i < rows * columns; ++i) {
    const bool dropped =
        Dropout::Bits(dropout.RowKey(i / columns), i % columns) < dropout.threshold();
    edge_weights.data_ptr<double>()[i] = dropped ? 0 : 1 / (1 - dropout.rate);
  }
  return edge_weights;
}

PlainBatch WholeGraph(const PlainGraph& graph, size_t layers) {
  Hop hop;
  for (NodeId node = 0; node < graph.nodes(); ++node) hop[node] = graph.neighbours[node];
  return {.hops = std::vector(layers, hop)};
}

// It holds a row for every node of the graph, and fills those of each hop's destinations.
at::Tensor ReferenceOutput(const PlainGraph& graph, const PlainBatch& batch,
                           const ModelOptions& options, const NamedTensors& weights, size_t layers,
                           const Dropout& dropout, const Rounding& rounding) {
  const auto nodes = static_cast<int64_t>(graph.nodes());
  at::Tensor x = AsDoubles(graph.features.data(), {nodes, graph.dim});
  if (rounding.bf16) x = ToBf16(x);
  const auto product = [&](const at::Tensor& in, const at::Tensor& matrix) {
    return Product(in, matrix, rounding.bf16);
  };
  for (size_t layer = 0;; ++layer) {
    const bool last = layer + 1 == batch.hops.size();
    const Hop& hop =
        batch.hops[options.kind == ModelKind::kNone ? 0 : batch.hops.size() - 1 - layer];
    std::vector<int64_t> destinations;
    for (const auto& entry : hop) destinations.push_back(static_cast<int64_t>(entry.first));
    const at::Tensor own = at::tensor(destinations);
    const at::Tensor roots = x.index_select(0, own);
    const at::Tensor a = Adjacency(graph, hop, options.kind);
    const std::string index = std::to_string(layer);
    const auto w = [&](const std::string& name) {
      return weights.at(("convs." + index).append(".").append(name));
    };
    const auto linear = [&](const at::Tensor& in, const std::string& name) {
      return product(in, weights.at(name + ".weight")) + weights.at(name + ".bias");
    };
    at::Tensor out;
    switch (options.kind) {
      case ModelKind::kSage:
        out = linear(a.mm(x), "convs." + index + ".lin_l") + product(roots, w("lin_r.weight"));
        break;
      case ModelKind::kGcn:
        out = product(a.mm(x), w("lin.weight")) + w("bias");
        break;
      case ModelKind::kGat: {
        const GatWeights gat{w("lin.weight"), w("att_src"), w("att_dst")};
        out =
            w("bias") + (rounding.bf16 ? Bf16Gat(x, gat, a, own, rounding.projects_first.at(layer))
                                       : Gat(x, gat, a, own));
        break;
      }
      case ModelKind::kGin:
        out = linear(linear(a.mm(x), "convs." + index + ".nn.lins.0").relu(),
                     "convs." + index + ".nn.lins.1");
        break;
      case ModelKind::kSgc:
        out = last ? linear(a.mm(x), "convs.0.lin") : a.mm(x);
        break;
      case ModelKind::kHistory:
      case ModelKind::kLightGcn:  // It has a reference of its own, in recommend/lightgcn_test.cc.
      case ModelKind::kNone:
        out = linear(roots, "lins." + index);
        break;
    }
    if (!last && options.kind != ModelKind::kSgc) {
      if (options.residual)
        out = out + (layer == 0 ? product(roots, weights.at("residual.weight")) : roots);
      if (options.layer_norm) {
        out = at::layer_norm(out, {out.size(1)}, weights.at("norms." + index + ".weight"),
                             weights.at("norms." + index + ".bias"));
      }
      out = out.relu() *
            DropoutFactors({dropout.rate, dropout.key.With(layer)}, out.size(0), out.size(1));
    }
    if (layer + 1 == layers) return out;
    x = at::zeros({nodes, out.size(1)}, at::kDouble).index_copy(0, own, out);
  }
}

}  // namespace sluice::test
