#include "engine/nn/propagate.h"

namespace sluice {
namespace {

float ShareOfLayer(size_t layers) { return 1 / static_cast<float>(layers + 1); }

// The layers write to `out` and to a spare buffer in turn, so that the last writes to `out`.
void MeanOfLayers(Tape& tape, const Edges& graph, size_t layers, size_t columns, ConstRows x,
                  Rows out) {
  const Value spare = layers > 1 ? tape.NewValue(graph.destinations, columns, false) : Value();
  ConstRows in = x;
  for (size_t left = layers; left-- > 0;) {
    const Rows to = left % 2 == 0 ? out : spare.floats();
    tape.device().Run(
        portable::Propagate{graph, columns, in, x, left == 0 ? ShareOfLayer(layers) : 1, to});
    in = to;
  }
}

Value Scaled(Tape& tape, const Value& rows, float scale) {
  Value out = tape.NewValue(rows.rows, rows.width(), rows.gradient != nullptr);
  tape.device().Run(portable::ScaleRows{out.rows, out.width(), rows.floats(), scale, out.floats()});
  if (!out.gradient) return out;
  tape.OnBackward([&tape, scale, in = rows.WithoutValues(), result = out.WithoutValues()] {
    Device& device = tape.device();
    const ConstRows upstream = GradientOf(device, result);
    const auto [to, add] = TargetFor(device, in);
    device.Run(portable::ScaleRows{in.rows, in.width(), upstream, scale, to, add});
  });
  return out;
}

}  // namespace

Value PropagateOverGraph(Tape& tape, const Value& x, const Edges& graph, size_t layers) {
  Value out = tape.NewValue(x.rows, x.width(), x.gradient != nullptr);
  MeanOfLayers(tape, graph, layers, x.width(), x.floats(), out.floats());
  tape.set_side_output(x);
  if (!out.gradient) return out;
  tape.OnBackward([&tape, &graph, layers, in = x.WithoutValues(), result = out.WithoutValues()] {
    const ConstRows upstream = GradientOf(tape.device(), result);
    const GradientSink sink(tape.device(), in);
    MeanOfLayers(tape, graph, layers, in.width(), upstream, sink.rows());
    sink.Commit();
  });
  return out;
}

Value PropagateOverHops(Tape& tape, const Value& x, std::span<const Edges> hops) {
  Value own = x;
  Value sum = x;
  for (const Edges& hop : hops) {
    const Value neighbours = tape.Gather(sum, hop, /*sums=*/true, /*roots=*/false).sums;
    own = tape.Gather(own, hop, /*sums=*/false, /*roots=*/true).roots;
    sum = tape.Evaluate({.input = neighbours, .addend = own});
  }
  tape.set_side_output(own);
  return Scaled(tape, sum, ShareOfLayer(hops.size()));
}

Value ScaleLengths(Tape& tape, const Value& rows, double scoring_power) {
  Value out = tape.NewValue(rows.rows, rows.width(), rows.gradient != nullptr);
  const Value scales = tape.NewValue(rows.rows, 1, false);
  const portable::UnitRows forward{
      rows.rows,    rows.width(),         rows.floats(),
      out.floats(), scales.floats().data, out.gradient ? 0 : static_cast<float>(scoring_power)};
  tape.device().Run(forward);
  if (!out.gradient) return out;
  tape.OnBackward([&tape, forward, scales, out, in = rows.WithoutValues()] {
    const ConstRows upstream = GradientOf(tape.device(), out);
    const GradientSink sink(tape.device(), in);
    tape.device().Run(portable::UnitRowsBackward{forward, upstream, sink.rows()});
    sink.Commit();
  });
  return out;
}

}  // namespace sluice
