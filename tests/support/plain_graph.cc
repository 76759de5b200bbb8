#include "tests/support/plain_graph.h"

#include <hwy/base.h>

#include <algorithm>
#include <bit>
#include <set>

#include "storage/base/keyed_random.h"
#include "storage/dataset/manifest.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

template <typename To, typename From>
std::vector<To> Converted(const std::vector<From>& values) {
  std::vector<To> converted(values.size());
  std::ranges::transform(values, converted.begin(),
                         [](From value) { return hwy::ConvertScalarTo<To>(value); });
  return converted;
}

}  // namespace

PlainGraph RandomGraph(const GraphOptions& options) {
  RandomStream random{RandomKey(options.seed)};
  PlainGraph graph{.dim = options.dim, .classes = options.classes};
  for (NodeId node = 0; node < options.nodes; ++node) {
    const uint64_t label = node % options.classes;
    const size_t degree = node == 1 ? options.nodes : random.Below(2 * options.degree);
    std::set<NodeId> list;
    for (size_t i = 0; node > 0 && i < degree; ++i) {
      NodeId other = random.Below(options.nodes);
      if (node != 1 && random.Unit() < 0.7) other += label - (other % options.classes);
      if (other != node && other < options.nodes) list.insert(other);
    }
    graph.neighbours.emplace_back(list.begin(), list.end());
    for (uint32_t column = 0; column < options.dim; ++column) {
      const double hint = column % options.classes == label ? 0.4 : 0;
      graph.features.push_back(static_cast<float>(hint + (2 * random.Unit()) - 1));
    }
    graph.labels.push_back(random.Below(10) == 0 ? kUnlabelled : static_cast<int32_t>(label));
  }
  for (size_t node = 0; options.weighted && node < options.nodes; ++node) {
    std::ranges::generate(graph.weights.emplace_back(graph.neighbours[node].size()),
                          [&] { return static_cast<float>(3 * random.Unit()); });
  }
  // The isolated node and the hub train.
  const RandomPermutation order(options.nodes - 2, RandomKey(options.seed));
  size_t next = 0;
  graph.train = {0, 1};
  for (std::vector<NodeId>* split : {&graph.train, &graph.valid, &graph.test}) {
    while (split->size() < options.split) split->push_back(2 + order(next++));
    std::ranges::sort(*split);
  }
  return graph;
}

void RoundFeatures(PlainGraph& graph, FeatureType type) {
  if (type == FeatureType::kF16) {
    graph.features = Converted<float>(Converted<hwy::float16_t>(graph.features));
  } else if (type == FeatureType::kBf16) {
    graph.features = Converted<float>(Converted<hwy::bfloat16_t>(graph.features));
  }
}

void Store(const PlainGraph& graph, const Path& folder, const StoreOptions& options) {
  const Sandbox sandbox;
  sandbox.resources.fs.CreateFolders(folder);
  Manifest manifest{.info = {.nodes = graph.nodes(),
                             .undirected = options.undirected,
                             .feature_dim = graph.dim,
                             .feature_type = options.type,
                             .label_kind = LabelKind::kClass,
                             .classes = graph.classes,
                             .train = graph.train.size(),
                             .valid = graph.valid.size(),
                             .test = graph.test.size()},
                    .id_bytes = options.id_bytes,
                    .degree_histogram = std::vector<uint64_t>(41)};
  const auto write = [&](std::string_view name, const auto& values) {
    BlockFileWriter writer(sandbox.resources, folder / name, MiB(1));
    writer.AppendValues(std::span(values));
    manifest.columns.emplace(name, writer.Finish());
  };
  const auto write_ids = [&](std::string_view name, const std::vector<NodeId>& ids) {
    options.id_bytes == 4 ? write(name, Converted<uint32_t>(ids)) : write(name, ids);
  };

  std::vector<uint64_t> offsets = {0};
  std::vector<NodeId> sources;
  for (const std::vector<NodeId>& list : graph.neighbours) {
    sources.insert(sources.end(), list.begin(), list.end());
    offsets.push_back(sources.size());
    ++manifest.degree_histogram[std::bit_width(list.size())];
    manifest.info.max_degree = std::max<uint64_t>(manifest.info.max_degree, list.size());
  }
  manifest.info.edges = sources.size();
  write(column::kOffsets, offsets);
  write_ids(column::kNeighbours, sources);
  std::vector<float> weights;
  for (const std::vector<float>& list : graph.weights)
    weights.insert(weights.end(), list.begin(), list.end());
  manifest.info.weighted = !weights.empty();
  if (!weights.empty()) write(column::kWeights, weights);
  write(column::kLabels, graph.labels);
  if (options.type == FeatureType::kF32) {
    write(column::kFeatures, graph.features);
  } else if (options.type == FeatureType::kF16) {
    write(column::kFeatures, Converted<hwy::float16_t>(graph.features));
  } else {
    write(column::kFeatures, Converted<hwy::bfloat16_t>(graph.features));
  }
  if (!graph.train.empty()) write_ids("train", graph.train);
  if (!graph.valid.empty()) write_ids("valid", graph.valid);
  if (!graph.test.empty()) write_ids("test", graph.test);
  WriteManifest(sandbox.resources.fs, folder, manifest);
}

}  // namespace sluice::test
