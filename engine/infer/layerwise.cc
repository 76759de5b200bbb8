#include "engine/infer/layerwise.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "engine/device/meta_device.h"
#include "engine/infer/neighbour_sums.h"
#include "engine/nn/learner.h"
#include "engine/pipeline/plan.h"
#include "engine/rows/scan_profile.h"
#include "engine/sample/norms.h"
#include "storage/base/stopwatch.h"

namespace sluice {

// The order of one layer's steps, and the widths that follow from it.
struct LayerRoute {
  // Aggregation commutes with the transform. So a layer that narrows its rows transforms first, and
  // aggregates the narrow rows: fewer bytes in each pass, and more nodes.
  LayerRoute(const Model& model, size_t layer)
      : aggregation(model.aggregation(layer)),
        gathers(aggregation.rule != Aggregation::Rule::kSelf),
        logits(aggregation.rule == Aggregation::Rule::kAttention ? 2 * aggregation.heads : 0),
        projects(gathers && (logits > 0 || model.ProjectedWidth(layer) < model.inputs(layer))),
        sum_dim(projects ? model.ProjectedWidth(layer) : model.inputs(layer)) {}

  Aggregation aggregation;
  bool gathers;
  uint32_t logits;  // The attention logits that each node has.
  bool projects;
  uint32_t sum_dim;
};

namespace {

constexpr uint64_t kFewestStripRows = 96;

// Copies packed rows from the host to the device, unless the device is the host.
Value Place(Device& device, size_t rows, Columns columns) {
  Value value = Value::Of(rows, columns);
  if (device.on_host()) return value;
  const uint64_t bytes = RoundUp(rows * columns.row_bytes, sizeof(float));
  value.storage = device.Allocate(bytes + (rows * sizeof(float)), "a strip of rows");
  device.Write(value.storage.data, {columns.data, rows * columns.row_bytes});
  value.columns.data = value.storage.data;
  if (columns.normalisers == nullptr) return value;
  device.Write(value.storage.data + bytes, std::as_bytes(std::span(columns.normalisers, rows)));
  value.columns.normalisers = reinterpret_cast<const float*>(value.storage.data + bytes);
  return value;
}

}  // namespace

// Computes one layer, from its input table to a sink.
class LayerwiseInference::LayerRun {
 public:
  // Receives the outputs of consecutive nodes.
  using Sink = std::function<void(Range nodes, std::span<const float> values)>;

  LayerRun(const LayerwiseInference& job, Scanner& scanner, const DeviceModel& weights,
           size_t layer, const Column& input, Profile& profile)
      : job_(job),
        model_(job.model_),
        scanner_(scanner),
        tape_(job.device_, job.precision_),
        scope_(tape_, model_.tensors(), weights.weights()),
        layer_(layer),
        route_(model_, layer),
        input_(input),
        profile_(profile),
        strip_(job.resources_.memory.Allocate(job.strip_rows_ * input.row_bytes(),
                                              "a strip of rows")) {}

  void Run(const BlockFile* norms, const Sink& sink) {
    const DatasetInfo& info = job_.dataset_.info();
    if (route_.projects) Project();
    const Column table =
        projected_ ? Column{ElementType::kF32, input_.rows, route_.sum_dim, projected_} : input_;
    std::optional<NeighbourSums> sums;
    if (route_.gathers) {
      sums.emplace(
          job_.dataset_, scanner_, table, route_.aggregation, logits_ ? logits_.get() : norms,
          NeighbourSums::Capacity(info, table.width, route_.aggregation, job_.sums_bytes_));
    }
    const std::string stage = fmt::format("layer {}/{}", layer_ + 1, job_.layers_);
    job_.resources_.monitor.Report({stage, "nodes", 0, info.nodes});
    for (NodeId first = 0; first < info.nodes;) {
      const Range nodes = sums ? sums->Load(first, profile_) : Range{0, info.nodes};
      ForStrips(nodes, stage, [&](Range strip) {
        Gathered gathered;
        if (!sums || route_.aggregation.roots) gathered.roots = ReadRows(strip);
        gathered.sums = sums ? Place(job_.device_, strip.size(), sums->Sums(strip.begin - first))
                             : gathered.roots;
        sink(strip, Fetch(model_.Finish(scope_, layer_, gathered, route_.projects)).span());
      });
      first = nodes.end;
    }
  }

 private:
  void Project() {
    BlockFileWriter projected(job_.resources_, job_.write_buffer_bytes_);
    std::optional<BlockFileWriter> logits;
    if (route_.logits > 0) logits.emplace(job_.resources_, job_.write_buffer_bytes_);
    const std::string stage = fmt::format("layer {}/{}, projecting", layer_ + 1, job_.layers_);
    ForStrips({0, job_.dataset_.info().nodes}, stage, [&](Range strip) {
      const Value rows = ReadRows(strip);
      projected.AppendValues(Fetch(model_.Project(scope_, layer_, rows)).span());
      if (logits) logits->AppendValues(Fetch(model_.Logits(scope_, layer_, rows)).span());
    });
    projected_ = projected.FinishAndOpen();
    if (logits) logits_ = logits->FinishAndOpen();
  }

  template <typename Work>
  void ForStrips(Range nodes, std::string_view stage, const Work& work) {
    const ScanTimer timer(scanner_);
    for (Range strip{nodes.begin, 0}; strip.begin < nodes.end; strip.begin = strip.end) {
      strip.end = std::min(strip.begin + job_.strip_rows_, nodes.end);
      job_.resources_.monitor.CheckStop();
      work(strip);
      job_.resources_.monitor.Report({stage, "nodes", strip.end, job_.dataset_.info().nodes});
    }
    timer.AddTo(profile_, kComputeStage);
  }

  Value ReadRows(Range strip) {
    const uint64_t row_bytes = input_.row_bytes();
    scanner_.Read(input_.file(), strip.begin * row_bytes,
                  strip_.span().first(strip.size() * row_bytes));
    return Place(job_.device_, strip.size(),
                 {strip_.data(), row_bytes, input_.width, input_.float_type()});
  }

  Array<float> Fetch(const Value& value) const {
    return Download(job_.device_, job_.resources_.memory, value);
  }

  const LayerwiseInference& job_;
  const Model& model_;
  Scanner& scanner_;
  Tape tape_;
  Scope scope_;
  size_t layer_;
  LayerRoute route_;
  Column input_;
  Profile& profile_;
  Buffer strip_;
  std::shared_ptr<const BlockFile> projected_;
  std::unique_ptr<BlockFile> logits_;
};

uint64_t LayerwiseInference::DeviceBytes() const {
  MetaDevice meta(device_);
  auto* const nowhere = reinterpret_cast<float*>(meta.nowhere());
  Tape tape(meta, precision_);
  const Scope scope(tape, model_.tensors(), nowhere);
  for (size_t layer = 0; layer < layers_; ++layer) {
    const LayerRoute route(model_, layer);
    Columns input = Columns::Of(nowhere, model_.inputs(layer));
    if (layer == 0) input.type = dataset_.info().feature_type;
    const Value rows = Place(meta, strip_rows_, input);
    if (route.projects) model_.Project(scope, layer, rows);
    if (route.logits > 0) model_.Logits(scope, layer, rows);
    Columns sums = Columns::Of(nowhere, route.sum_dim);
    sums.normalisers = nowhere;
    model_.Finish(scope, layer, {Place(meta, strip_rows_, sums), rows}, route.projects);
  }
  return model_.tensors().Footprint() + meta.peak();
}

LayerwiseInference::LayerwiseInference(const Resources& resources, const Graph& dataset,
                                       Device& device, const Model& model, Precision precision,
                                       size_t layers, uint64_t other_bytes)
    : resources_(resources),
      dataset_(dataset),
      device_(device),
      model_(model),
      precision_(precision),
      layers_(layers) {
  const DatasetInfo& info = dataset.info();
  const auto on_disk = [&](uint64_t dim) {
    return dim == 0 ? 0 : BlockFile::BytesOnDisk(info.nodes * dim * sizeof(float));
  };
  uint64_t widest = 0;
  uint64_t least_sums = 0;
  for (size_t layer = 0; layer < layers; ++layer) {
    const LayerRoute route(model, layer);
    widest = std::max<uint64_t>({widest, model.inputs(layer), model.outputs(layer), route.logits});
    least_sums =
        std::max(least_sums, NeighbourSums::Capacity::LeastBytes(route.sum_dim, route.aggregation));
    plan_.scratch_bytes =
        std::max(plan_.scratch_bytes, on_disk(layer > 0 ? model.inputs(layer) : 0) +
                                          on_disk(layer + 1 < layers ? model.outputs(layer) : 0) +
                                          on_disk(route.projects ? route.sum_dim : 0) +
                                          on_disk(route.logits) +
                                          on_disk(route.aggregation.has_norms() ? 1 : 0));
  }
  const uint64_t row_bytes = widest * sizeof(float);
  const bool shared = SharesBudget(device, resources);
  const uint64_t writers = LayerRoute(model, 0).logits > 0 ? 3 : 2;
  const auto fixed_bytes = [&] {
    return other_bytes + (shared ? DeviceBytes() : 0) + scan_.Footprint() +
           (writers * BlockFileWriter::Footprint(write_buffer_bytes_)) +
           (2 * BufferManager::Charge(strip_rows_ * row_bytes));
  };

  scan_ = ScanShape::Smallest(std::max(dataset.largest_column_bytes(), info.nodes * row_bytes),
                              resources.io);
  write_buffer_bytes_ = KiB(256);
  strip_rows_ = kFewestStripRows;
  if (!shared) {
    device.memory().Require(DeviceBytes(), "predicting every node");
    plan_.minimum_device_memory = device.memory().BudgetFor(DeviceBytes());
  }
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
    while (fixed_bytes() > least + (spare / 4 * 3) || DeviceBytes() > device.memory().available()) {
      if (strip_rows_ == kFewestStripRows) break;
      strip_rows_ = std::max(strip_rows_ / 2, kFewestStripRows);
    }
  }
  sums_bytes_ = resources.memory.available() - fixed_bytes();
  for (size_t layer = 0; layer < layers; ++layer) {
    const LayerRoute route(model, layer);
    plan_.passes +=
        route.gathers ? CeilDiv(info.nodes, NeighbourSums::Capacity(info, route.sum_dim,
                                                                    route.aggregation, sums_bytes_)
                                                .nodes)
                      : 1;
  }
}

Profile LayerwiseInference::Run(const Parameters& weights, OutputWriter& output) const {
  const Column norms =
      WithNorms(resources_, dataset_, model_.aggregation(0)).node_column(kNormsColumn);
  const DeviceModel on_device(device_, model_, precision_);
  on_device.SetWeights(weights);
  // Spare memory shortens the job most by holding more sums, so there is none for a cache.
  Scanner scanner(resources_, scan_, Caching::kNever);
  Profile profile;
  Column input = dataset_.features();
  for (size_t layer = 0; layer < layers_; ++layer) {
    const uint32_t outputs = model_.outputs(layer);
    LayerRun run(*this, scanner, on_device, layer, input, profile);
    if (layer + 1 == layers_) {
      run.Run(norms.stored.get(), [&](Range nodes, std::span<const float> values) {
        output.Write(nodes.size(), [&](size_t i) {
          return OutputWriter::Row{nodes.begin + i, &values[i * outputs]};
        });
      });
    } else {
      BlockFileWriter writer(resources_, write_buffer_bytes_);
      run.Run(norms.stored.get(),
              [&](Range, std::span<const float> values) { writer.AppendValues(values); });
      input = {ElementType::kF32, input.rows, outputs, writer.FinishAndOpen()};
    }
  }
  RecordStorage(scanner, profile);
  return profile;
}

}  // namespace sluice
