// The answerer for a graph of one type. A call samples one batch, fetches the rows of its input
// nodes, and runs the model on them. Calls share a cache of rows.
#include <algorithm>
#include <cmath>

#include "engine/device/cpu_device.h"
#include "engine/host/answerer.h"
#include "engine/infer/open_run.h"
#include "engine/nn/batch_input.h"
#include "engine/nn/learner.h"
#include "engine/remote/row_cache.h"
#include "engine/sample/new_node_adjacency.h"
#include "engine/sample/norms.h"
#include "engine/sample/sampler.h"
#include "storage/base/fail.h"
#include "storage/format/float_codec.h"
#include "storage/ids/find_node.h"
#include "storage/import/feature_writer.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kMostSeeds = 32;
constexpr uint64_t kMostNewNeighbours = 4096;  // If the fan-out is all.

// The run's model, made to take its inputs as rows, as it would learned ones.
Model ModelOnRows(const RunConfig& config) {
  return {config.options.model,
          0,
          config.classes,
          config.weighted,
          {config.feature_dim + config.learned_dim()}};
}

class NodeAnswerer final : public Answerer {
 public:
  NodeAnswerer(OwnResources& own, RunConfig config, const PredictorOptions& options)
      : own_(own),
        config_(std::move(config)),
        learned_(config_.learns()),
        interpreter_(own_.resources, config_, options),
        trained_(ReadRunSchema(own_.resources, config_.options.out)),
        dataset_(AsTrained(
            own_.resources, config_, trained_.schema,
            OpenTrainedOn(own_.resources, config_, options.dataset, options.other_edges))),
        model_(ModelOnRows(config_)),
        weights_(ReadWeights(own_.resources, config_, model_)) {
    for (size_t i = 0; i < config_.feature_dim; ++i) {
      const auto& named = trained_.schema.columns;
      const FeatureColumn column = i < named.size() ? named[i] : FeatureColumn();
      columns_.push_back((column.name.empty() ? std::to_string(i) : column.name) +
                         (column.category.empty() ? "" : "=" + column.category));
    }
    sampled_ = std::make_unique<Graph>(WithNorms(own_.resources, dataset_, model_.aggregation(0)));
    spec_ = {
        .hops = model_.Hops(options.fanout.empty() ? config_.options.model.fanout : options.fanout),
        .key = RunKeys(config_.options.seed).Evaluation()};
    Plan();
  }

  const std::vector<std::string>& columns() const override { return columns_; }
  const std::vector<std::string>& labels() const override { return interpreter_.labels(); }

  std::vector<Prediction> PredictAt(std::span<const std::string> ids,
                                    const std::string& at) override {
    RefuseIf(!at.empty(), "a time is for a run on a typed data set, and this run's has no times");
    std::vector<Prediction> predictions;
    for (size_t first = 0; first < ids.size(); first += most_seeds_) {
      sessions_.Borrow([&](Session& session) {
        std::vector<NodeId> seeds;
        for (const std::string& id : ids.subspan(first, std::min(most_seeds_, ids.size() - first)))
          seeds.push_back(FindNode(dataset_, session.ids, session.scanner, id));
        Answer(session, seeds, {}, {}, predictions);
      });
    }
    return predictions;
  }

  Prediction PredictRow(const NewRow& /*row*/) override {
    Fail(ErrorKind::kUsage,
         "a new row is for a run on a typed data set; give this run a new node, with its features "
         "and neighbours");
  }

  Prediction PredictNew(const NewNode& node) override {
    RefuseIf(learned_,
             "the model has learned inputs, and a new node has none; train with --init-from");
    const uint32_t dim = config_.feature_dim;
    if (node.features.size() != dim) {
      Fail(ErrorKind::kInput,
           "a new node has {} features, and needs one for each of the predictor's {} columns",
           node.features.size(), dim);
    }
    for (size_t i = 0; i < dim; ++i) {
      if (!std::isfinite(node.features[i]))
        Fail(ErrorKind::kInput, "a new node's feature {} is not finite", columns_[i]);
    }
    if (std::ranges::count(spec_.hops, kAllNeighbours, &HopSpec::fanout) > 0 &&
        node.neighbours.size() > kMostNewNeighbours)
      Fail(ErrorKind::kInput, "a new node may have {} neighbours if the fan-out is all",
           kMostNewNeighbours);
    std::vector<float> features = node.features;
    ScaleRows(trained_.schema, dim, features);
    std::vector<Prediction> predictions;
    sessions_.Borrow([&](Session& session) {
      std::vector<NodeId> neighbours;
      neighbours.reserve(node.neighbours.size());
      for (const std::string& id : node.neighbours)
        neighbours.push_back(FindNode(dataset_, session.ids, session.scanner, id));
      std::ranges::sort(neighbours);
      neighbours.erase(std::ranges::unique(neighbours).begin(), neighbours.end());
      Answer(session, std::array{dataset_.info().nodes}, features, neighbours, predictions);
    });
    return predictions.front();
  }

 private:
  struct Session {
    Session(const Resources& shared, const Graph& dataset, const ScanShape& shape, Caching caching)
        : resources{shared.fs, shared.memory, pool, shared.scratch, shared.monitor, shared.io},
          scanner(resources, shape, caching),
          ids(resources, dataset, kIdProbes),
          device(OpenCpuDevice(resources, 0)) {}

    ThreadPool pool{1};
    Resources resources;
    Scanner scanner;
    IdLookup ids;
    std::unique_ptr<Device> device;
  };

  // A new node may have more neighbours than any other.
  uint64_t CallBytes(const Device& device, uint64_t seeds) const {
    Degrees degrees = dataset_.edges().degrees;
    degrees.nodes += 1;
    degrees.edges += kMostNewNeighbours;
    degrees.max = std::max(degrees.max, kMostNewNeighbours);
    constexpr size_t kBits = std::bit_width(kMostNewNeighbours);
    degrees.histogram.resize(std::max(degrees.histogram.size(), kBits + 1));
    ++degrees.histogram[kBits];
    const std::vector<HopBound> hops = BoundHops(degrees, seeds, spec_.hops);
    const uint64_t rows = hops.back().destinations;
    return InnerHopsFootprint(hops, 0).peak + HopFootprint(hops.back()) +
           BufferManager::Charge(rows * dataset_.features().row_bytes()) + ChargeFor<NodeId>(rows) +
           BufferManager::Charge(seeds * model_.width(interpreter_.output()) * sizeof(float)) +
           DeviceModel::Footprint(device, model_, config_.options.precision, hops,
                                  interpreter_.output());
  }

  // Sessions take up to half of what is spare, and the caches the rest.
  void Plan() {
    BufferManager& memory = own_.memory;
    const DatasetInfo& info = dataset_.info();
    const auto device = OpenCpuDevice(own_.resources, 0);
    const ScanShape smallest =
        ScanShape::Smallest(dataset_.largest_column_bytes(), own_.resources.io);
    const auto session = [&](const ScanShape& shape, uint64_t seeds) {
      return shape.Footprint() + IdLookup::Footprint(dataset_, own_.resources.io, kIdProbes) +
             CallBytes(*device, seeds);
    };
    const uint64_t least = session(smallest, 1);
    memory.Require(least, "one prediction", " or lower the fan-out");
    const uint64_t room = least + ((memory.available() - least) / 2);
    const uint64_t count = std::min<uint64_t>(own_.options.threads, room / least);
    ScanShape shape = smallest;
    shape.checksum_pages = smallest.Grown(16 * ((room / count) - least), info.bytes).checksum_pages;
    most_seeds_ =
        std::max<uint64_t>(1, MostWithin(kMostSeeds, std::max(room / count / 4, session(shape, 1)),
                                         [&](uint64_t seeds) { return session(shape, seeds); }));
    const uint64_t work = count * session(shape, most_seeds_);
    const uint64_t files = sampled_->TopologyCost() + dataset_.features().bytes();
    const bool fits = memory.AvailableBesideCache(files + MiB(32)) >= work;
    if (!fits) {
      const uint64_t row_bytes = dataset_.features().row_bytes();
      const uint64_t rows =
          RowCache::MostRowsWithin(memory.available() - work, row_bytes, info.nodes);
      if (rows > 0) cache_.emplace(memory, rows, row_bytes, info.nodes);
    }
    sessions_.Fill(count, own_.resources, dataset_, shape, fits ? Caching::kAll : Caching::kNever);
  }

  void FetchRows(Session& session, std::span<const NodeId> nodes, Rows out) {
    const DatasetInfo& info = dataset_.info();
    const uint64_t row_bytes = dataset_.features().row_bytes();
    const auto absent = own_.memory.AllocateArray<NodeId>(nodes.size(), "a batch");
    size_t count = 0;
    for (size_t i = 0; i < nodes.size(); ++i) {
      const uint32_t slot = cache_ ? cache_->Find(nodes[i]) : RowCache::kAbsent;
      if (cache_ && slot != RowCache::kAbsent) {
        DecodeFloats(cache_->row(slot), info.feature_type, {out[i], info.feature_dim});
      } else {
        absent[count++] = nodes[i];
      }
    }
    if (count == 0) return;
    const Buffer read = own_.memory.Allocate(count * row_bytes, "a batch");
    GatherRows(session.scanner, dataset_.features().file(), row_bytes, row_bytes,
               std::array{RowList{absent.span().first(count), read.data()}});
    for (size_t i = 0, next = 0; next < count; ++i) {
      if (nodes[i] != absent[next]) continue;
      const std::byte* const row = read.data() + (next++ * row_bytes);
      DecodeFloats(row, info.feature_type, {out[i], info.feature_dim});
      if (cache_) cache_->Add(nodes[i], row);
    }
  }

  // With `features`, the one seed is a new node.
  void Answer(Session& session, std::span<const NodeId> seeds, std::span<const float> features,
              std::span<const NodeId> neighbours, std::vector<Prediction>& predictions) {
    BatchSpec spec = spec_;
    spec.listed = seeds;
    spec.chosen = {0, spec.batch_size = seeds.size()};
    spec.new_norm = 1 / std::sqrt(static_cast<float>(1 + neighbours.size()));
    NewNodeAdjacency lists(session.scanner, dataset_, neighbours);
    Sampler sampler(*sampled_, session.scanner, spec, &lists);
    std::vector<Batch> batches = sampler.SampleInnerHops({0, 1});
    // The last hop draws nothing, and only gives the hop before it its sources' norms.
    if (model_.aggregation(0).has_norms()) sampler.SampleLastHop(batches);
    const Batch& sample = batches.front();

    Device& device = *session.device;
    const std::span<const NodeId> nodes = sample.frontier.span();
    const uint32_t dim = model_.inputs(0);
    ModelInput input = ModelInputOf(sample);
    input.rows = Value::Leaf(nodes.size(), dim,
                             device.Allocate(nodes.size() * dim * sizeof(float), "a batch"), false);
    FetchRows(session, nodes.first(nodes.size() - (features.empty() ? 0 : 1)), input.rows.floats());
    std::ranges::copy(features, input.rows.floats()[nodes.size() - 1]);
    Tape tape(device, config_.options.precision);
    const Value out = model_.Run({tape, model_.tensors(), weights_.values().data()}, input,
                                 interpreter_.output(), {});
    for (const uint32_t row : sample.seeds.rows)
      predictions.push_back(interpreter_.Interpret({out.floats()[row], out.width()}));
  }

  OwnResources& own_;
  RunConfig config_;
  bool learned_;
  Interpreter interpreter_;
  HeldSchema trained_;
  Graph dataset_;
  Model model_;
  Parameters weights_;
  std::vector<std::string> columns_;
  std::unique_ptr<Graph> sampled_;  // The data set with the model's norms.
  BatchSpec spec_;
  uint64_t most_seeds_ = 1;
  std::optional<RowCache> cache_;
  SessionPool<Session> sessions_;
};

}  // namespace

std::unique_ptr<Answerer> OpenNodeAnswerer(OwnResources& own, RunConfig config,
                                           const PredictorOptions& options) {
  return std::make_unique<NodeAnswerer>(own, std::move(config), options);
}

}  // namespace sluice
