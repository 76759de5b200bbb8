#include "engine/kernels/layer.h"

#include <algorithm>

#include "engine/kernels/aggregate.h"

namespace sluice {
namespace {

constexpr size_t kForwardTaskRows = 2 * kTileRows;
constexpr size_t kStripBytesPerThread = MiB(2);
constexpr size_t kGradientBytesPerThread = MiB(2);

uint64_t ChargeFloats(size_t count) { return BufferManager::Charge(count * sizeof(float)); }

// Scratch space for each lane of the pool.
class LaneScratch {
 public:
  LaneScratch(const Compute& compute, size_t inputs, size_t outputs)
      : step_(DenseScratchFloats(inputs, outputs)),
        floats_(compute.memory.AllocateArray<float>(step_ * compute.pool.threads(), "tiles")) {}

  float* operator[](int lane) const { return &floats_[lane * step_]; }

 private:
  size_t step_;
  Array<float> floats_;
};

LayerShape ShapeOf(const Layer& layer) {
  return {.rows = layer.input.rows, .inputs = layer.input.columns(), .outputs = layer.weights.rows};
}

size_t StripRows(const LayerShape& shape, int threads) {
  const size_t rows = kStripBytesPerThread / (shape.outputs * sizeof(float));
  const size_t tasks = std::max<size_t>(rows / kForwardTaskRows, 1);
  return std::min(shape.rows, tasks * kForwardTaskRows * threads);
}

// The parameter gradient is the sum, in order, of the shares of these parts of the rows.
size_t PartRows(size_t rows) {
  return std::clamp<size_t>(rows / 32 / (2 * kTileRows), 2, 16) * 2 * kTileRows;
}

// How many shares exist at once. It does not affect the order of the sum.
size_t WaveParts(const LayerShape& shape, int threads) {
  const size_t bytes = GradientShape(shape.inputs, shape.outputs).size * sizeof(float);
  return std::min(CeilDiv(shape.rows, PartRows(0)),
                  threads * std::clamp<size_t>(kGradientBytesPerThread / bytes, 1, 8));
}

// Adds a strip of source rows to their targets. Each thread owns a range of destinations.
void Scatter(ThreadPool& pool, const Block& block, Range sources, const float* strip,
             const Accumulators& into) {
  pool.ParallelFor(pool.threads(), [&](size_t task, int) {
    RowAdder adder(FeatureType::kF32, into, PartOf(into.rows, pool.threads(), task));
    for (size_t source = sources.begin; source < sources.end; ++source) {
      const float* row = strip + ((source - sources.begin) * into.dim);
      for (size_t edge = block.offsets[source]; edge < block.offsets[source + 1]; ++edge) {
        adder.Add(reinterpret_cast<const std::byte*>(row), block.targets[edge]);
      }
    }
    adder.Flush();
  });
}

void Unpack(const float* total, const Layer& layer, const LayerGradients& gradients) {
  const size_t outputs = layer.weights.rows;
  const GradientShape shape(layer.input.columns(), outputs);
  std::copy_n(total + shape.bias, outputs, gradients.bias);
  for (size_t part = 0; part < gradients.weights.size(); ++part) {
    const size_t inputs = layer.weights.parts[part].count;
    for (size_t out = 0; out < outputs; ++out) {
      std::copy_n(total + (out * shape.columns), inputs, gradients.weights[part] + (out * inputs));
    }
    total += inputs;
  }
}

}  // namespace

uint64_t DenseFootprint(size_t inputs, size_t outputs, int threads) {
  return ChargeFloats(DenseScratchFloats(inputs, outputs) * threads);
}

uint64_t ForwardFootprint(const LayerShape& shape, int threads) {
  return PackedWeights::Footprint(shape.inputs, shape.outputs) +
         ChargeFloats(StripRows(shape, threads) * shape.outputs) +
         DenseFootprint(shape.inputs, shape.outputs, threads);
}

uint64_t BackwardFootprint(const LayerShape& shape, int threads) {
  const size_t gradient = GradientShape(shape.inputs, shape.outputs).size;
  return PackedWeights::Footprint(shape.outputs, shape.inputs) +
         ChargeFloats(gradient * (WaveParts(shape, threads) + 1)) +
         DenseFootprint(shape.inputs, shape.outputs, threads);
}

void ParallelDense(const Compute& compute, const DenseForwardJob& job, Range rows, float* out) {
  const size_t outputs = job.weights->columns;
  const LaneScratch scratch(compute, job.input.columns(), outputs);
  // A task is a run of tiles, because each tile prefetches the next.
  const size_t tiles = CeilDiv(rows.size(), kTileRows);
  const size_t tasks = std::min<size_t>(tiles, 4 * compute.pool.threads());
  compute.pool.ParallelFor(tasks, [&](size_t task, int lane) {
    const Range part = PartOf(tiles, tasks, task);
    const size_t first = part.begin * kTileRows;
    DenseForward(job, {rows.begin + first, std::min(rows.begin + (part.end * kTileRows), rows.end)},
                 out + (first * outputs), scratch[lane]);
  });
}

void LayerForward(const Compute& compute, const Layer& layer, uint8_t* mask, float* out) {
  const LayerShape shape = ShapeOf(layer);
  const auto weights = PackedWeights::ForForward(compute.memory, layer.weights, compute.precision);
  DenseForwardJob job{.input = layer.input, .weights = &weights, .bias = layer.bias};
  if (layer.next == nullptr) {
    ParallelDense(compute, job, {0, shape.rows}, out);
    return;
  }
  job.relu = true;
  job.dropout = layer.dropout;
  job.mask = mask;
  const Accumulators into{.data = reinterpret_cast<std::byte*>(out),
                          .rows = layer.next->destinations(),
                          .dim = static_cast<uint32_t>(shape.outputs)};
  const size_t strip_rows = StripRows(shape, compute.pool.threads());
  const auto strip = compute.memory.AllocateArray<float>(strip_rows * shape.outputs, "activations");
  for (size_t first = 0; first < shape.rows; first += strip_rows) {
    const Range rows{first, std::min(first + strip_rows, shape.rows)};
    ParallelDense(compute, job, rows, strip.data());
    Scatter(compute.pool, *layer.next, rows, strip.data(), into);
  }
}

void LayerBackward(const Compute& compute, const Layer& layer, const uint8_t* mask,
                   const float* upstream, const LayerGradients& gradients) {
  const LayerShape shape = ShapeOf(layer);
  PackedWeights weights;
  if (gradients.input != nullptr) {
    weights = PackedWeights::ForBackward(compute.memory, layer.weights, compute.precision);
  }
  const DenseBackwardJob job{.input = layer.input,
                             .outputs = static_cast<uint32_t>(shape.outputs),
                             .precision = compute.precision,
                             .upstream = upstream,
                             .block = layer.next,
                             .mask = mask,
                             .dropout_scale = layer.dropout.scale(),
                             .weights = &weights,
                             .input_gradient = gradients.input};
  const LaneScratch scratch(compute, shape.inputs, shape.outputs);
  const size_t threads = compute.pool.threads();
  const size_t size = GradientShape(shape.inputs, shape.outputs).size;
  const size_t wave = WaveParts(shape, compute.pool.threads());
  const auto sums = compute.memory.AllocateArray<float>(size * (wave + 1), "gradients");
  float* const total = sums.data();
  float* const shares = total + size;
  std::fill_n(total, size, 0.0F);

  const size_t part_rows = PartRows(shape.rows);
  for (size_t first = 0; first < shape.rows; first += wave * part_rows) {
    const size_t parts = std::min(wave, CeilDiv(shape.rows - first, part_rows));
    compute.pool.ParallelFor(parts, [&](size_t part, int lane) {
      const size_t begin = first + (part * part_rows);
      DenseBackward(job, {begin, std::min(begin + part_rows, shape.rows)}, shares + (part * size),
                    scratch[lane]);
    });
    compute.pool.ParallelFor(threads, [&](size_t task, int) {
      const Range range = PartOf(size, threads, task);
      for (const float* share = shares; share < shares + (parts * size); share += size) {
        for (size_t i = range.begin; i < range.end; ++i) total[i] += share[i];
      }
    });
  }
  Unpack(total, layer, gradients);
}

}  // namespace sluice
