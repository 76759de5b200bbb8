#include "engine/infer/layerwise.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "engine/infer/neighbour_sums.h"
#include "engine/kernels/layer.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

// The mean commutes with the neighbour weights. So a layer that narrows its rows multiplies first,
// and aggregates the narrow rows: fewer bytes in each pass, and more nodes.
bool ProjectsFirst(const ModelShape& shape, size_t layer) {
  return shape.outputs(layer) < shape.inputs(layer);
}

uint32_t SumDim(const ModelShape& shape, size_t layer) {
  return std::min(shape.inputs(layer), shape.outputs(layer));
}

uint64_t TableBytes(uint64_t nodes, uint32_t dim) { return nodes * dim * sizeof(float); }

}  // namespace

// One layer, from its input table to a sink.
class LayerwiseInference::LayerRun {
 public:
  // Receives the outputs of consecutive nodes.
  using Sink = std::function<void(Range nodes, std::span<const float> values)>;

  LayerRun(const LayerwiseInference& job, Scanner& scanner, const Compute& compute,
           const Parameters& weights, size_t layer, const RowTable& input, Profile& profile)
      : job_(job),
        scanner_(scanner),
        compute_(compute),
        weights_(weights),
        layer_(layer),
        input_(input),
        profile_(profile),
        roots_(compute.memory.Allocate(job.strip_rows_ * input.row_bytes(), "a strip of rows")),
        outputs_(compute.memory.AllocateArray<float>(
            job.strip_rows_ * weights.shape().outputs(layer), "a strip of rows")) {}

  void Run(const Sink& sink) {
    const ModelShape& shape = weights_.shape();
    const DatasetInfo& info = job_.dataset_.info();
    const bool projects = ProjectsFirst(shape, layer_);
    const std::unique_ptr<BlockFile> projected = projects ? Project() : nullptr;
    const RowTable table = projects ? RowTable{projected.get(), shape.outputs(layer_)} : input_;
    Matrix weights = weights_.Weights(layer_);
    if (projects) weights.parts = {weights.parts[1], {}};
    const auto packed = PackedWeights::ForForward(compute_.memory, weights, compute_.precision);

    NeighbourSums sums(job_.dataset_, scanner_, table, {info, table.dim, job_.sums_bytes_});
    const std::string stage = fmt::format("layer {}/{}", layer_ + 1, job_.layers_);
    for (NodeId first = 0; first < info.nodes;) {
      job_.resources_.monitor.Report({stage, "nodes", first, info.nodes});
      const Range nodes = sums.Load(first, profile_);
      ForStrips(nodes, sink, [&](Range strip, const Columns& roots) {
        DenseForwardJob dense{.input = {strip.size(), {sums.Means(strip.begin - first), roots}},
                              .weights = &packed,
                              .bias = weights_.Bias(layer_),
                              .relu = layer_ + 1 < shape.layers};
        if (projects) dense.addend = std::exchange(dense.input.parts, {roots, {}})[0];
        return dense;
      });
      first = nodes.end;
    }
    job_.resources_.monitor.Report({stage, "nodes", info.nodes, info.nodes});
  }

 private:
  // Every input row times the neighbour weights.
  std::unique_ptr<BlockFile> Project() {
    Matrix weights = weights_.Weights(layer_);
    weights.parts[1] = {};
    const auto packed = PackedWeights::ForForward(compute_.memory, weights, compute_.precision);
    BlockFileWriter writer(job_.resources_, job_.write_buffer_bytes_);
    const uint64_t nodes = job_.dataset_.info().nodes;
    const std::string stage = fmt::format("layer {}/{}, projecting", layer_ + 1, job_.layers_);
    const Sink append = [&](Range strip, std::span<const float> values) {
      writer.AppendValues(values);
      job_.resources_.monitor.Report({stage, "nodes", strip.end, nodes});
    };
    ForStrips({0, nodes}, append, [&](Range strip, const Columns& rows) {
      return DenseForwardJob{.input = {strip.size(), {rows, {}}}, .weights = &packed};
    });
    return writer.FinishAndOpen();
  }

  // Reads the input rows of `nodes` a strip at a time, and runs the product that `describe` gives.
  template <typename Describe>
  void ForStrips(Range nodes, const Sink& sink, const Describe& describe) {
    const uint64_t row_bytes = input_.row_bytes();
    for (Range strip{nodes.begin, 0}; strip.begin < nodes.end; strip.begin = strip.end) {
      strip.end = std::min(strip.begin + job_.strip_rows_, nodes.end);
      Stopwatch watch;
      scanner_.Read(*input_.file, strip.begin * row_bytes,
                    roots_.span().first(strip.size() * row_bytes));
      profile_.disk_wait_seconds += watch.Lap();
      const Columns rows{roots_.data(), row_bytes, input_.dim, input_.type};
      ParallelDense(compute_, describe(strip, rows), {0, strip.size()}, outputs_.data());
      sink(strip, outputs_.span().first(strip.size() * weights_.shape().outputs(layer_)));
      profile_.compute_seconds += watch.Lap();
    }
  }

  const LayerwiseInference& job_;
  Scanner& scanner_;
  const Compute& compute_;
  const Parameters& weights_;
  size_t layer_;
  RowTable input_;
  Profile& profile_;
  Buffer roots_;
  Array<float> outputs_;
};

LayerwiseInference::LayerwiseInference(const Resources& resources, const StoredDataset& dataset,
                                       const ModelShape& shape, size_t layers, uint64_t other_bytes)
    : resources_(resources), dataset_(dataset), layers_(layers) {
  const DatasetInfo& info = dataset.info();
  uint64_t widest = 0;
  uint64_t least_sums = 0;
  uint64_t kernel_bytes = 0;
  for (size_t layer = 0; layer < layers; ++layer) {
    const uint32_t inputs = shape.inputs(layer);
    const uint32_t outputs = shape.outputs(layer);
    widest = std::max<uint64_t>({widest, inputs, outputs});
    least_sums = std::max(least_sums, NeighbourSums::Capacity::LeastBytes(SumDim(shape, layer)));
    kernel_bytes =
        std::max(kernel_bytes, PackedWeights::Footprint(2 * inputs, outputs) +
                                   DenseFootprint(2 * inputs, outputs, resources.pool.threads()));
    const auto on_disk = [&](bool exists, uint32_t dim) {
      return exists ? BlockFile::BytesOnDisk(TableBytes(info.nodes, dim)) : 0;
    };
    plan_.scratch_bytes = std::max(
        plan_.scratch_bytes, on_disk(layer > 0, inputs) + on_disk(layer + 1 < layers, outputs) +
                                 on_disk(ProjectsFirst(shape, layer), outputs));
  }
  const uint64_t row_bytes = widest * sizeof(float);
  const auto fixed_bytes = [&] {
    return other_bytes + kernel_bytes + scan_.Footprint() +
           (2 * BlockFileWriter::Footprint(write_buffer_bytes_)) +
           (2 * BufferManager::Charge(strip_rows_ * row_bytes));
  };

  scan_ = ScanShape::Smallest(std::max(dataset.largest_file_bytes(), info.nodes * row_bytes),
                              resources.io);
  write_buffer_bytes_ = KiB(256);
  strip_rows_ = kTileRows;
  const uint64_t least = fixed_bytes() + least_sums;
  resources.memory.Require(least, "predicting every node");
  resources.scratch.Require(plan_.scratch_bytes);
  plan_.minimum_memory = resources.memory.BudgetFor(least);

  const uint64_t spare = resources.memory.available() - least;
  scan_ = scan_.Grown(spare, info.bytes + plan_.scratch_bytes);
  if (spare >= MiB(64)) {
    write_buffer_bytes_ = spare >= MiB(512) ? MiB(4) : MiB(2);
    const uint64_t strip_bytes = std::min(spare / 32, MiB(8) * resources.pool.threads());
    strip_rows_ = std::max(strip_rows_, std::min(strip_bytes / row_bytes, info.nodes));
  }
  sums_bytes_ = resources.memory.available() - fixed_bytes();
  for (size_t layer = 0; layer < layers; ++layer) {
    const NeighbourSums::Capacity capacity(info, SumDim(shape, layer), sums_bytes_);
    plan_.passes += CeilDiv(info.nodes, capacity.nodes);
  }
}

Profile LayerwiseInference::Run(const Parameters& weights, Precision precision,
                                OutputWriter& output) const {
  const Compute compute{resources_.pool, resources_.memory, precision};
  // Spare memory shortens the job most by holding more sums, so there is none for a cache.
  Scanner scanner(resources_, scan_, Caching::kNever);
  Profile profile;
  std::unique_ptr<BlockFile> hidden;
  RowTable input = RowTable::FeaturesOf(dataset_);
  for (size_t layer = 0; layer < layers_; ++layer) {
    const uint32_t outputs = weights.shape().outputs(layer);
    LayerRun run(*this, scanner, compute, weights, layer, input, profile);
    if (layer + 1 == layers_) {
      run.Run([&](Range nodes, std::span<const float> values) {
        output.Write(nodes.size(), [&](size_t i) {
          return OutputWriter::Row{nodes.begin + i, &values[i * outputs]};
        });
      });
    } else {
      BlockFileWriter writer(resources_, write_buffer_bytes_);
      run.Run([&](Range, std::span<const float> values) { writer.AppendValues(values); });
      hidden = writer.FinishAndOpen();
      input = {.file = hidden.get(), .dim = outputs};
    }
  }
  RecordStorage(scanner, profile);
  return profile;
}

}  // namespace sluice
