#include "engine/nn/tape.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "engine/nn/packed_product.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr size_t kSumChunks = 128;

template <typename... Values>
bool AnyGradient(const Values&... values) {
  return (... || (values.gradient != nullptr));
}

bool AnyGradient(const Affine& a) {
  return AnyGradient(a.input, a.weights, a.root_input, a.root_weights, a.addend, a.bias);
}

// Splits `both`, which is [sums | roots] or just the one that is wanted.
Gathered Halves(const Value& both, const Edges& edges, bool sums, bool roots) {
  const size_t width = both.width() / (sums && roots ? 2 : 1);
  Gathered gathered;
  if (sums) {
    gathered.sums = both.SliceColumns({0, width});
    gathered.sums.columns.normalisers = edges.normalisers;
  }
  if (roots) gathered.roots = both.SliceColumns({both.width() - width, both.width()});
  return gathered;
}

// Packed values where a host's function can reach them: in place, or for a GPU in copies.
class HostOperands {
 public:
  HostOperands(Device& device, const std::vector<Value>& operands) : device_(device) {
    for (const Value& value : operands) pointers_.push_back(Input(value.floats().data, value));
    call = {operands[0].rows, operands[0].width(), pointers_[0], std::span(pointers_).subspan(1)};
  }

  const float* Input(const float* data, const Value& shape) {
    if (device_.on_host()) return data;
    std::vector<float>& copy = copies_.emplace_back(nullptr, shape.rows * shape.width()).second;
    device_.Read(std::as_writable_bytes(std::span(copy)), reinterpret_cast<const std::byte*>(data));
    return copy.data();
  }

  // Returns zeroed space for a result, which reaches `data` by the end of Run.
  float* Output(float* data, const Value& shape) {
    const size_t count = shape.rows * shape.width();
    if (!device_.on_host()) return copies_.emplace_back(data, count).second.data();
    std::fill_n(data, count, 0.0F);
    return data;
  }

  template <typename Function>
  void Run(const ExperimentalLayer& layer, const Function& function) {
    try {
      function();
    } catch (const std::exception& error) {
      Fail(ErrorKind::kUsage, "the layer {} failed: {}", layer.name, error.what());
    }
    for (const auto& [to, copy] : copies_) {
      if (to != nullptr)
        device_.Write(reinterpret_cast<std::byte*>(to), std::as_bytes(std::span(copy)));
    }
  }

  ExperimentalLayer::Call call;

 private:
  Device& device_;
  std::vector<std::pair<float*, std::vector<float>>> copies_;
  std::vector<const float*> pointers_;
};

}  // namespace

Value Tape::NewValue(size_t rows, size_t columns, bool has_gradient) {
  return Value::Leaf(rows, columns, device_.Allocate(rows * columns * sizeof(float), "activations"),
                     has_gradient);
}

Value Tape::NewProduct(const Affine& affine) {
  const size_t rows = affine.input.rows;
  const size_t stored = device_.on_host() ? rows : PaddedRows(rows);
  const size_t columns = affine.weights.rows;
  return Value::Leaf(rows, columns,
                     device_.Allocate(stored * columns * sizeof(float), "activations"),
                     AnyGradient(affine));
}

Value Tape::Plain(const Value& value) {
  if (value.columns.plain()) return value;
  Value out = NewValue(value.rows, value.width(), AnyGradient(value));
  device_.Run(portable::Convert{value.rows, value.columns, out.floats()});
  if (!out.gradient) return out;
  steps_back_.emplace_back([this, in = value.WithoutValues(), result = out.WithoutValues()] {
    Columns upstream = Columns::Of(GradientOf(device_, result), in.width());
    upstream.normalisers = in.columns.normalisers;
    const GradientSink sink(device_, in);
    device_.Run(portable::Convert{in.rows, upstream, sink.rows()});
    sink.Commit();
  });
  return out;
}

bool Tape::Fuses(const Affine& affine, const Activation& activation) const {
  return device_.on_host() && !affine.weights.empty() && affine.heads == 1 &&
         affine.addend.empty() && activation.norm_weight.empty();
}

void Tape::Multiply(const Affine& a, const Activation& activation, const Edges* next,
                    const Value& out) {
  if (!device_.on_host()) return MultiplyPacked(*this, a, out);
  Layer layer{.input = {a.input.rows, {a.input.columns, a.root_input.columns}, a.input.deferred},
              .weights = {a.weights.rows, {a.weights.columns, a.root_weights.columns}},
              .bias = a.bias.floats().data,
              .precision = precision_,
              .relu = activation.relu,
              .dropout = activation.dropout,
              .next = next};
  DeviceBuffer mask;
  if (layer.relu && out.gradient) mask = device_.Allocate(MaskBytes(layer), "activations");
  layer.mask = reinterpret_cast<uint8_t*>(mask.data);
  device_.Forward(layer, out.floats());
  if (!out.gradient) return;
  steps_back_.emplace_back([this, a, layer, mask, result = out.WithoutValues()] {
    const Columns upstream = Columns::Of(GradientOf(device_, result), result.width());
    const std::array<GradientSink, 5> sinks = {{{device_, a.weights},
                                                {device_, a.root_weights},
                                                {device_, a.bias},
                                                {device_, a.input},
                                                {device_, a.root_input}}};
    device_.Backward(layer, {.upstream = upstream,
                             .weights = {sinks[0].rows(), sinks[1].rows()},
                             .bias = sinks[2].rows().data,
                             .input = {sinks[3].rows(), sinks[4].rows()}});
    for (const GradientSink& sink : sinks) sink.Commit();
  });
}

Value Tape::Activate(const Value& in, const Value& addend, const Value& bias,
                     const Activation& activation) {
  const size_t columns = in.width();
  const bool norm = !activation.norm_weight.empty();
  Value out = NewValue(in.rows, columns, AnyGradient(in, addend, bias));
  const Value normal = norm && out.gradient ? NewValue(in.rows, columns + 1, false) : Value{};
  const portable::Activate forward{.rows = in.rows,
                                   .columns = columns,
                                   .in = in.floats(),
                                   .bias = bias.floats().data,
                                   .addend = addend.floats(),
                                   .norm_weight = activation.norm_weight.floats().data,
                                   .norm_bias = activation.norm_bias.floats().data,
                                   .relu = activation.relu,
                                   .dropout = activation.dropout,
                                   .out = out.floats(),
                                   .normal = normal.floats()};
  device_.Run(forward);
  if (!out.gradient) return out;
  steps_back_.emplace_back([this, forward, norm, normal, out, bias, activation,
                            input = in.WithoutValues(), added = addend.WithoutValues()] {
    using Backward = portable::ActivateBackward;
    Backward backward{.forward = forward, .upstream = GradientOf(device_, out)};
    const size_t width = forward.columns * (norm ? Backward::kShares : 1);
    const Value shares = NewValue(backward.tasks(), width, false);
    const GradientSink sink(device_, input);
    backward.gradient = sink.rows();
    backward.shares = shares.floats();
    device_.Run(backward);
    sink.Commit();
    AddGradient(device_, added, sink.rows());

    const Value chunks = NewValue(std::min(shares.rows, kSumChunks), width, false);
    const Value total = NewValue(1, width, false);
    device_.Run(
        portable::SumRows{shares.rows, width, chunks.rows, shares.floats(), chunks.floats()});
    device_.Run(portable::SumRows{chunks.rows, width, 1, chunks.floats(), total.floats()});
    const auto add = [&](const Value& parameter, Backward::Share share) {
      AddGradient(device_, parameter, total.floats().From(share * forward.columns));
    };
    add(bias, Backward::kBias);
    if (!norm) return;
    add(activation.norm_weight, Backward::kNormWeight);
    add(activation.norm_bias, Backward::kNormBias);
  });
  return out;
}

Value Tape::Evaluate(const Affine& affine, const Activation& activation) {
  Value product = affine.weights.empty() ? Plain(affine.input) : NewProduct(affine);
  if (Fuses(affine, activation)) {
    Multiply(affine, activation, nullptr, product);
    return product;
  }
  for (size_t head = 0; !affine.weights.empty() && head < affine.heads; ++head) {
    const Range outputs = ShareOf(product.width(), affine.heads, head);
    Multiply({.input = affine.input.SliceColumns(ShareOf(affine.input.width(), affine.heads, head)),
              .weights = affine.weights.SliceRows(outputs),
              .root_input = affine.root_input,
              .root_weights = affine.root_weights},
             {}, nullptr, product.SliceColumns(outputs));
  }
  if (affine.addend.empty() && affine.bias.empty() && activation.norm_weight.empty() &&
      !activation.relu) {
    return product;
  }
  return Activate(product, Plain(affine.addend), affine.bias, activation);
}

Gathered Tape::Gather(const Value& rows, const Edges& edges, bool sums, bool roots) {
  const size_t columns = rows.width();
  const Value both =
      NewValue(edges.destinations, columns * (sums && roots ? 2 : 1), AnyGradient(rows));
  const auto halves_of = [=](auto all) {
    using Half = decltype(all);
    return std::pair(sums ? all : Half{}, roots ? all.From(sums ? columns : 0) : Half{});
  };
  const auto [to_sums, to_roots] = halves_of(both.floats());
  device_.Run(portable::Gather{edges, columns, rows.floats(), to_sums, to_roots});
  if (both.gradient) {
    steps_back_.emplace_back(
        [this, &edges, halves_of, in = rows.WithoutValues(), out = both.WithoutValues()] {
          const auto [of_sums, of_roots] = halves_of(GradientOf(device_, out));
          const GradientSink sink(device_, in);
          device_.Run(portable::GatherBackward{edges, in.width(), of_sums, of_roots, sink.rows()});
          sink.Commit();
        });
  }
  return Halves(both, edges, sums, roots);
}

Gathered Tape::EvaluateAndGather(const Affine& affine, const Activation& activation,
                                 const Edges& edges, bool roots) {
  if (!Fuses(affine, activation) || !activation.relu) {
    return Gather(Evaluate(affine, activation), edges, /*sums=*/true, roots);
  }
  const Value both =
      NewValue(edges.destinations, affine.weights.rows * (roots ? 2 : 1), AnyGradient(affine));
  Multiply(affine, activation, &edges, both);
  return Halves(both, edges, /*sums=*/true, roots);
}

Value Tape::Attend(const Value& values, const Value& logits, const Edges& edges, bool sliced) {
  const size_t heads = logits.width() / 2;
  const size_t width = values.width() / (sliced ? heads : 1);
  const Value alpha = NewValue(edges.count, heads, false);
  Value out = NewValue(edges.destinations, heads * width, AnyGradient(values, logits));
  const portable::Attend forward{
      edges,       heads, width, sliced, values.floats(), logits.floats(), alpha.floats().data,
      out.floats()};
  device_.Run(forward);
  if (!out.gradient) return out;
  steps_back_.emplace_back([this, forward, values, logits, alpha, result = out.WithoutValues()] {
    const ConstRows upstream = GradientOf(device_, result);
    const Value by_edge = NewValue(alpha.rows, alpha.width(), false);
    device_.Run(portable::AttendBackwardEdges{forward, upstream, by_edge.floats().data});
    const GradientSink of_logits(device_, logits);
    const GradientSink of_values(device_, values);
    device_.Run(portable::AttendBackwardSources{forward, upstream, by_edge.floats().data,
                                                of_logits.rows(), of_values.rows()});
    of_logits.Commit();
    of_values.Commit();
  });
  return out;
}

Value Tape::FoldAttention(const Value& weights, const Value& as_source, const Value& as_destination,
                          size_t heads) {
  Value out = NewValue(2 * heads, weights.width(), AnyGradient(weights));
  const portable::FoldAttention forward{heads,
                                        weights.rows / heads,
                                        weights.width(),
                                        weights.floats(),
                                        as_source.floats().data,
                                        as_destination.floats().data,
                                        out.floats()};
  device_.Run(forward);
  if (!out.gradient) return out;
  steps_back_.emplace_back([this, forward, weights, as_source, as_destination, out] {
    const std::array<GradientSink, 3> sinks = {
        {{device_, weights}, {device_, as_source}, {device_, as_destination}}};
    device_.Run(portable::FoldAttentionBackward{forward, GradientOf(device_, out), sinks[0].rows(),
                                                sinks[1].rows().data, sinks[2].rows().data});
    for (const GradientSink& sink : sinks) sink.Commit();
  });
  return out;
}

Value Tape::CallHost(const ExperimentalLayer& layer, const std::vector<Value>& operands) {
  const Value& in = operands.front();
  Value out = NewValue(in.rows, in.width(), AnyGradient(in));
  if (device_.computes()) {
    HostOperands host(device_, operands);
    float* const values = host.Output(out.floats().data, in);
    host.Run(layer, [&] { layer.forward(host.call, values); });
  }
  if (!out.gradient) return out;
  steps_back_.emplace_back([this, &layer, operands, result = out.WithoutValues()] {
    const ConstRows upstream = GradientOf(device_, result);
    std::deque<GradientSink> sinks;
    for (const Value& operand : operands) sinks.emplace_back(device_, operand);
    if (device_.computes()) {
      HostOperands host(device_, operands);
      const float* const of_output = host.Input(upstream.data, operands[0]);
      std::vector<float*> gradients(operands.size());
      for (size_t i = 0; i < operands.size(); ++i)
        gradients[i] = host.Output(sinks[i].rows().data, operands[i]);
      host.Run(layer, [&] {
        layer.backward(host.call, of_output, gradients[0], std::span(gradients).subspan(1));
      });
    }
    for (const GradientSink& sink : sinks) sink.Commit();
  });
  return out;
}

void Tape::Backward(const Value& output, ConstRows gradient) {
  AddGradient(device_, output, gradient);
  Backward();
}

void Tape::Backward() {
  for (; !steps_back_.empty(); steps_back_.pop_back()) steps_back_.back()();
}

}  // namespace sluice
