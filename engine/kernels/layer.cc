#include "engine/kernels/layer.h"

#include <algorithm>

#include "engine/kernels/dense.h"
#include "engine/kernels/strip_scatter.h"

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
// in order. Their number must not depend on the threads, so it is enough for a large machine.
size_t ChunkRows(size_t rows) {
  constexpr size_t kChunks = 64;
  constexpr size_t kLongTile = 2 * kTileRows;  // As in a bf16 product.
  return std::clamp(RoundDown(rows / kChunks, kLongTile), kTileRows, 16 * kLongTile);
}

// How many chunks' shares exist at once. The number does not affect the order of the sum.
size_t WaveChunks(const LayerShape& shape, int threads) {
  const size_t bytes = GradientShape(shape.inputs, shape.outputs).size * sizeof(float);
  return std::min(CeilDiv(shape.rows, ChunkRows(0)),
                  threads * std::clamp<size_t>(kGradientBytesPerThread / bytes, 1, 8));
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

size_t MostRuns(int threads) { return size_t{4} * threads; }

// Returns the number of runs. A task is a run of tiles, because each tile prefetches the next.
size_t ParallelDense(ThreadPool& pool, const DenseForwardJob& job, Range rows, Rows out,
                     const WorkerScratch& scratch, const StripScatter* scatter) {
  // Where there are too few rows to give each thread a tile, the tiles are shorter.
  const size_t step =
      std::clamp(RoundDown(rows.size() / pool.threads(), kRowStep), 4 * kRowStep, kTileRows);
  const size_t tiles = CeilDiv(rows.size(), step);
  const size_t runs = std::min(tiles, MostRuns(pool.threads()));
  pool.ParallelFor(runs, [&](size_t run, int worker) {
    const Range share = ShareOf(tiles, runs, run);
    const Range some{rows.begin + (share.begin * step),
                     std::min(rows.begin + (share.end * step), rows.end)};
    DenseForward(job, some, {out[some.begin - rows.begin], out.step}, scratch[worker]);
    if (scatter != nullptr) scatter->Deal(run, some);
  });
  return runs;
}

}  // namespace

uint64_t MaskBytes(const Layer& layer) { return layer.input.rows * MaskRowBytes(layer.outputs()); }

uint64_t ForwardFootprint(const Layer& layer, int threads) {
  const LayerShape shape = ShapeOf(layer);
  const uint64_t unfused = PackedWeights::Footprint(shape.inputs, shape.outputs) +
                           WorkerScratch::Footprint(shape, threads);
  if (layer.next == nullptr) return unfused;
  return unfused + ChargeFor<float>(StripRows(shape, threads) * shape.outputs) +
         StripScatter::Footprint(*layer.next, MostRuns(threads), threads);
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
    ParallelDense(pool, job, {0, shape.rows}, out, scratch, nullptr);
    return;
  }
  const Accumulators into{.data = reinterpret_cast<std::byte*>(out.data),
                          .rows = layer.next->destinations,
                          .dim = static_cast<uint32_t>(shape.outputs),
                          .roots = out.step > shape.outputs};
  const size_t strip_rows = StripRows(shape, pool.threads());
  const auto strip = memory.AllocateArray<float>(strip_rows * shape.outputs, "activations");
  const StripScatter scatter(pool, memory, *layer.next, MostRuns(pool.threads()));
  for (size_t first = 0; first < shape.rows; first += strip_rows) {
    const Range rows{first, std::min(first + strip_rows, shape.rows)};
    const size_t runs =
        ParallelDense(pool, job, rows, {strip.data(), shape.outputs}, scratch, &scatter);
    scatter.Add(runs, strip.data(), first, into);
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
                             .upstream = gradients.upstream.floats(),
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
