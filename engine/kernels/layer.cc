#include "engine/kernels/layer.h"

#include <algorithm>

#include "engine/kernels/aggregate.h"
#include "engine/kernels/dense.h"

namespace sluice {
namespace {

constexpr size_t kForwardTaskRows = 2 * kTileRows;
constexpr size_t kStripBytesPerThread = MiB(2);
constexpr size_t kGradientBytesPerThread = MiB(2);

struct LayerShape {
  size_t rows = 0;
  size_t inputs = 0;
  size_t outputs = 0;
};

// Scratch space for each worker of the pool.
class WorkerScratch {
 public:
  static uint64_t Footprint(const LayerShape& shape, int threads) {
    return ChargeFor<float>(DenseScratchFloats(shape.inputs, shape.outputs) * threads);
  }

  WorkerScratch(BufferManager& memory, const LayerShape& shape, int threads)
      : step_(DenseScratchFloats(shape.inputs, shape.outputs)),
        floats_(memory.AllocateArray<float>(step_ * threads, "tiles")) {}

  float* operator[](int worker) const { return &floats_[worker * step_]; }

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

// The rows in a chunk. Each chunk gives a share of the parameter gradient, and the shares are added
// in order.
size_t ChunkRows(size_t rows) {
  return std::clamp<size_t>(rows / 32 / (2 * kTileRows), 2, 16) * 2 * kTileRows;
}

// How many chunks' shares exist at once. The number does not affect the order of the sum.
size_t WaveChunks(const LayerShape& shape, int threads) {
  const size_t bytes = GradientShape(shape.inputs, shape.outputs).size * sizeof(float);
  return std::min(CeilDiv(shape.rows, ChunkRows(0)),
                  threads * std::clamp<size_t>(kGradientBytesPerThread / bytes, 1, 8));
}

// Adds a strip of source rows to their targets. Each thread owns a range of destinations.
void Scatter(ThreadPool& pool, const Edges& edges, Range sources, const float* strip,
             const Accumulators& into) {
  const bool scaled = edges.edge_weights != nullptr;
  pool.ParallelFor(pool.threads(), [&](size_t task, int) {
    RowAdder adder(FeatureType::kF32, into, ShareOf(into.rows, pool.threads(), task),
                   scaled ? 1 : 0);
    for (size_t source = sources.begin; source < sources.end; ++source) {
      const float* row = strip + ((source - sources.begin) * into.dim);
      for (size_t edge = edges.offsets[source]; edge < edges.offsets[source + 1]; ++edge) {
        adder.Add(reinterpret_cast<const std::byte*>(row), edges.targets[edge],
                  scaled ? edges.edge_weights + edges.places[edge] : nullptr);
      }
    }
    adder.Flush();
  });
}

void Unpack(const float* total, const Layer& layer, const LayerGradients& gradients) {
  const GradientShape shape(layer.input.columns(), layer.outputs());
  if (gradients.bias != nullptr) std::copy_n(total + shape.bias, layer.outputs(), gradients.bias);
  for (size_t half = 0; half < gradients.weights.size(); ++half) {
    const size_t inputs = layer.weights.halves[half].count;
    for (size_t out = 0; out < layer.outputs(); ++out) {
      std::copy_n(total + (out * shape.columns), inputs, gradients.weights[half][out]);
    }
    total += inputs;
  }
}

void ParallelDense(ThreadPool& pool, const DenseForwardJob& job, Range rows, Rows out,
                   const WorkerScratch& scratch) {
  // A task is a run of tiles, because each tile prefetches the next.
  const size_t tiles = CeilDiv(rows.size(), kTileRows);
  const size_t tasks = std::min<size_t>(tiles, 4 * pool.threads());
  pool.ParallelFor(tasks, [&](size_t task, int worker) {
    const Range run = ShareOf(tiles, tasks, task);
    const size_t first = run.begin * kTileRows;
    DenseForward(job, {rows.begin + first, std::min(rows.begin + (run.end * kTileRows), rows.end)},
                 {out[first], out.step}, scratch[worker]);
  });
}

}  // namespace

uint64_t MaskBytes(const Layer& layer) { return layer.input.rows * MaskRowBytes(layer.outputs()); }

uint64_t ForwardFootprint(const Layer& layer, int threads) {
  const LayerShape shape = ShapeOf(layer);
  return PackedWeights::Footprint(shape.inputs, shape.outputs) +
         (layer.next == nullptr ? 0 : ChargeFor<float>(StripRows(shape, threads) * shape.outputs)) +
         WorkerScratch::Footprint(shape, threads);
}

uint64_t BackwardFootprint(const Layer& layer, int threads) {
  const LayerShape shape = ShapeOf(layer);
  const size_t gradient = GradientShape(shape.inputs, shape.outputs).size;
  return PackedWeights::Footprint(shape.outputs, shape.inputs) +
         ChargeFor<float>(gradient * (WaveChunks(shape, threads) + 1)) +
         WorkerScratch::Footprint(shape, threads);
}

void LayerForward(ThreadPool& pool, BufferManager& memory, const Layer& layer, Rows out) {
  const LayerShape shape = ShapeOf(layer);
  const auto weights = PackedWeights::ForForward(memory, layer.weights, layer.precision);
  const WorkerScratch scratch(memory, shape, pool.threads());
  const DenseForwardJob job{.input = layer.input,
                            .weights = &weights,
                            .bias = layer.bias,
                            .relu = layer.relu,
                            .dropout = layer.dropout,
                            .mask = layer.mask};
  if (layer.next == nullptr) {
    ParallelDense(pool, job, {0, shape.rows}, out, scratch);
    return;
  }
  const Accumulators into{.data = reinterpret_cast<std::byte*>(out.data),
                          .rows = layer.next->destinations,
                          .dim = static_cast<uint32_t>(shape.outputs),
                          .roots = out.step > shape.outputs};
  const size_t strip_rows = StripRows(shape, pool.threads());
  const auto strip = memory.AllocateArray<float>(strip_rows * shape.outputs, "activations");
  for (size_t first = 0; first < shape.rows; first += strip_rows) {
    const Range rows{first, std::min(first + strip_rows, shape.rows)};
    ParallelDense(pool, job, rows, {strip.data(), shape.outputs}, scratch);
    Scatter(pool, *layer.next, rows, strip.data(), into);
  }
}

void LayerBackward(ThreadPool& pool, BufferManager& memory, const Layer& layer,
                   const LayerGradients& gradients) {
  const LayerShape shape = ShapeOf(layer);
  PackedWeights weights;
  if (gradients.input[0]) {
    Matrix wanted = layer.weights;
    if (!gradients.input[1]) wanted.halves[1] = {};
    weights = PackedWeights::ForBackward(memory, wanted, layer.precision);
  }
  const DenseBackwardJob job{.input = layer.input,
                             .outputs = static_cast<uint32_t>(shape.outputs),
                             .precision = layer.precision,
                             .upstream = gradients.upstream,
                             .next = layer.next,
                             .mask = layer.mask,
                             .dropout_scale = layer.dropout.scale(),
                             .weights = &weights,
                             .input_gradient = gradients.input};
  const WorkerScratch scratch(memory, shape, pool.threads());
  const size_t threads = pool.threads();
  const size_t size = GradientShape(shape.inputs, shape.outputs).size;
  const size_t wave = WaveChunks(shape, pool.threads());
  const auto sums = memory.AllocateArray<float>(size * (wave + 1), "gradients");
  float* const total = sums.data();
  float* const shares = total + size;
  std::fill_n(total, size, 0.0F);

  const size_t chunk_rows = ChunkRows(shape.rows);
  for (size_t first = 0; first < shape.rows; first += wave * chunk_rows) {
    const size_t chunks = std::min(wave, CeilDiv(shape.rows - first, chunk_rows));
    pool.ParallelFor(chunks, [&](size_t chunk, int worker) {
      const size_t begin = first + (chunk * chunk_rows);
      DenseBackward(job, {begin, std::min(begin + chunk_rows, shape.rows)}, shares + (chunk * size),
                    scratch[worker]);
    });
    pool.ParallelFor(threads, [&](size_t task, int) {
      const Range range = ShareOf(size, threads, task);
      for (const float* share = shares; share < shares + (chunks * size); share += size) {
        for (size_t i = range.begin; i < range.end; ++i) total[i] += share[i];
      }
    });
  }
  Unpack(total, layer, gradients);
}

}  // namespace sluice
