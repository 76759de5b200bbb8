#include "storage/verify/verify.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "storage/dataset/manifest.h"
#include "storage/verify/column_checker.h"
#include "storage/verify/typed_checks.h"

namespace sluice {
namespace {

constexpr uint64_t kMostStreams = 3;

// The checks of a graph of one type.
class Verifier {
 public:
  Verifier(const Graph& dataset, ColumnChecker& checker)
      : dataset_(dataset), info_(dataset.info()), checker_(checker) {}

  void Run() {
    CheckLists();
    if (info_.label_kind == LabelKind::kClass) CheckLabels();
    for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
      if (SplitSize(info_, split) > 0) CheckSplit(split);
    }
    checker_.CheckIds(dataset_.ids());
    if (info_.parts > 0) CheckParts();
    if (info_.valid_triples > 0) CheckTriples(column::kValidTriples, info_.valid_triples);
    if (info_.test_triples > 0) CheckTriples(column::kTestTriples, info_.test_triples);
  }

 private:
  void CheckLists() {
    const auto offsets = Open(column::kOffsets);
    const auto neighbours = Open(column::kNeighbours);
    const bool typed = dataset_.manifest().columns.contains(column::kRelations);
    const auto relations = typed ? Open(column::kRelations) : nullptr;
    std::vector<uint64_t> histogram(64);
    uint64_t max_degree = 0;
    uint64_t begin = Next(*offsets, sizeof(uint64_t));
    Expect(begin == 0, column::kOffsets, "it does not start at 0", 0);
    for (NodeId node = 0; node < info_.nodes; ++node) {
      const uint64_t end = Next(*offsets, sizeof(uint64_t));
      Expect(end >= begin && end <= info_.edges, column::kOffsets, "it is out of order", node + 1);
      ++histogram[std::bit_width(end - begin)];
      max_degree = std::max(max_degree, end - begin);
      std::pair<uint64_t, uint64_t> last;
      for (uint64_t edge = begin; edge < end; ++edge) {
        const std::pair next(Next(*neighbours, dataset_.id_bytes()),
                             typed ? Next(*relations, sizeof(uint32_t)) : 0);
        Expect(next.first < info_.nodes, column::kNeighbours, "it leads outside the graph", edge);
        Expect(!typed || next.second < info_.relations, column::kRelations,
               "a relation is out of range", edge);
        Expect(edge == begin || last < next, column::kNeighbours, "a list does not ascend", edge);
        last = next;
      }
      begin = end;
    }
    Expect(begin == info_.edges, column::kOffsets, "it does not end at the edge count",
           info_.nodes);
    std::vector<uint64_t> stated = dataset_.manifest().degree_histogram;
    stated.resize(histogram.size());
    Expect(stated == histogram && max_degree == info_.max_degree, column::kOffsets,
           "its degrees are not those of the manifest", info_.nodes);
  }

  void CheckLabels() {
    const auto labels = Open(column::kLabels);
    for (NodeId node = 0; node < info_.nodes; ++node) {
      const uint64_t label = Next(*labels, sizeof(int32_t));
      Expect(label < info_.classes || static_cast<int32_t>(label) == kUnlabelled, column::kLabels,
             "a label is out of range", node);
    }
  }

  void CheckSplit(Split split) {
    const auto nodes = Open(Name(split));
    for (uint64_t i = 0, least = 0; i < SplitSize(info_, split); ++i) {
      const NodeId node = Next(*nodes, dataset_.id_bytes());
      Expect(node < info_.nodes, Name(split), "it leads outside the graph", i);
      Expect(node >= least, Name(split), "it does not ascend", i);
      least = node + 1;
    }
  }

  void CheckParts() {
    const auto starts = Open(column::kPartOffsets);
    const auto halo_starts = Open(column::kHaloOffsets);
    const auto halo = Open(column::kHalo);
    const auto next_range = [&](ByteStream& stream, std::string_view name, uint32_t part,
                                const Range& last, uint64_t total) {
      if (part == 0) Expect(Next(stream, sizeof(uint64_t)) == 0, name, "it does not start at 0", 0);
      const uint64_t end = Next(stream, sizeof(uint64_t));
      Expect(end >= last.end && (part + 1 < info_.parts ? end <= total : end == total), name,
             "it is out of order", part + 1);
      return Range{last.end, end};
    };
    Range own;
    Range listed;
    for (uint32_t part = 0; part < info_.parts; ++part) {
      own = next_range(*starts, column::kPartOffsets, part, own, info_.nodes);
      listed = next_range(*halo_starts, column::kHaloOffsets, part, listed, info_.halo_nodes);
      for (uint64_t i = listed.begin, least = 0; i < listed.end; ++i) {
        const NodeId node = Next(*halo, dataset_.id_bytes());
        Expect(node < info_.nodes && node - own.begin >= own.size(), column::kHalo,
               "it lists a node of no other part", i);
        Expect(node >= least, column::kHalo, "a list does not ascend", i);
        least = node + 1;
      }
    }
  }

  void CheckTriples(std::string_view name, uint64_t count) {
    const auto triples = Open(name);
    for (uint64_t i = 0; i < count; ++i) {
      for (const uint64_t limit : {info_.nodes, uint64_t{info_.relations}, info_.nodes}) {
        Expect(Next(*triples, dataset_.id_bytes()) < limit, name, "it leads outside the graph", i);
      }
    }
  }

  std::unique_ptr<ByteStream> Open(std::string_view name) {
    return checker_.Open(dataset_.column(name));
  }

  uint64_t Next(ByteStream& stream, uint32_t width) { return checker_.Next(stream, width); }

  void Expect(bool holds, std::string_view name, std::string_view fault, uint64_t entry) const {
    if (!holds) FailUnsound(dataset_.column(name), fault, entry);
  }

  const Graph& dataset_;
  const DatasetInfo& info_;
  ColumnChecker& checker_;
};

}  // namespace

VerifyReport VerifyDataset(const Resources& resources, const Path& dataset) {
  const Graph graph(resources, dataset, ReadDatasetInfo(resources.fs, dataset).portion);
  resources.memory.Require(std::max(kMostStreams * ByteStream::Footprint(kLeastStreamBuffer),
                                    graph.typed() ? LeastTypedCheckMemory(graph) : 0),
                           "verifying");
  ColumnChecker checker(resources, graph);
  if (graph.typed()) {
    CheckTypedGraph(resources, graph, checker);
  } else if (graph.info().portion != Portion::kRows) {
    Verifier(graph, checker).Run();
  }
  checker.CheckTheRest();
  return {.files = graph.manifest().columns.size(), .bytes = graph.info().bytes};
}

}  // namespace sluice
