#include "engine/sample/norms.h"

#include <cmath>

#include "storage/base/fail.h"
#include "storage/dataset/list_scan.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kBufferBytes = KiB(512);

}  // namespace

uint64_t NormsBytes(const DatasetInfo& info, const Aggregation& aggregation) {
  return aggregation.has_norms() ? info.nodes * sizeof(float) : 0;
}

Graph WithNorms(const Resources& resources, const Graph& graph, const Aggregation& aggregation) {
  if (!aggregation.has_norms()) return graph;
  const DatasetInfo& info = graph.info();
  const auto weights = aggregation.weights && info.edges > 0
                           ? StreamOf(resources.memory, graph.weights().file(), kBufferBytes)
                           : nullptr;
  BlockFileWriter writer(resources, kBufferBytes);
  ForEachList(resources, graph.edges(), kBufferBytes, "counting degrees", [&](NodeId, Range list) {
    double degree = weights ? 0 : static_cast<double>(list.size());
    for (uint64_t edge = 0; weights && edge < list.size(); ++edge) {
      float weight = 0;
      weights->ReadValue(weight);
      degree += weight;
    }
    if (!(degree > -1)) {
      Fail(ErrorKind::kInput,
           "{}: the weights into one node add up to {:.4g}, and the model needs "
           "degrees above -1; pass --ignore-edge-weights, or import weights that are "
           "not negative",
           graph.folder().string(), degree);
    }
    degree += aggregation.self_loops ? 1 : 0;
    writer.AppendValue(degree > 0 ? static_cast<float>(1 / std::sqrt(degree)) : 0.0F);
  });
  return graph.WithNodeColumn(kNormsColumn,
                              {ElementType::kF32, info.nodes, 1, writer.FinishAndOpen()});
}

}  // namespace sluice
