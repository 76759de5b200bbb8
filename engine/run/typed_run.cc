#include "engine/run/typed_run.h"

#include <algorithm>

#include "engine/run/learned_ids.h"
#include "storage/dataset/schema.h"
#include "storage/ids/id_lookup.h"

namespace sluice {
namespace {

constexpr SealedFormat kEncodersFormat{.name = "sluice-encoders", .version = 1};

TypedSampling SamplingFor(const RunConfig& config, const Graph& graph, const Encoders& encoders,
                          const std::vector<int>& fanout) {
  ModelOptions options = config.options.model;
  if (!fanout.empty()) options.fanout = fanout;
  return TypedSampling::Of(graph, encoders.SeedsIn(graph),
                           encoders.SamplingOptions(graph, std::move(options)));
}

}  // namespace

RunEncoders RunEncoders::Read(FileSystem& fs, const Path& folder) {
  const Path path = folder / kEncodersName;
  return FromJson(Unseal(ReadFile(fs, path, kMaxSchemaBytes), path, kEncodersFormat), path);
}

void RunEncoders::Save(FileSystem& fs, const Path& folder) const {
  PublishFile(fs, folder / kEncodersName, BytesOf(Seal(kEncodersFormat, ToJson())));
}

RunEncoders RunEncoders::FromJson(const Json& json, const Path& path) {
  return ParseMembers(path, [&] {
    return RunEncoders{Encoders::FromJson(json.at("encoders"), path),
                       json.at("learned_ids").get<std::map<std::string, std::string>>(),
                       json.at("trained_until").get<Time>(), json.at("own_times").get<bool>()};
  });
}

Json RunEncoders::ToJson() const {
  return {{"encoders", encoders.ToJson()},
          {"learned_ids", learned_ids},
          {"trained_until", trained_until},
          {"own_times", own_times}};
}

uint64_t RunEncoders::StartFootprint(const Graph& graph, IoBackend io) {
  uint64_t bytes = Encoders::FitFootprint();
  for (const NodeSet& set : graph.node_sets()) {
    bytes = std::max(bytes, ChargeFor<NodeId>(kIdsInOneDigestStep) +
                                IdLookup::Footprint(set, io, kIdsInOneDigestStep));
  }
  return bytes;
}

void RunEncoders::AdoptLearnedNodes(const Resources& resources, const Graph& graph) {
  const Binding binding = Bind(encoders, graph);
  for (size_t i = 0; i < encoders.nodes.size(); ++i) {
    NodeEncoder& type = encoders.nodes[i];
    if (type.learned_nodes == 0) continue;
    const NodeSetId set = binding.nodes[i].set;
    type.learned_nodes = graph.nodes(set).count;
    learned_ids[type.name] = DigestOfIds(resources, graph.nodes(set), type.learned_nodes);
  }
}

void RunEncoders::CheckLearnedNodes(const Resources& resources, const Graph& graph,
                                    const Path& run) const {
  for (NodeSetId set = 0; set < graph.node_sets().size(); ++set) {
    const NodeSet& nodes = graph.nodes(set);
    const auto digest = learned_ids.find(nodes.name);
    const auto type = std::ranges::find(encoders.nodes, nodes.name, &NodeEncoder::name);
    if (digest == learned_ids.end() || type == encoders.nodes.end()) continue;
    if (nodes.count >= type->learned_nodes &&
        DigestOfIds(resources, nodes, type->learned_nodes) == digest->second) {
      continue;
    }
    Fail(ErrorKind::kInput,
         "{}: has other \"{}\" than those that {} has learned inputs for; add new rows to the "
         "run's own data set with `sluice append`, or train anew",
         graph.folder().string(), nodes.name, run.string());
  }
}

TensorList TypedTensors(const RunConfig& config, const Encoders& encoders) {
  const TrainOptions& options = config.options;
  return TypedModel::TensorsOf(options.model, encoders, config.classes, options.learned.dim);
}

TypedRun TypedRun::Open(const Resources& resources, const RunConfig& config, const Graph& graph,
                        const std::vector<int>& fanout) {
  const Path& folder = config.options.out;
  if (!graph.typed()) {
    Fail(ErrorKind::kInput,
         "{}: was imported without --schema, and {} was trained on a typed data set",
         graph.folder().string(), folder.string());
  }
  TypedRun run(config, graph, RunEncoders::Read(resources.fs, folder), fanout);
  if (graph.info().digest != config.dataset_digest)
    run.encoders_.CheckLearnedNodes(resources, graph, folder);
  return run;
}

TypedRun::TypedRun(const RunConfig& config, const Graph& graph, RunEncoders encoders,
                   const std::vector<int>& fanout)
    : encoders_(std::move(encoders)),
      sampling_(SamplingFor(config, graph, encoders_.encoders, fanout)),
      model_(config.options.model, encoders_.encoders, graph, config.classes,
             config.options.learned.dim) {}

}  // namespace sluice
