// The answerer for a run on links that has kept its nodes' vectors. A call is one of `predict`'s,
// for one query. The vectors stay in memory if the budget has room, and the known links are sorted
// by node once, so that a call reads only its own source's.
#include <algorithm>

#include "engine/device/cpu_device.h"
#include "engine/host/answerer.h"
#include "engine/host/link_ids.h"
#include "engine/infer/child_encoder.h"
#include "engine/infer/open_run.h"
#include "engine/link/link_scorer.h"
#include "engine/link/task_links.h"
#include "engine/nn/link_loss.h"
#include "engine/run/link_options.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/format/block_stream.h"
#include "storage/format/random_reader.h"
#include "storage/input/cell.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr size_t kPairsInCall = 256;
constexpr uint64_t kKnownSortBytes = MiB(8);

// Each known link twice, once under each end.
class KnownLinks {
 public:
  KnownLinks(const Resources& resources, const Graph& dataset) {
    ExternalSorter<WideKey> sorter(resources, kKnownSortBytes + SpareMemory(resources.memory),
                                   UINT32_MAX);
    const auto add = [&](std::span<const Edge> links) {
      for (const Edge& link : links) {
        sorter.Add(KeyOf(link.src, link.dst, link.value, /*inwards=*/false));
        sorter.Add(KeyOf(link.dst, link.src, link.value, /*inwards=*/true));
      }
    };
    if (dataset.link_view() != nullptr) {
      KnownLinksOfTask(resources.memory, dataset, std::nullopt)(add);
    } else {
      const bool typed = dataset.info().relations > 0;
      ScanEdges(resources, dataset, typed ? EdgeValue::kRelation : EdgeValue::kNone, add);
    }
    BlockFileWriter writer(resources, kLeastStreamBuffer);
    WideKey last = ~WideKey{0};
    sorter.Finish([&](std::span<const WideKey> keys) {
      for (const WideKey key : keys) {
        if (std::exchange(last, key) != key) writer.AppendValue(key);
      }
    });
    file_ = writer.FinishAndOpen();
  }

  const BlockFile& file() const { return *file_; }

  // Gives `sink` the links that have `node` at either end. `reader` reads file().
  void Scan(RandomReader& reader, NodeId node, const TopologyJob::Sink& sink) const {
    const uint64_t count = file_->bytes() / sizeof(WideKey);
    const uint64_t first = MostWithin(count, node, [&](uint64_t links) {
      return links == 0 ? 0 : static_cast<NodeId>(reader.At<WideKey>(links - 1) >> kNodeShift) + 1;
    });
    for (uint64_t i = first; i < count; ++i) {
      const auto key = reader.At<WideKey>(i);
      if (key >> kNodeShift != node) break;
      const auto other = static_cast<NodeId>(key >> 33) % kMaxNodes;
      const auto relation = static_cast<uint32_t>(key >> 1);
      const Edge link = key % 2 == 0 ? Edge{node, other, relation} : Edge{other, node, relation};
      sink({&link, 1});
    }
  }

 private:
  static constexpr int kNodeShift = 73;
  static_assert(kMaxNodes == uint64_t{1} << (kNodeShift - 33));

  static WideKey KeyOf(NodeId node, NodeId other, uint32_t relation, bool inwards) {
    return (WideKey{node} << kNodeShift) | (WideKey{other} << 33) | (WideKey{relation} << 1) |
           (inwards ? 1 : 0);
  }

  std::unique_ptr<BlockFile> file_;
};

class VectorAnswerer final : public LinkAnswerer {
 public:
  VectorAnswerer(OwnResources& own, RunConfig config, const PredictorOptions& options)
      : config_(std::move(config)),
        dataset_(OpenLinkDataset(own.resources, config_, options.dataset)),
        model_(config_.MakeModel()),
        schema_(ReadRunSchema(own.resources, config_.options.out)),
        relations_(NamesOrNumbers(schema_.schema.relations, dataset_.info().relations)),
        shape_(model_.link()) {
    const Resources& resources = own.resources;
    shape_.undirected = dataset_.info().undirected;
    const auto device = OpenCpuDevice(resources, 0);
    const uint64_t session =
        LinkScorer::HostFootprint(shape_, dataset_.info().nodes, resources.io) +
        LinkScorer::DeviceFootprint(*device, shape_) + LinkIds::Footprint(dataset_, resources.io) +
        RandomReader::Footprint(UINT32_MAX) + ChargeFor<portable::Candidate>(kMaxTop);
    std::optional<ChildEncoder> encoder;
    if (dataset_.info().digest != config_.dataset_digest)
      encoder.emplace(resources, config_, dataset_, std::nullopt, *device);
    own.memory.Require(model_.tensors().Footprint() +
                           std::max(session + Sides::Footprint(dataset_),
                                    encoder ? encoder->host_bytes() + encoder->device_bytes() : 0),
                       "one prediction");
    weights_ = std::make_unique<Parameters>(ReadWeights(resources, config_, model_));
    vectors_ =
        encoder ? encoder->Encode() : OpenVectors(resources, config_.options.out, kOutputVectors);
    sides_ = Sides::Of(resources, dataset_);
    known_ = std::make_unique<KnownLinks>(resources, dataset_);
    if (BufferManager::Charge(vectors_->bytes()) + session <= own.memory.available()) {
      kept_ = own.memory.AllocateArray<float>(vectors_->bytes() / sizeof(float), "vectors");
      StreamOf(own.memory, *vectors_, MiB(1))->Read(std::as_writable_bytes(kept_.span()));
    }
    sessions_.Fill(std::clamp<uint64_t>(own.memory.available() / session, 1, own.options.threads),
                   resources, dataset_, known_->file());
  }

  std::vector<float> Score(std::span<const std::string> sources,
                           std::span<const std::string> destinations,
                           const std::string& relation) override {
    const uint32_t row = shape_.RelationRow(RelationNamed(relation), /*backwards=*/false);
    std::vector<float> scores;
    sessions_.Borrow([&](Session& session) {
      const auto scorer =
          LinkScorer::Open(session.resources, *session.device, Vectors(), {kPairsInCall});
      while (scores.size() < sources.size()) {
        std::vector<Query> queries;
        std::vector<NodeId> answers;
        for (size_t i = scores.size(); i < sources.size() && queries.size() < kPairsInCall; ++i) {
          queries.push_back({session.ids.Find(Side::kSrc, sources[i]), row});
          answers.push_back(session.ids.Find(Side::kDst, destinations[i]));
        }
        scorer->Ask(queries);
        std::ranges::copy(scorer->Score(answers), std::back_inserter(scores));
      }
    });
    return scores;
  }

  std::vector<ScoredNode> Top(const std::string& source, uint32_t count, bool keep_known,
                              const std::string& relation) override {
    const uint32_t code = RelationNamed(relation);
    std::vector<ScoredNode> targets;
    sessions_.Borrow([&](Session& session) {
      const NodeId node = session.ids.Find(Side::kSrc, source);
      const auto scorer =
          LinkScorer::Open(session.resources, *session.device, Vectors(), {1, count});
      const std::array query = {QueryOf(Vectors(), {node, node, code})};
      const auto known = [&](const TopologyJob::Sink& sink) {
        if (!keep_known) known_->Scan(session.known, node, sink);
      };
      scorer->Ask(query);
      scorer->FindBest(known, [&](size_t, std::span<const portable::Candidate> best) {
        targets = session.ids.Name(best);
      });
    });
    return targets;
  }

 private:
  struct Session {
    Session(const Resources& shared, const Graph& dataset, const BlockFile& known_links)
        : resources{shared.fs, shared.memory, pool, shared.scratch, shared.monitor, shared.io},
          ids(resources, dataset),
          known(resources.memory, known_links),
          device(OpenCpuDevice(resources, 0)) {}

    ThreadPool pool{1};
    Resources resources;
    LinkIds ids;
    RandomReader known;
    std::unique_ptr<Device> device;
  };

  LinkModel Vectors() const {
    return {.vectors = *vectors_,
            .shape = shape_,
            .relations = RelationsOf(model_, *weights_),
            .sides = sides_.get(),
            .kept = kept_.span()};
  }

  uint32_t RelationNamed(const std::string& relation) const {
    if (relations_.empty()) {
      RefuseIf(!relation.empty(), "the run's edges have no relations; leave the relation out");
      return 0;
    }
    RefuseIf(relation.empty(), "the run's edges have relations; name one");
    const auto found = std::ranges::find(relations_, relation);
    if (found != relations_.end()) return found - relations_.begin();
    Fail(ErrorKind::kInput, "relation {} is not in {}", Quote(relation),
         dataset_.folder().string());
  }

  RunConfig config_;
  Graph dataset_;
  Model model_;
  std::unique_ptr<Parameters> weights_;
  HeldSchema schema_;
  std::vector<std::string> relations_;
  LinkShape shape_;
  std::unique_ptr<BlockFile> vectors_;
  Array<float> kept_;  // A copy of the vectors, or empty.
  std::unique_ptr<Sides> sides_;
  std::unique_ptr<KnownLinks> known_;
  SessionPool<Session> sessions_;
};

}  // namespace

std::unique_ptr<LinkAnswerer> OpenVectorAnswerer(OwnResources& own, RunConfig config,
                                                 const PredictorOptions& options) {
  return std::make_unique<VectorAnswerer>(own, std::move(config), options);
}

}  // namespace sluice
