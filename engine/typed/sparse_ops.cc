#include "engine/typed/sparse_ops.h"

namespace sluice {
namespace {

void BackToInput(Device& device, const portable::SparseMatrix& matrix, ConstRows upstream,
                 const Value& in) {
  const auto [gradient, add] = TargetFor(device, in);
  const bool moves_rows = matrix.indptr == nullptr && matrix.indices == nullptr &&
                          matrix.width == 1 && !matrix.weights && matrix.lists == in.rows;
  if (moves_rows) {
    device.Run(portable::SparseProduct{
        {.lists = matrix.lists, .indices = matrix.rows}, in.width(), upstream, gradient, add});
  } else {
    device.Run(
        portable::SparseProductBackward{matrix, in.rows, in.width(), upstream, gradient, add});
  }
}

void RunSparseProduct(Tape& tape, const SparseOperand& sparse, const Value& in, const Value& out,
                      bool add) {
  Device& device = tape.device();
  portable::SparseProduct forward{sparse.matrix, in.width(), in.floats(), out.floats(), add};
  if (!sparse.weights.empty()) {
    forward.matrix.weights = sparse.weights.floats();
    forward.matrix.heads = sparse.weights.width();
  }
  device.Run(forward);
  if (!out.gradient) return;
  tape.OnBackward([&device, forward, sparse, result = out.WithoutValues(),
                   input = sparse.weights.gradient ? in : in.WithoutValues()] {
    const ConstRows upstream = GradientOf(device, result);
    if (input.gradient) BackToInput(device, forward.matrix, upstream, input);
    if (!sparse.weights.gradient) return;
    const GradientSink sink(device, sparse.weights);
    device.Run(portable::SparseWeightsBackward{forward, upstream, sink.rows()});
    sink.Commit();
  });
}

}  // namespace

Value SparseProductOf(Tape& tape, const SparseOperand& sparse, const Value& in) {
  const size_t heads = sparse.weights.empty() ? 1 : sparse.weights.width();
  Value out = tape.NewValue(sparse.matrix.lists, heads * in.width(), in.gradient != nullptr);
  RunSparseProduct(tape, sparse, in, out, /*add=*/false);
  return out;
}

void AddSparseProduct(Tape& tape, const SparseOperand& sparse, const Value& in, const Value& out) {
  RunSparseProduct(tape, sparse, in, out, /*add=*/true);
}

Value SparseSoftmaxOf(Tape& tape, const uint32_t* indptr, const Value& of_entry,
                      const Value& of_list) {
  Device& device = tape.device();
  Value out = tape.NewValue(of_entry.rows, of_entry.width(), of_entry.gradient != nullptr);
  const portable::SparseSoftmax forward{of_list.rows,      indptr,           out.width(),
                                        of_entry.floats(), of_list.floats(), out.floats()};
  device.Run(forward);
  if (!out.gradient) return out;
  tape.OnBackward([&device, forward, of_entry, of_list, out] {
    const GradientSink entries(device, of_entry);
    const GradientSink lists(device, of_list);
    device.Run(portable::SparseSoftmaxBackward{forward, GradientOf(device, out), entries.rows(),
                                               lists.rows()});
    entries.Commit();
    lists.Commit();
  });
  return out;
}

Value Reshaped(Tape& tape, const Value& row, size_t rows) {
  Value out = Value::Leaf(rows, row.width() / rows, row.storage, row.gradient != nullptr);
  if (!out.gradient) return out;
  tape.OnBackward(
      [&device = tape.device(), in = row.WithoutValues(), result = out.WithoutValues()] {
        AddGradient(device, in, {GradientOf(device, result).data, in.width()});
      });
  return out;
}

}  // namespace sluice
