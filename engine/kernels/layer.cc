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

// What one pass needs for itself. It is one buffer, since a large buffer is charged in huge pages.
class Workspace {
 public:
  struct Floats {
    size_t all() const { return weights + staging + (each_worker * workers); }

    size_t weights = 0;  // The packed weights.
    size_t staging = 0;  // A strip of outputs, or a wave of gradient shares.
    size_t each_worker = 0;
    size_t workers = 0;
  };

  Workspace(BufferManager& memory, const Floats& floats)
      : floats_(floats), all_(memory.AllocateArray<float>(floats.all(), "a layer")) {}

  float* weights() const { return all_.data(); }
  float* staging() const { return weights() + floats_.weights; }
  float* scratch(int worker) const {
    return staging() + floats_.staging + (worker * floats_.each_worker);
  }

 private:
  Floats floats_;
  Array<float> all_;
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

Workspace::Floats ForwardFloats(const Layer& layer, int threads) {
  const LayerShape shape = ShapeOf(layer);
  const size_t strip = layer.next == nullptr ? 0 : StripRows(shape, threads) * shape.outputs;
  return {PackedWeights::Floats(shape.inputs, shape.outputs), PaddedColumns(strip),
          DenseScratchFloats(shape.inputs, shape.outputs), static_cast<size_t>(threads)};
}

Workspace::Floats BackwardFloats(const Layer& layer, bool to_input, int threads) {
  const LayerShape shape = ShapeOf(layer);
  return {to_input ? PackedWeights::Floats(shape.outputs, shape.inputs) : 0,
          GradientShape(shape.inputs, shape.outputs).size * WaveChunks(shape, threads),
          DenseScratchFloats(shape.inputs, shape.outputs), static_cast<size_t>(threads)};
}

// Adds `chunks` shares, in order, to the gradients of the `outputs`. The `first` wave starts them.
void AddShares(const Layer& layer, const float* shares, size_t chunks, bool first, Range outputs,
               const LayerGradients& gradients) {
  const GradientShape shape(layer.input.columns(), layer.outputs());
  const auto add = [&](float* total, size_t offset, size_t count) {
    if (first) std::fill_n(total, count, 0.0F);
    for (size_t chunk = 0; chunk < chunks; ++chunk) {
      const float* const share = shares + (chunk * shape.size) + offset;
      for (size_t i = 0; i < count; ++i) total[i] += share[i];
    }
  };
  const auto& [sums, roots] = layer.weights.halves;
  for (size_t out = outputs.begin; out < outputs.end; ++out) {
    add(gradients.weights[0][out], out * shape.columns, sums.count);
    add(gradients.weights[1][out], (out * shape.columns) + sums.count, roots.count);
  }
  if (gradients.bias != nullptr)
    add(gradients.bias + outputs.begin, shape.bias + outputs.begin, outputs.size());
}

size_t MostRuns(int threads) { return size_t{4} * threads; }

// Returns the number of runs. A task is a run of tiles, because each tile prefetches the next.
size_t ParallelDense(ThreadPool& pool, const DenseForwardJob& job, Range rows, Rows out,
                     const Workspace& space, const StripScatter* scatter) {
  // Where there are too few rows to give each thread a tile, the tiles are shorter.
  const size_t step =
      std::clamp(RoundDown(rows.size() / pool.threads(), kRowStep), 4 * kRowStep, kTileRows);
  const size_t tiles = CeilDiv(rows.size(), step);
  const size_t runs = std::min(tiles, MostRuns(pool.threads()));
  pool.ParallelFor(runs, [&](size_t run, int worker) {
    const Range share = ShareOf(tiles, runs, run);
    const Range some{rows.begin + (share.begin * step),
                     std::min(rows.begin + (share.end * step), rows.end)};
    DenseForward(job, some, {out[some.begin - rows.begin], out.step}, space.scratch(worker));
    if (scatter != nullptr) scatter->Deal(run, some);
  });
  return runs;
}

}  // namespace

uint64_t MaskBytes(const Layer& layer) { return layer.input.rows * MaskRowBytes(layer.outputs()); }

uint64_t ForwardFootprint(const Layer& layer, int threads) {
  return ChargeFor<float>(ForwardFloats(layer, threads).all()) +
         (layer.next == nullptr ? 0
                                : StripScatter::Footprint(*layer.next, MostRuns(threads), threads));
}

uint64_t BackwardFootprint(const Layer& layer, bool to_input, int threads) {
  return ChargeFor<float>(BackwardFloats(layer, to_input, threads).all());
}

void LayerForward(ThreadPool& pool, BufferManager& memory, const Layer& layer, Rows out) {
  const LayerShape shape = ShapeOf(layer);
  const Workspace space(memory, ForwardFloats(layer, pool.threads()));
  const auto weights = PackedWeights::ForForward(space.weights(), layer.weights, layer.precision);
  const DenseForwardJob job{.input = layer.input,
                            .weights = &weights,
                            .bias = layer.bias,
                            .relu = layer.relu,
                            .dropout = layer.dropout,
                            .mask = layer.mask};
  if (layer.next == nullptr) {
    ParallelDense(pool, job, {0, shape.rows}, out, space, nullptr);
    return;
  }
  const Accumulators into{.data = reinterpret_cast<std::byte*>(out.data),
                          .rows = layer.next->destinations,
                          .dim = static_cast<uint32_t>(shape.outputs),
                          .roots = out.step > shape.outputs};
  const size_t strip_rows = StripRows(shape, pool.threads());
  float* const strip = space.staging();
  const StripScatter scatter(pool, memory, *layer.next, MostRuns(pool.threads()));
  for (size_t first = 0; first < shape.rows; first += strip_rows) {
    const Range rows{first, std::min(first + strip_rows, shape.rows)};
    const size_t runs = ParallelDense(pool, job, rows, {strip, shape.outputs}, space, &scatter);
    scatter.Add(runs, strip, first, into);
  }
}

void LayerBackward(ThreadPool& pool, BufferManager& memory, const Layer& layer,
                   const LayerGradients& gradients) {
  const LayerShape shape = ShapeOf(layer);
  const bool to_input = static_cast<bool>(gradients.input[0]);
  const Workspace space(memory, BackwardFloats(layer, to_input, pool.threads()));
  PackedWeights weights;
  if (to_input) {
    Matrix wanted = layer.weights;
    if (!gradients.input[1]) wanted.halves[1] = {};
    weights = PackedWeights::ForBackward(space.weights(), wanted, layer.precision);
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
  const size_t threads = pool.threads();
  const size_t size = GradientShape(shape.inputs, shape.outputs).size;
  const size_t wave = WaveChunks(shape, pool.threads());
  float* const shares = space.staging();
  if (shape.rows == 0) AddShares(layer, shares, 0, /*first=*/true, {0, shape.outputs}, gradients);

  const size_t chunk_rows = ChunkRows(shape.rows);
  for (size_t first = 0; first < shape.rows; first += wave * chunk_rows) {
    const size_t chunks = std::min(wave, CeilDiv(shape.rows - first, chunk_rows));
    pool.ParallelFor(chunks, [&](size_t chunk, int worker) {
      const size_t begin = first + (chunk * chunk_rows);
      DenseBackward(job, {begin, std::min(begin + chunk_rows, shape.rows)}, shares + (chunk * size),
                    space.scratch(worker));
    });
    pool.ParallelFor(threads, [&](size_t task, int) {
      AddShares(layer, shares, chunks, first == 0, ShareOf(shape.outputs, threads, task),
                gradients);
    });
  }
}

}  // namespace sluice
