#include "storage/verify/verify.h"

#include <algorithm>
#include <bit>
#include <set>
#include <tuple>

#include "storage/base/fail.h"
#include "storage/base/keyed_random.h"
#include "storage/dataset/graph.h"
#include "storage/dataset/manifest.h"
#include "storage/format/block_stream.h"
#include "storage/ids/id_order.h"

namespace sluice {
namespace {

constexpr uint64_t kMostStreams = 3;
constexpr uint64_t kValuesBetweenReports = 1 << 20;

class Verifier {
 public:
  Verifier(const Resources& resources, const Path& folder)
      : resources_(resources),
        dataset_(resources, folder, ReadDatasetInfo(resources.fs, folder).portion),
        info_(dataset_.info()),
        buffer_bytes_(StreamBufferBytes(resources.memory)) {}

  VerifyReport Run() {
    if (info_.portion != Portion::kRows) CheckGraph();
    for (const auto& [name, record] : dataset_.manifest().columns) {
      if (opened_.contains(name)) continue;
      const auto stream = Open(name);
      while (const uint64_t bytes = stream->Skip(buffer_bytes_)) Advance(bytes);
    }
    return {.files = dataset_.manifest().columns.size(), .bytes = info_.bytes};
  }

 private:
  void CheckGraph() {
    CheckLists();
    if (info_.label_kind == LabelKind::kClass) CheckLabels();
    for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
      if (SplitSize(info_, split) > 0) CheckSplit(split);
    }
    if (info_.id_kind != IdKind::kRow) CheckIds();
    if (info_.parts > 0) CheckParts();
    if (info_.parts > 0) CheckOrdinals();
    if (info_.valid_triples > 0) CheckTriples(column::kValidTriples, info_.valid_triples);
    if (info_.test_triples > 0) CheckTriples(column::kTestTriples, info_.test_triples);
  }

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

  void CheckIds() {
    const auto offsets = Open(column::kIdOffsets);
    const auto text = Open(column::kIds);
    Expect(Next(*offsets, sizeof(uint64_t)) == 0, column::kIdOffsets, "it does not start at 0", 0);
    std::string id;
    std::string last;
    for (NodeId node = 0; node < info_.nodes; ++node, id.swap(last)) {
      const uint64_t size = Next(*offsets, sizeof(uint64_t)) - text->position();
      id.resize(std::min<uint64_t>(size, dataset_.ids().longest));
      done_ += size;
      Expect(text->Read(std::as_writable_bytes(std::span(id))) == size, column::kIdOffsets,
             "it is out of order", node + 1);
      Expect(IdLess(last, id), column::kIds, "it does not ascend", node);
    }
    Expect(text->Peek().empty(), column::kIdOffsets, "it ends before the ids do", info_.nodes);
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

  // The columns of ordinals and of nodes are inverses just if they hold the same pairs, which a sum
  // of hashes tells in one pass.
  void CheckOrdinals() {
    const auto ordinals = Open(column::kOrdinals);
    const auto nodes = Open(column::kNodesInIdOrder);
    uint64_t difference = 0;
    for (uint64_t i = 0; i < info_.nodes; ++i) {
      difference += Mix64(Mix64(i) + Next(*ordinals, dataset_.id_bytes()));
      difference -= Mix64(Mix64(Next(*nodes, dataset_.id_bytes())) + i);
    }
    Expect(difference == 0, column::kOrdinals, "it is not the inverse of ranked-nodes",
           info_.nodes);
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
    opened_.emplace(name);
    return StreamOf(resources_.memory, dataset_.column(name).file(), buffer_bytes_);
  }

  // The manifest has made sure that the file is long enough.
  uint64_t Next(ByteStream& stream, uint32_t width) {
    if (++values_ % kValuesBetweenReports == 0) Advance(0);
    done_ += width;
    uint32_t narrow = 0;
    uint64_t wide = 0;
    width == sizeof(uint32_t) ? stream.ReadValue(narrow) : stream.ReadValue(wide);
    return narrow | wide;
  }

  void Advance(uint64_t bytes) {
    resources_.monitor.CheckStop();
    resources_.monitor.Report({"verifying", "bytes", done_ += bytes, info_.bytes});
  }

  void Expect(bool holds, std::string_view name, std::string_view fault, uint64_t entry) const {
    if (holds) [[likely]] {
      return;
    }
    Fail(ErrorKind::kDamaged, "{}: is damaged: {} (entry {}); import it again",
         dataset_.column(name).file().data().path().string(), fault, entry);
  }

  const Resources& resources_;
  Graph dataset_;
  const DatasetInfo& info_;
  uint64_t buffer_bytes_;
  std::set<std::string, std::less<>> opened_;
  uint64_t values_ = 0;
  uint64_t done_ = 0;
};

}  // namespace

VerifyReport VerifyDataset(const Resources& resources, const Path& dataset) {
  resources.memory.Require(kMostStreams * ByteStream::Footprint(kLeastStreamBuffer), "verifying");
  return Verifier(resources, dataset).Run();
}

}  // namespace sluice
