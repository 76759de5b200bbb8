// Nodes have a hidden order in which every community is a range. Each edge picks a source, one of
// the communities round it, and a member of that; the first members are picked most, which makes
// hubs. A keyed shuffle turns hidden positions into ids, and its inverse gives an id's community.
#include "storage/import/generate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "storage/base/fail.h"
#include "storage/base/keyed_random.h"
#include "storage/base/limits.h"
#include "storage/format/block_stream.h"
#include "storage/format/float_codec.h"
#include "storage/format/publish.h"
#include "storage/import/import_options.h"
#include "storage/import/space.h"
#include "storage/import/topology.h"

namespace sluice {
namespace {

// ogbn-papers100M, which is scale 1.
constexpr double kFullNodes = 111e6;
constexpr double kFullEdges = 1.6e9;
constexpr double kTrainShare = 0.011;
constexpr double kHeldOutShare = 0.001;
constexpr uint64_t kLeastNodes = 100;

constexpr uint32_t kClasses = 64;
constexpr uint64_t kTopicNodes = 5000;  // The nodes that share a label.
// The norm of a class's mean features, against noise of 1 a column.
constexpr double kCentreNorm = 2.2;

struct Community {
  uint64_t nodes;
  double odds_so_far;
};
constexpr std::array<Community, 4> kCommunities = {
    {{200, 0.35}, {kTopicNodes, 0.55}, {200'000, 0.85}, {kMaxNodes, 1}}};

enum Stream : uint8_t { kShuffle, kTopics, kEdgeStream, kCentres, kNoise, kSplits };

// A prime stride, so that the popular members of a range are spread over it.
uint64_t Spread(double fraction, uint64_t size) {
  const auto index = static_cast<uint64_t>(fraction * static_cast<double>(size));
  constexpr uint64_t kStride = 2'147'483'647;
  if (size <= UINT32_MAX) return index * kStride % size;
  return static_cast<uint64_t>(__uint128_t{index} * kStride % size);
}

// Equally likely values of the standard normal distribution: one draw of 64 bits picks five.
class NormalTable {
 public:
  static constexpr int kBits = 12;

  NormalTable() {
    double x = 0;
    for (size_t i = values_.size() / 2; i < values_.size(); ++i) {
      const double target = (static_cast<double>(i) + 0.5) / static_cast<double>(values_.size());
      for (int step = 0; step < 8; ++step) {  // Newton's method, from the last quantile.
        const double density =
            std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
        x -= ((std::erfc(-x / std::numbers::sqrt2) / 2) - target) / density;
      }
      values_[i] = static_cast<float>(x);
      values_[values_.size() - 1 - i] = -values_[i];
    }
  }

  void Fill(RandomKey key, std::span<float> out) const {
    RandomStream random(key);
    for (size_t i = 0; i < out.size();) {
      uint64_t bits = random.Next();
      for (int n = 0; n < 64 / kBits && i < out.size(); ++n, bits >>= kBits) {
        out[i++] = values_[bits % values_.size()];
      }
    }
  }

 private:
  std::array<float, size_t{1} << kBits> values_{};
};

class Generator {
 public:
  Generator(const Resources& resources, Path folder, uint64_t seed, Manifest& manifest)
      : resources_(resources),
        folder_(std::move(folder)),
        manifest_(manifest),
        nodes_(manifest.info.nodes),
        key_(seed),
        shuffle_(nodes_, key_.With(kShuffle)),
        buffer_bytes_(StreamBufferBytes(resources.memory)) {}

  void ProduceEdges(uint64_t count, const TopologyJob::Sink& sink) const {
    const auto batch = resources_.memory.AllocateArray<Edge>(buffer_bytes_ / sizeof(Edge), "edges");
    InBatches(
        count, batch.size(), [&](uint64_t index, size_t slot) { batch[slot] = EdgeAt(index); },
        [&](Range done) { sink(batch.span().first(done.size())); });
  }

  void WriteLabels() {
    WriteRows(column::kLabels, sizeof(int32_t), [&](NodeId node, std::byte* out) {
      const int32_t label = LabelOf(node);
      std::memcpy(out, &label, sizeof label);
    });
  }

  void WriteFeatures() {
    const size_t dim = manifest_.info.feature_dim;
    const FeatureType type = manifest_.info.feature_type;
    const NormalTable normal;
    const auto centres = resources_.memory.AllocateArray<float>(kClasses * dim, "class centres");
    normal.Fill(key_.With(kCentres), centres.span());
    for (float& value : centres) value *= static_cast<float>(kCentreNorm / std::sqrt(dim));
    WriteRows(column::kFeatures, dim * ElementBytes(type), [&](NodeId node, std::byte* out) {
      const float* centre = &centres[LabelOf(node) * dim];
      std::array<float, 256> part;
      for (size_t done = 0; done < dim; done += part.size()) {
        const auto values = std::span(part).first(std::min(part.size(), dim - done));
        normal.Fill(key_.With(kNoise).With(node).With(done), values);
        for (size_t i = 0; i < values.size(); ++i) values[i] += centre[done + i];
        EncodeFloats(values, type, out + (done * ElementBytes(type)));
      }
    });
  }

  // Each split is a range of a second shuffle.
  void WriteSplits() {
    const DatasetInfo& info = manifest_.info;
    const RandomPermutation draw(nodes_, key_.With(kSplits));
    const std::array ends = {info.train, info.train + info.valid,
                             info.train + info.valid + info.test};
    const auto writer = [&](Split split) {
      return BlockFileWriter(resources_, folder_ / Name(split), kLeastStreamBuffer);
    };
    std::array writers = {writer(Split::kTrain), writer(Split::kValid), writer(Split::kTest)};
    const auto splits = resources_.memory.AllocateArray<uint8_t>(buffer_bytes_, "splits");
    InBatches(
        nodes_, splits.size(),
        [&](NodeId node, size_t slot) {
          splits[slot] = std::ranges::upper_bound(ends, draw(node)) - ends.begin();
        },
        [&](Range done) {
          for (NodeId node = done.begin; node < done.end; ++node) {
            const size_t split = splits[node - done.begin];
            if (split < writers.size()) AppendIds(writers[split], manifest_.id_bytes, {&node, 1});
          }
        });
    for (size_t i = 0; i < writers.size(); ++i) {
      manifest_.columns[std::string(Name(static_cast<Split>(i)))] = writers[i].Finish();
    }
  }

 private:
  Edge EdgeAt(uint64_t index) const {
    RandomStream random(key_.With(kEdgeStream).With(index));
    const uint64_t src = Spread(std::pow(random.Unit(), 1.3), nodes_);
    const auto* community =
        std::ranges::upper_bound(kCommunities, random.Unit(), {}, &Community::odds_so_far);
    const uint64_t start = RoundDown(src, community->nodes);
    const double u = random.Unit();
    const uint64_t member =
        Spread(u * u * std::sqrt(u), std::min(community->nodes, nodes_ - start));
    return {.src = shuffle_(src), .dst = shuffle_(start + member)};
  }

  int32_t LabelOf(NodeId node) const {
    RandomStream random(key_.With(kTopics).With(shuffle_.Inverse(node) / kTopicNodes));
    return static_cast<int32_t>(random.Below(kClasses));
  }

  // Calls make(index, slot in its batch) on all threads, and then take(batch) on this one.
  template <typename Make, typename Take>
  void InBatches(uint64_t count, uint64_t batch, const Make& make, const Take& take) const {
    for (uint64_t first = 0; first < count; first += batch) {
      resources_.monitor.CheckStop();
      const uint64_t size = std::min(batch, count - first);
      const size_t tasks = 4 * resources_.pool.threads();
      resources_.pool.ParallelFor(tasks, [&](size_t task, int) {
        const Range part = ShareOf(size, tasks, task);
        for (uint64_t slot = part.begin; slot < part.end; ++slot) make(first + slot, slot);
      });
      take(Range{first, first + size});
    }
  }

  template <typename Make>
  void WriteRows(std::string_view name, size_t row_bytes, const Make& make) {
    BlockFileWriter writer(resources_, ColumnPath(folder_, name), buffer_bytes_);
    const size_t batch = CeilDiv(buffer_bytes_, row_bytes);
    const Buffer rows = resources_.memory.Allocate(batch * row_bytes, "rows");
    const std::string stage = fmt::format("writing {}", name);
    InBatches(
        nodes_, batch,
        [&](NodeId node, size_t slot) { make(node, rows.data() + (slot * row_bytes)); },
        [&](Range done) {
          writer.Append(rows.span().first(done.size() * row_bytes));
          resources_.monitor.Report({stage, "nodes", done.end, nodes_});
        });
    manifest_.columns[std::string(name)] = writer.Finish();
  }

  const Resources& resources_;
  Path folder_;
  Manifest& manifest_;
  uint64_t nodes_;
  RandomKey key_;
  RandomPermutation shuffle_;
  uint64_t buffer_bytes_;
};

// The graph's manifest, whose edge count is before duplicates are dropped.
Manifest PlanManifest(const GenerateOptions& options) {
  const double nodes = kFullNodes * options.scale;
  if (!(nodes >= kLeastNodes && nodes <= static_cast<double>(kMaxNodes))) {
    Fail(ErrorKind::kUsage,
         "--scale {} is out of range: the graph must have from {} to 2^40 nodes, "
         "and scale 1 has 111 million",
         options.scale, kLeastNodes);
  }
  CheckRows(options);
  const auto share = [&](double part) { return std::max<uint64_t>(std::floor(nodes) * part, 1); };
  return {.info = {.nodes = static_cast<uint64_t>(nodes),
                   .edges = 2 * static_cast<uint64_t>(kFullEdges * options.scale),
                   .undirected = true,
                   .feature_dim = options.feature_dim,
                   .feature_type = options.feature_type,
                   .label_kind = LabelKind::kClass,
                   .classes = kClasses,
                   .train = share(kTrainShare),
                   .valid = share(kHeldOutShare),
                   .test = share(kHeldOutShare)},
          .id_bytes = IdBytesFor(static_cast<uint64_t>(nodes))};
}

}  // namespace

ImportReport Generate(const Resources& resources, const Path& dataset,
                      const GenerateOptions& options) {
  Manifest manifest = PlanManifest(options);
  TopologyJob job{.rows = manifest.info.edges / 2, .add_reverse = true};
  const uint64_t least = LeastImportMemory(options.feature_dim);
  resources.memory.Require(least, "generating a graph");
  ImportReport report{
      .info = manifest.info,
      .scratch_bytes = SortBytes(job, manifest.id_bytes, resources.memory.available()),
      .minimum_memory = resources.memory.BudgetFor(least)};
  report.info.bytes = DatasetBytes(manifest);
  CheckFolderIsFree(resources.fs, dataset, FolderKind::kDataset, options.force);
  if (options.dry_run) return report;
  RequireDiskSpace(resources.fs, dataset, report.info.bytes);
  resources.scratch.Require(report.scratch_bytes);

  StagedFolder folder(resources.fs, dataset, FolderKind::kDataset, options.force);
  Generator generator(resources, folder.staged(), options.seed, manifest);
  job.produce = [&](const TopologyJob::Sink& sink) { generator.ProduceEdges(job.rows, sink); };
  const DroppedEdges dropped = BuildTopology(resources, folder.staged(), job, manifest);
  if (options.feature_dim > 0) generator.WriteFeatures();
  generator.WriteLabels();
  generator.WriteSplits();
  WriteManifest(resources.fs, folder.staged(), manifest);
  report.info = ReadManifest(resources.fs, folder.staged()).info;
  folder.Commit();

  report.duplicate_edges = dropped.duplicates;
  report.self_loops = dropped.self_loops;
  report.scratch_bytes = resources.scratch.peak_bytes();
  return report;
}

}  // namespace sluice
