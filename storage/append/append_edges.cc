// Import's writer sorts the new edges into lists, and each list is then merged with the parent's.
#include <algorithm>
#include <bit>
#include <optional>

#include "storage/append/append_job.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/import/topology.h"
#include "storage/import/vocabulary.h"
#include "storage/import/writing.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kListsBetweenReports = 1 << 14;

std::string_view ValuesName(const DatasetInfo& info) {
  return info.weighted ? column::kWeights : column::kRelations;
}

// Throws unless the new edges have what the parent's have.
void CheckEdgesAreAlike(const AppendJob& job) {
  const DatasetInfo& old = job.parent.info();
  const std::string file = job.plan.edges.at(0).name();
  const auto check = [&](bool has, bool had, std::string_view what, std::string_view flag) {
    if (has == had) return;
    Fail(ErrorKind::kInput, "{}: has {}{}, unlike the edges of {}; {} {}{}", file, has ? "" : "no ",
         what, job.parent_name(), has ? "pass" : "name their column with", flag,
         has ? " none" : "");
  };
  check(job.info().weighted, old.weighted, "weights", "--weight-column");
  check(job.info().relations > 0, old.relations > 0, "relations", "--relation-column");
  const std::vector<std::string>& ends = job.state.schema.ends;
  if (!ends.empty() && ends[0] != ends[1] && job.schema.ends == std::vector{ends[1], ends[0]}) {
    Fail(ErrorKind::kInput,
         "{}: its edges lead from {} to {}, and those of {} the other way; choose the ends with "
         "--src-column and --dst-column",
         file, Quote(ends[0]), Quote(ends[1]), job.parent_name());
  }
}

void NumberRelations(const AppendJob& job) {
  std::vector<std::string>& names = job.schema.relations;
  names = NamesOrNumbers(std::move(names), job.parent.info().relations);
  const std::vector<uint32_t> places =
      PlaceNames(job, names, NamesOrNumbers(job.state.schema.relations, job.info().relations),
                 "relations", /*spelled=*/false);
  for (uint32_t& relation : job.state.relation_of_code) relation = places.at(relation);
  job.info().relations = names.size();
  if (AreOwnNumbers(names)) names.clear();
}

// Reads an adjacency list by list.
class ListStream {
 public:
  ListStream(BufferManager& memory, Column offsets, Column neighbours, Column values,
             uint64_t buffer_bytes)
      : offsets_(std::move(offsets)),
        neighbours_(std::move(neighbours)),
        values_(std::move(values)),
        offset_stream_(StreamOfColumn(memory, offsets_, buffer_bytes)),
        neighbour_stream_(StreamOfColumn(memory, neighbours_, buffer_bytes)),
        value_stream_(StreamOfColumn(memory, values_, buffer_bytes)) {
    offset_stream_->Skip(sizeof(uint64_t));
  }

  // Starts the next node's list, and returns its length. Those past the last node are empty.
  uint64_t StartList() {
    const uint64_t begin = end_;
    offset_stream_->ReadValue(end_);
    if (end_ < begin || end_ > neighbours_.rows) FailOutOfRange(offsets_.file());
    return left_ = end_ - begin;
  }

  // The list's next edge, whose source is kNoNode at the end.
  Edge Next() {
    if (left_ == 0) return {.src = kNoNode};
    --left_;
    Edge edge{.src = ReadId(*neighbour_stream_, neighbours_)};
    if (value_stream_) value_stream_->ReadValue(edge.value);
    return edge;
  }

  // Copies the whole list as it is stored.
  void Copy(BlockFileWriter& neighbours, std::optional<BlockFileWriter>& values) {
    CopyBytes(*neighbour_stream_, left_ * neighbours_.row_bytes(), neighbours);
    if (values) CopyBytes(*value_stream_, left_ * values_.row_bytes(), *values);
  }

 private:
  Column offsets_;
  Column neighbours_;
  Column values_;
  std::unique_ptr<ByteStream> offset_stream_;
  std::unique_ptr<ByteStream> neighbour_stream_;
  std::unique_ptr<ByteStream> value_stream_;
  uint64_t end_ = 0;   // The position at which the list ends.
  uint64_t left_ = 0;  // The list's edges that have not been read.
};

class AdjacencyMerger {
 public:
  AdjacencyMerger(const AppendJob& job, const SpoolReader& spool)
      : job_(job),
        spool_(spool),
        info_(job.info()),
        values_name_(ValuesName(info_)),
        buffer_bytes_(StreamBufferBytes(job.resources.memory)),
        stored_(job.resources.memory, job.parent.adjacency().offsets,
                job.parent.adjacency().neighbours, job.parent.adjacency()[values_name_],
                buffer_bytes_),
        added_(job.resources.memory, job.Take(column::kOffsets), job.Take(column::kNeighbours),
               job.Take(values_name_), buffer_bytes_) {
    if (info_.edges == 0 && job.same_id_width()) return;
    neighbours_.emplace(job.resources, ColumnPath(job.folder, column::kNeighbours), buffer_bytes_);
    if (EdgeValueOf(info_) != EdgeValue::kNone)
      values_.emplace(job.resources, ColumnPath(job.folder, values_name_), buffer_bytes_);
  }

  void Run() {
    std::optional<BlockFileWriter> offsets;
    if (neighbours_ || info_.nodes > job_.parent.info().nodes)
      offsets.emplace(job_.resources, ColumnPath(job_.folder, column::kOffsets), buffer_bytes_);
    std::vector<uint64_t>& histogram = job_.state.manifest.degree_histogram;
    histogram.clear();
    info_.edges = info_.max_degree = 0;
    for (NodeId node = 0; node < info_.nodes; ++node) {
      if (node % kListsBetweenReports == 0) {
        job_.resources.monitor.CheckStop();
        job_.resources.monitor.Report({"merging edges", "nodes", node, info_.nodes});
      }
      if (offsets) offsets->AppendValue(info_.edges);
      const uint64_t degree = MergeList(node);
      const size_t bits = std::bit_width(degree);
      if (bits >= histogram.size()) histogram.resize(bits + 1);
      ++histogram[bits];
      info_.max_degree = std::max(info_.max_degree, degree);
      info_.edges += degree;
    }
    if (info_.edges > kMaxEdges)
      Fail(ErrorKind::kInput, "the graph has more edges than the limit of 2^48");
    if (offsets) offsets->AppendValue(info_.edges);
    Keep(column::kOffsets, offsets);
    Keep(column::kNeighbours, neighbours_);
    Keep(values_name_, values_);
  }

 private:
  void Keep(std::string_view name, std::optional<BlockFileWriter>& writer) const {
    writer ? job_.Finish(name, *writer) : job_.Share(name);
  }

  // Returns the node's degree.
  uint64_t MergeList(NodeId node) {
    const uint64_t stored = stored_.StartList();
    if (!neighbours_) return stored;
    if (added_.StartList() == 0 && job_.same_id_width()) {
      stored_.Copy(*neighbours_, values_);
      return stored;
    }
    const auto key = [&](const Edge& edge) {
      return std::pair(edge.src, info_.weighted ? 0 : edge.value);
    };
    uint64_t degree = 0;
    for (Edge old = stored_.Next(), fresh = added_.Next(); std::min(old.src, fresh.src) != kNoNode;
         ++degree) {
      const auto order = key(old) <=> key(fresh);
      Edge edge = std::is_lt(order) ? old : fresh;
      if (std::is_eq(order)) {
        ++job_.state.duplicate_edges;
        if (info_.weighted) edge.value = CombinedWeight({edge.src, node}, old.value, fresh.value);
      }
      AppendIds(*neighbours_, job_.state.manifest.id_bytes, {&edge.src, 1});
      if (values_) values_->AppendValue(edge.value);
      if (std::is_lteq(order)) old = stored_.Next();
      if (std::is_gteq(order)) fresh = added_.Next();
    }
    return degree;
  }

  uint32_t CombinedWeight(const Edge& edge, uint32_t stored, uint32_t added) const {
    const auto [low, high] =
        std::minmax({std::bit_cast<float>(stored), std::bit_cast<float>(added)});
    return std::bit_cast<uint32_t>(CombineWeights(job_, spool_, edge, low, high));
  }

  const AppendJob& job_;
  const SpoolReader& spool_;
  DatasetInfo& info_;
  std::string_view values_name_;
  uint64_t buffer_bytes_;
  ListStream stored_;
  ListStream added_;
  std::optional<BlockFileWriter> neighbours_;  // Unset if the parent's neighbours are shared.
  std::optional<BlockFileWriter> values_;
};

// Returns how many held-out triples the child has under that name.
uint64_t JoinTriples(const AppendJob& job, std::string_view name, const Column& stored) {
  const Column added = job.Take(name);
  if (stored.rows == 0 && added.rows == 0) return 0;
  if (added.rows == 0 && job.same_id_width()) {
    job.Share(name);
    return stored.rows;
  }
  using Triple = std::array<NodeId, 3>;
  const auto for_each = [&](const Column& triples, const auto& visit) {
    const auto in = StreamOfColumn(job.resources.memory, triples, kLeastStreamBuffer);
    for (uint64_t i = 0; i < triples.rows; ++i)
      visit(Triple{ReadId(*in, triples), ReadId(*in, triples), ReadId(*in, triples)});
  };
  BlockFileWriter out = job.Create(name, kLeastStreamBuffer);
  const auto known = job.resources.memory.AllocateArray<Triple>(stored.rows, "held-out triples");
  uint64_t count = 0;
  for_each(stored, [&](const Triple& triple) {
    AppendIds(out, job.state.manifest.id_bytes, known[count++] = triple);
  });
  std::ranges::sort(known);
  for_each(added, [&](const Triple& triple) {
    if (std::ranges::binary_search(known, triple)) return;
    AppendIds(out, job.state.manifest.id_bytes, triple);
    ++count;
  });
  job.Finish(name, out);
  return count;
}

}  // namespace

void AppendEdges(const AppendJob& job, const SpoolReader& spool) {
  const ImportState& state = job.state;
  const DatasetInfo& old = job.parent.info();
  if (state.edges.rows + state.held_out[0].rows + state.held_out[1].rows > 0)
    CheckEdgesAreAlike(job);
  NumberRelations(job);
  job.info().weighted = old.weighted;
  job.info().undirected = old.undirected;
  AppendSides(job, spool);
  WriteEdges(job, spool);
  AdjacencyMerger(job, spool).Run();
  const EdgeSet& edges = job.parent.edges();
  job.info().valid_triples = JoinTriples(job, column::kValidTriples, edges.valid_triples);
  job.info().test_triples = JoinTriples(job, column::kTestTriples, edges.test_triples);
}

}  // namespace sluice
