// The answerer for a typed data set. A call makes the batch that `predict` would make, and runs the
// same model on it. Calls share the budget's cache of chunks.
#include <algorithm>

#include "engine/device/cpu_device.h"
#include "engine/host/answerer.h"
#include "engine/host/new_row_reader.h"
#include "engine/infer/prediction_time.h"
#include "engine/nn/batch_input.h"
#include "engine/pipeline/memory_shares.h"
#include "engine/rows/single_batch.h"
#include "engine/run/own_times.h"
#include "storage/base/fail.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

constexpr uint64_t kMostTypedSeeds = 32;

class TypedAnswerer final : public Answerer {
 public:
  TypedAnswerer(OwnResources& own, RunConfig config, const PredictorOptions& options)
      : own_(own),
        config_(std::move(config)),
        interpreter_(own_.resources, config_, options),
        stored_(OpenTypedDataset(own_.resources, config_, options.dataset, options.other_edges)),
        run_(TypedRun::Open(own_.resources, config_, stored_, options.fanout)),
        type_(run_.sampling().seeds),
        time_(config_, run_, stored_, type_),
        rows_(stored_, type_),
        sampled_(rows_.WithSpareNodes()),
        weights_(ReadWeights(own_.resources, config_, run_.model())) {
    Plan();
  }

  const std::vector<std::string>& columns() const override { return rows_.columns(); }
  const std::vector<std::string>& labels() const override { return interpreter_.labels(); }

  std::vector<Prediction> PredictAt(std::span<const std::string> ids,
                                    const std::string& at) override {
    const std::optional<Time> common = time_.For(at, "`at`");
    std::vector<Prediction> predictions;
    for (size_t first = 0; first < ids.size(); first += most_seeds_) {
      sessions_.Borrow([&](Session& session) {
        const auto some = ids.subspan(first, std::min(most_seeds_, ids.size() - first));
        Answer(session, SeedsOf(session, some, common), nullptr, predictions);
      });
    }
    return predictions;
  }

  Prediction PredictNew(const NewNode& /*node*/) override {
    Fail(ErrorKind::kUsage,
         "a new node is for a run on a graph of one type; give this run a new row, with its "
         "columns and keys");
  }

  // With no time given, the row is predicted when it would be in a child that has it.
  Prediction PredictRow(const NewRow& row) override {
    const std::optional<Time> own_time = rows_.TimeOf(row);
    const std::optional<Time> common = time_.For(row.at, "`at`");
    // A labelled edge sees only the earlier ones, so it must come after them all.
    const Time latest = stored_.latest_time() + (run_.sampling().only_earlier.empty() ? 0 : 1);
    Time at = common.value_or(own_time.value_or(latest));
    if (row.at.empty() && own_time) at = std::max(at, *own_time);
    std::vector<Prediction> predictions;
    sessions_.Borrow([&](Session& session) {
      AppendedRow appended = rows_.Read(row, session.ids);
      appended.time = own_time.value_or(at == kEndOfTime ? stored_.latest_time() : at);
      Answer(session, std::array{TimedNode{stored_.nodes(type_).count, at}}, &appended,
             predictions);
    });
    return predictions.front();
  }

 private:
  struct Session {
    Session(const Resources& shared, const Graph& graph, const std::vector<NodeSetId>& named_sets,
            const ScanShape& shape, Caching caching)
        : resources{shared.fs, shared.memory, pool, shared.scratch, shared.monitor, shared.io},
          scanner(resources, shape, caching),
          ids(resources.memory, graph, named_sets),
          device(OpenCpuDevice(resources, 0)) {}

    ThreadPool pool{1};
    Resources resources;
    Scanner scanner;
    IdFinders ids;
    std::unique_ptr<Device> device;
  };

  uint64_t CallBytes(const Device& device, uint64_t seeds) const {
    const TypedBounds bounds(sampled_, run_.sampling(), seeds, time_.timed(), /*new_row=*/true);
    return NodeTimes::Footprint(stored_.nodes(type_)) +
           TypedBatchFootprint(sampled_, run_.sampling(), bounds) +
           run_.model().Footprint(device, config_.options.precision, bounds, interpreter_.output());
  }

  // Sessions take up to half of what is spare, and the cache the rest.
  void Plan() {
    BufferManager& memory = own_.memory;
    const auto device = OpenCpuDevice(own_.resources, 0);
    const ScanShape smallest =
        ScanShape::Smallest(stored_.largest_column_bytes(), own_.resources.io);
    const auto session = [&](const ScanShape& shape, uint64_t seeds) {
      return shape.Footprint() + IdFinders::Footprint(stored_, rows_.named_sets()) +
             CallBytes(*device, seeds);
    };
    const uint64_t least = session(smallest, 1);
    memory.Require(least, "one prediction", " or lower the fan-out");
    const uint64_t room = least + ((memory.available() - least) / 2);
    const uint64_t count = std::min<uint64_t>(own_.options.threads, room / least);
    ScanShape shape = smallest;
    shape.checksum_pages =
        smallest.Grown(16 * ((room / count) - least), stored_.info().bytes).checksum_pages;
    most_seeds_ = std::max<uint64_t>(
        1, MostWithin(kMostTypedSeeds, std::max(room / count / 4, session(shape, 1)),
                      [&](uint64_t seeds) { return session(shape, seeds); }));
    const bool fits = memory.AvailableBesideCache(sampled_.TopologyCost(CacheCharge)) >=
                      count * session(shape, most_seeds_);
    sessions_.Fill(count, own_.resources, stored_, rows_.named_sets(), shape,
                   fits ? Caching::kAll : Caching::kNever);
  }

  // The nodes of `ids`, at the time `common`, or each at its own.
  std::vector<TimedNode> SeedsOf(Session& session, std::span<const std::string> ids,
                                 std::optional<Time> common) const {
    const NodeSet& set = stored_.nodes(type_);
    NodeTimes times(own_.memory, set);
    std::vector<TimedNode> seeds;
    for (const std::string& id : ids) {
      const NodeId node = session.ids.Find(type_, id);
      if (node == kNoNode) {
        Fail(ErrorKind::kInput, "{} is not among the \"{}\" of {}", Quote(id), set.name,
             stored_.folder().string());
      }
      seeds.push_back({node, common ? *common : times.Of(node)});
    }
    return seeds;
  }

  void Answer(Session& session, std::span<const TimedNode> seeds, const AppendedRow* appended,
              std::vector<Prediction>& predictions) const {
    const BatchSpec spec{.chosen = {0, seeds.size()},
                         .batch_size = static_cast<uint32_t>(seeds.size()),
                         .key = RunKeys(config_.options.seed).Evaluation(),
                         .typed = &run_.sampling(),
                         .listed_at = seeds};
    const Batch batch = MakeTypedBatch(session.scanner, sampled_, spec, appended);
    Tape tape(*session.device, config_.options.precision);
    const TypedModel& model = run_.model();
    const Value out = model.Run({tape, model.tensors(), weights_.values().data()},
                                ModelInputOf(batch), interpreter_.output(), {});
    for (const uint32_t row : batch.seeds.rows)
      predictions.push_back(interpreter_.Interpret({out.floats()[row], out.width()}));
  }

  OwnResources& own_;
  RunConfig config_;
  Interpreter interpreter_;
  Graph stored_;
  TypedRun run_;
  NodeSetId type_;  // The node set that the run labels.
  PredictionTime time_;
  NewRowReader rows_;
  Graph sampled_;  // The data set with spare nodes.
  Parameters weights_;
  uint64_t most_seeds_ = 1;
  SessionPool<Session> sessions_;
};

}  // namespace

std::unique_ptr<Answerer> OpenTypedAnswerer(OwnResources& own, RunConfig config,
                                            const PredictorOptions& options) {
  return std::make_unique<TypedAnswerer>(own, std::move(config), options);
}

}  // namespace sluice
