#include "engine/nn/relate.h"

namespace sluice {
namespace {

// Has the tape call step(of_sums, of_roots, of_rows), which writes the gradient of `rows` unless
// those have none. The step may read the values of `rows`, which stay until then.
template <typename Step>
void OnGatheredBackward(Tape& tape, const Value& rows, const Gathered& out, const Step& step) {
  if (!out.sums.gradient) return;
  tape.OnBackward([&device = tape.device(), rows, step, sums = out.sums.WithoutValues(),
                   roots = out.roots.WithoutValues()] {
    const GradientSink sink(device, rows);
    step(GradientOf(device, sums), GradientOf(device, roots), sink.rows());
    sink.Commit();
  });
}

// Room for the sums, which are yet to be written, beside the destinations' own rows.
Gathered WithRoots(Tape& tape, const Value& rows, const Edges& edges, size_t sum_columns,
                   bool has_gradient) {
  const Value both = tape.NewValue(edges.destinations, sum_columns + rows.width(), has_gradient);
  Gathered out{both.SliceColumns({0, sum_columns}), both.SliceColumns({sum_columns, both.width()})};
  tape.device().Run(portable::Gather{
      .edges = edges, .columns = rows.width(), .in = rows.floats(), .roots = out.roots.floats()});
  return out;
}

Gathered Gate(Tape& tape, const Value& rows, const Edges& edges, const Value& gates,
              const Value& shifts) {
  Device& device = tape.device();
  Gathered out = WithRoots(tape, rows, edges, rows.width(), gates.gradient != nullptr);
  const portable::GatherGated forward{edges,          rows.width(),    rows.floats(),
                                      gates.floats(), shifts.floats(), out.sums.floats()};
  device.Run(forward);
  const auto backward = [&device, forward, gates, shifts](ConstRows of_sums, ConstRows of_roots,
                                                          Rows of_rows) {
    if (of_rows) device.Run(portable::GatherGatedBackward{forward, of_sums, of_roots, of_rows});
    const GradientSink of_gates(device, gates);
    const GradientSink of_shifts(device, shifts);
    device.Run(
        portable::GatesBackward{forward, gates.rows, of_sums, of_gates.rows(), of_shifts.rows()});
    of_gates.Commit();
    of_shifts.Commit();
  };
  OnGatheredBackward(tape, rows, out, backward);
  return out;
}

Gathered Mix(Tape& tape, const Value& rows, const Edges& edges, size_t bases,
             const Value& mixtures) {
  Device& device = tape.device();
  Gathered out =
      WithRoots(tape, rows, edges, bases * rows.width(), rows.gradient || mixtures.gradient);
  const portable::GatherMixed forward{edges,         rows.width(),      bases,
                                      rows.floats(), mixtures.floats(), out.sums.floats()};
  device.Run(forward);
  const auto backward = [&device, forward, mixtures](ConstRows of_sums, ConstRows of_roots,
                                                     Rows of_rows) {
    if (of_rows) device.Run(portable::GatherMixedBackward{forward, of_sums, of_roots, of_rows});
    if (mixtures.empty()) return;
    const GradientSink sink(device, mixtures);
    device.Run(portable::MixturesBackward{forward, mixtures.rows, of_sums, sink.rows()});
    sink.Commit();
  };
  OnGatheredBackward(tape, rows, out, backward);
  return out;
}

}  // namespace

Gathered GatherByRelation(const Scope& scope, const RelationTensors& tensors, const Value& rows,
                          const Edges& edges) {
  Tape& tape = scope.tape();
  Gathered out = tensors.bases > 0
                     ? Mix(tape, rows, edges, tensors.bases, scope[tensors.mixtures])
                     : Gate(tape, rows, edges, scope[tensors.gates], scope[tensors.shifts]);
  out.sums.columns.normalisers = edges.normalisers;
  return out;
}

}  // namespace sluice
