#include "engine/infer/layerwise.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "engine/device/late_rows.h"
#include "engine/device/meta_device.h"
#include "engine/infer/device_sums.h"
#include "engine/infer/neighbour_sums.h"
#include "engine/nn/learner.h"
#include "engine/pipeline/device_costs.h"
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
// A strip on a device that is not the host is about the smallest whose rows take the disk longer
// than its kernels take to launch.
constexpr uint64_t kDeviceStripBytes = KiB(512);
constexpr uint64_t kMostDeviceStripRows = 4096;
// While the strips of a slab are computed, the disk can read only so far ahead.
constexpr uint64_t kMostStripsInSlab = 32;
constexpr uint64_t kMostOutputBytes = MiB(16);

// Copies packed sums and their normalisers to the device, unless the device is the host.
Value Place(Device& device, size_t rows, Columns columns) {
  Value value = Value::Of(rows, columns);
  if (device.on_host()) return value;
  const uint64_t bytes = rows * columns.row_bytes;
  value.storage = device.Allocate(bytes + (rows * sizeof(float)), "a strip of rows");
  device.Write(value.storage.data, {columns.data, bytes});
  device.Write(value.storage.data + bytes, std::as_bytes(std::span(columns.normalisers, rows)));
  value.columns.data = value.storage.data;
  value.columns.normalisers = reinterpret_cast<const float*>(value.storage.data + bytes);
  return value;
}

uint64_t DeviceStripRows(uint64_t nodes, uint64_t row_bytes) {
  constexpr uint64_t kStep = 32;  // PaddedRows adds little to a multiple of this.
  const uint64_t rows = RoundDown(kDeviceStripBytes / row_bytes, kStep);
  return std::min(std::clamp(rows, kFewestStripRows, kMostDeviceStripRows), nodes);
}

uint64_t PassesWith(const SumsCapacity& capacity, const DatasetInfo& info) {
  return std::max(CeilDiv(info.nodes, capacity.nodes), CeilDiv(info.edges, capacity.edges));
}

}  // namespace

// Computes one layer, from its input table to a sink.
class LayerwiseInference::LayerRun {
 public:
  LayerRun(const LayerwiseInference& job, Scanner& scanner, const DeviceModel& weights,
           size_t layer, const Column& input, Profile& profile)
      : job_(job),
        model_(job.model_),
        plan_(job.layer_plans_[layer]),
        scanner_(scanner),
        tape_(job.device_, job.precision_),
        scope_(tape_, model_.tensors(), weights.weights()),
        layer_(layer),
        route_(model_, layer),
        input_(input),
        profile_(profile) {
    if (job.device_.on_host()) {
      strip_ =
          job.resources_.memory.Allocate(job.strip_rows_ * input.row_bytes(), "a strip of rows");
    } else {
      columns_ = std::make_unique<DeviceScanner>(scanner, job.device_, plan_.slab_bytes);
    }
  }

  // `sink` receives the outputs of consecutive nodes.
  void Run(const Column& norms, const LateRows::Sink& sink) {
    const Graph& dataset = job_.dataset_;
    if (route_.projects) Project();
    const Column table =
        projected_ ? Column{ElementType::kF32, input_.rows, route_.sum_dim, projected_} : input_;
    LateRows outputs(job_.resources_.memory, job_.device_, job_.output_rows_,
                     model_.outputs(layer_), sink);
    job_.resources_.monitor.Report({Stage(), "nodes", 0, input_.rows});
    if (!route_.gathers) {
      ForStrips({0, input_.rows}, Stage(), /*with_rows=*/true, [&](Range, const Value& rows) {
        Add(model_.Finish(scope_, layer_, {rows, rows}, /*projected=*/false), outputs);
      });
    } else if (plan_.on_device) {
      if (plan_.keeps_table) {
        columns_->Keep(table);
        columns_->Keep(norms);
      }
      DeviceSums sums(dataset, scanner_, job_.device_, *columns_, table, route_.aggregation, norms,
                      plan_.sums);
      FinishRuns(sums, outputs);
      sums.Settle();
    } else {
      NeighbourSums sums(dataset, scanner_, table, route_.aggregation,
                         logits_ ? logits_.get() : norms.stored.get(), plan_.sums);
      FinishRuns(sums, outputs);
    }
    outputs.Flush();
  }

 private:
  // Rows on their way from the device to a scratch file.
  struct ScratchRows {
    ScratchRows(const LayerwiseInference& job, uint32_t width)
        : writer(job.resources_, job.write_buffer_bytes_),
          rows(job.resources_.memory, job.device_, job.output_rows_, width,
               [this](Range, std::span<const float> values) { writer.AppendValues(values); }) {}

    std::unique_ptr<BlockFile> Finish() {
      rows.Flush();
      return writer.FinishAndOpen();
    }

    BlockFileWriter writer;
    LateRows rows;
  };

  std::string Stage() const { return fmt::format("layer {}/{}", layer_ + 1, job_.layers_); }

  static void Add(const Value& value, LateRows& outputs) {
    outputs.Add(value.floats().data, value.rows);
  }

  void Project() {
    ScratchRows projected(job_, route_.sum_dim);
    std::optional<ScratchRows> logits;
    if (route_.logits > 0) logits.emplace(job_, route_.logits);
    ForStrips({0, input_.rows}, Stage() + ", projecting", /*with_rows=*/true,
              [&](Range, const Value& rows) {
                Add(model_.Project(scope_, layer_, rows), projected.rows);
                if (logits) Add(model_.Logits(scope_, layer_, rows), logits->rows);
              });
    projected_ = projected.Finish();
    if (logits) logits_ = logits->Finish();
  }

  // Loads one run of nodes after another, and takes each through the rest of the layer.
  template <typename Sums>
  void FinishRuns(Sums& sums, LateRows& outputs) {
    for (Range nodes; nodes.end < input_.rows;) {
      nodes = sums.Load(nodes.end, profile_);
      ForStrips(nodes, Stage(), route_.aggregation.roots, [&](Range strip, const Value& roots) {
        const Columns made = sums.Sums(strip.begin - nodes.begin);
        const Value placed = plan_.on_device ? Value::Of(strip.size(), made)
                                             : Place(job_.device_, strip.size(), made);
        Add(model_.Finish(scope_, layer_, {placed, roots}, route_.projects), outputs);
      });
    }
  }

  // Calls work(strip, rows). The rows are the strip's input on the device, or else empty.
  template <typename Work>
  void ForStrips(Range nodes, std::string_view stage, bool with_rows, const Work& work) {
    const ScanTimer timer(scanner_);
    const uint64_t row_bytes = input_.row_bytes();
    const auto cut = [&](Range some, const auto& rows_of) {
      for (Range strip{some.begin, 0}; strip.begin < some.end; strip.begin = strip.end) {
        strip.end = std::min(strip.begin + job_.strip_rows_, some.end);
        job_.resources_.monitor.CheckStop();
        work(strip, with_rows ? Value::Of(strip.size(), {rows_of(strip), row_bytes, input_.width,
                                                         input_.float_type()})
                              : Value());
        job_.resources_.monitor.Report({stage, "nodes", strip.end, input_.rows});
      }
    };
    const auto cut_slab = [&](const portable::Slab& slab) {
      cut(slab.rows,
          [&](Range strip) { return slab.data + ((strip.begin - slab.rows.begin) * row_bytes); });
    };
    if (columns_ && with_rows) {
      const uint64_t strips = plan_.slab_bytes / row_bytes / job_.strip_rows_;
      columns_->Scan(input_, nodes, cut_slab,
                     std::min(strips, kMostStripsInSlab) * job_.strip_rows_);
    } else {
      cut(nodes, [&](Range strip) { return ReadRows(strip); });
    }
    timer.AddTo(profile_, kComputeStage);
  }

  const std::byte* ReadRows(Range strip) {
    const uint64_t row_bytes = input_.row_bytes();
    scanner_.Read(input_.file(), strip.begin * row_bytes,
                  strip_.span().first(strip.size() * row_bytes));
    return strip_.data();
  }

  const LayerwiseInference& job_;
  const Model& model_;
  const LayerPlan& plan_;
  Scanner& scanner_;
  Tape tape_;
  Scope scope_;
  size_t layer_;
  LayerRoute route_;
  Column input_;
  Profile& profile_;
  Buffer strip_;                            // For a device on the host.
  std::unique_ptr<DeviceScanner> columns_;  // For a device that is not on the host.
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
    const Value rows = Value::Of(strip_rows_, input);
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
  uint32_t widest = 0;
  for (size_t layer = 0; layer < layers; ++layer) {
    const LayerRoute route(model, layer);
    widest = std::max({widest, model.inputs(layer), model.outputs(layer), route.logits});
    plan_.scratch_bytes =
        std::max(plan_.scratch_bytes, on_disk(layer > 0 ? model.inputs(layer) : 0) +
                                          on_disk(layer + 1 < layers ? model.outputs(layer) : 0) +
                                          on_disk(route.projects ? route.sum_dim : 0) +
                                          on_disk(route.logits) +
                                          on_disk(route.aggregation.has_norms() ? 1 : 0));
  }
  PlanMemory(widest, other_bytes);
  for (size_t layer = 0; layer < layers; ++layer) {
    const LayerPlan& one = layer_plans_[layer];
    const bool passes = LayerRoute(model, layer).gathers && !one.keeps_table;
    plan_.passes += passes ? PassesWith(one.sums, info) : 1;
  }
}

void LayerwiseInference::PlanMemory(uint32_t widest, uint64_t other_bytes) {
  const DatasetInfo& info = dataset_.info();
  const BufferManager& memory = resources_.memory;
  const uint64_t row_bytes = widest * sizeof(float);
  const bool shared = SharesBudget(device_, resources_);
  const uint32_t logits = LayerRoute(model_, 0).logits;
  const auto stream_bytes = [&](uint32_t width) {
    return BlockFileWriter::Footprint(write_buffer_bytes_) +
           LateRows::Footprint(device_, output_rows_, width);
  };
  const auto fixed_bytes = [&] {
    return other_bytes + (shared ? DeviceBytes() : 0) + scan_.Footprint() +
           BlockFileWriter::Footprint(write_buffer_bytes_) + stream_bytes(widest) +
           (logits > 0 ? stream_bytes(logits) : 0) +
           (device_.on_host() ? BufferManager::Charge(strip_rows_ * row_bytes) : 0);
  };

  scan_ = ScanShape::Smallest(std::max(dataset_.largest_column_bytes(), info.nodes * row_bytes),
                              resources_.io);
  write_buffer_bytes_ = KiB(256);
  output_rows_ = strip_rows_ =
      device_.on_host() ? kFewestStripRows : DeviceStripRows(info.nodes, row_bytes);
  const uint64_t least_slab = device_.on_host() ? 0 : strip_rows_ * row_bytes;
  if (!shared) {
    const uint64_t bytes = DeviceBytes() + SlabPager::Footprint(least_slab);
    device_.memory().Require(bytes, "predicting every node");
    plan_.minimum_device_memory = device_.memory().BudgetFor(bytes);
  }
  uint64_t least = 0;
  for (size_t layer = 0; layer < layers_; ++layer) {
    const LayerRoute route(model_, layer);
    least =
        std::max(least, SumsCapacity::LeastBytes(
                            SumsStep(), NeighbourSums::CostOf(route.sum_dim, route.aggregation)));
  }
  least += fixed_bytes();
  memory.Require(least, "predicting every node");
  resources_.scratch.Require(plan_.scratch_bytes);
  plan_.minimum_memory = memory.BudgetFor(least);

  const uint64_t spare = memory.available() - least;
  scan_ = scan_.Grown(spare, info.bytes + plan_.scratch_bytes);
  if (spare >= MiB(64)) write_buffer_bytes_ = spare >= MiB(512) ? MiB(4) : MiB(2);
  if (spare >= MiB(64) && device_.on_host()) {
    const uint64_t strip_bytes = std::min(spare / 32, MiB(8) * resources_.pool.threads());
    strip_rows_ = std::max(strip_rows_, std::min(strip_bytes / row_bytes, info.nodes));
    while (fixed_bytes() > least + (spare / 4 * 3) ||
           DeviceBytes() > device_.memory().available()) {
      if (strip_rows_ == kFewestStripRows) break;
      strip_rows_ = std::max(strip_rows_ / 2, kFewestStripRows);
    }
    output_rows_ = strip_rows_;
  } else if (spare >= MiB(64)) {
    const uint64_t rows = std::min(std::min(spare / 32, kMostOutputBytes) / row_bytes, info.nodes);
    output_rows_ = std::max(strip_rows_, rows);
  }
  for (size_t layer = 0; layer < layers_; ++layer)
    layer_plans_.push_back(PlanLayer(layer, memory.available() - fixed_bytes(), least_slab));
}

// One core adds rows up about as fast as a disk reads them. So the host's sums cost as much as
// (degree / threads) passes more, and they win only if it has room for far more of them.
LayerwiseInference::LayerPlan LayerwiseInference::PlanLayer(size_t layer, uint64_t host_bytes,
                                                            uint64_t least_slab) const {
  const DatasetInfo& info = dataset_.info();
  const LayerRoute route(model_, layer);
  LayerPlan plan{
      {info, SumsStep(), NeighbourSums::CostOf(route.sum_dim, route.aggregation), host_bytes}};
  if (device_.on_host()) return plan;

  uint64_t room = device_.memory().available() - DeviceBytes();
  const uint64_t strips = CeilDiv(info.nodes, strip_rows_);
  plan.slab_bytes = std::max(least_slab, std::min(SlabShareOf(room), strips * least_slab));
  room -= SlabPager::Footprint(plan.slab_bytes);
  if (!route.gathers || route.logits > 0) return plan;
  const SumsCapacity::Cost cost = DeviceSums::CostOf(dataset_, route.sum_dim, route.aggregation);
  const uint64_t least = SumsCapacity::LeastBytes(SumsStep(), cost);
  if (room < least) return plan;

  const uint64_t table =
      BufferManager::Charge(NormsBytes(info, route.aggregation)) +
      (layer == 0 && !route.projects ? BufferManager::Charge(dataset_.features().bytes())
                                     : ChargeFor<float>(info.nodes * route.sum_dim));
  const bool keeps = table + std::max(least, SlabShareOf(room)) <= room;
  const SumsCapacity sums(info, SumsStep(), cost, room - (keeps ? table : 0));
  const uint64_t adding = info.edges / info.nodes / resources_.pool.threads();
  if (!keeps && PassesWith(sums, info) > PassesWith(plan.sums, info) + adding) return plan;
  return {sums, /*on_device=*/true, keeps, plan.slab_bytes};
}

Profile LayerwiseInference::Run(const Parameters& weights, OutputWriter& output) const {
  const Column norms =
      WithNorms(resources_, dataset_, model_.aggregation(0)).node_column(kNormsColumn);
  DeviceModel on_device(device_, model_, precision_);
  on_device.SetWeights(weights);
  // Spare memory shortens the job most by holding more sums, so there is none for a cache.
  Scanner scanner(resources_, scan_, Caching::kNever);
  Profile profile;
  Column input = dataset_.features();
  for (size_t layer = 0; layer < layers_; ++layer) {
    const uint32_t outputs = model_.outputs(layer);
    LayerRun run(*this, scanner, on_device, layer, input, profile);
    if (layer + 1 == layers_) {
      run.Run(norms, [&](Range nodes, std::span<const float> values) {
        output.Write(nodes.size(), [&](size_t i) {
          return OutputWriter::Row{nodes.begin + i, &values[i * outputs]};
        });
      });
    } else {
      BlockFileWriter writer(resources_, write_buffer_bytes_);
      run.Run(norms, [&](Range, std::span<const float> values) { writer.AppendValues(values); });
      input = {ElementType::kF32, input.rows, outputs, writer.FinishAndOpen()};
    }
  }
  RecordStorage(scanner, profile);
  return profile;
}

}  // namespace sluice
