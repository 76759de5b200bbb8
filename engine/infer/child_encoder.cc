#include "engine/infer/child_encoder.h"

#include <algorithm>

#include "engine/infer/column_regression.h"
#include "engine/infer/open_run.h"
#include "engine/link/task_links.h"
#include "engine/nn/propagate.h"
#include "engine/run/given_vectors.h"
#include "engine/sample/norms.h"
#include "engine/sample/reverses.h"
#include "engine/sample/whole_graph.h"
#include "storage/base/fail.h"
#include "storage/dataset/link_view.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kPieceBytes = MiB(1);

}  // namespace

ChildEncoder::ChildEncoder(const Resources& resources, const RunConfig& config, const Graph& view,
                           std::optional<Split> split, Device& device)
    : resources_(resources),
      config_(config),
      view_(view),
      split_(split),
      device_(device),
      dim_(config.options.learned.dim) {
  const LinkView& links = *view.link_view();
  most_links_ = links.task.info.train + links.task.info.valid + links.edges.degrees.edges;
  degrees_ = {view.info().nodes, 2 * most_links_};
  if (config.options.model.kind != ModelKind::kLightGcn || !FitsOneBatch(degrees_)) {
    Fail(ErrorKind::kUsage,
         "{}: is not the run's own data set, and only --model lightgcn predicts on another, of up "
         "to 3 billion edges; train on it with --init-from",
         view.folder().string());
  }
}

uint64_t ChildEncoder::host_bytes() const {
  const LinkView& links = *view_.link_view();
  uint64_t beside_vectors = WholeBatchBytes(degrees_, device_).host;
  for (const NodeSet* set : {&links.src, &links.dst}) {
    if (!set->fields.empty())
      beside_vectors = std::max(beside_vectors, ColumnRegression::Footprint(*set, dim_));
  }
  return std::max(kReversesBytes, beside_vectors + kVectorsBytes);
}

// The input, and two layers' outputs.
uint64_t ChildEncoder::device_bytes() const {
  return WholeBatchBytes(degrees_, device_).device + (3 * BufferManager::Charge(vector_bytes())) +
         ChargeFor<float>(degrees_.nodes);
}

uint64_t ChildEncoder::scratch_bytes() const {
  return SortScratchBytes(degrees_.edges * sizeof(WideKey), kReversesBytes / 2) +
         BlockFile::BytesOnDisk((2 * vector_bytes()) +
                                ((degrees_.edges + (3 * degrees_.nodes)) * view_.id_bytes()));
}

Value ChildEncoder::LearnedVectors() const {
  const Path& run = config_.options.out;
  const std::vector<RowMove> moves = MovesInto(resources_, view_, config_.link_ends, run);
  Value x = Value::Leaf(degrees_.nodes, dim_, device_.Allocate(vector_bytes(), "vectors"), false);
  CopyFloats(device_, nullptr, x.floats().data, degrees_.nodes * dim_);
  const auto file = OpenVectors(resources_, run, kInputVectors);
  const auto stream = StreamOf(resources_.memory, *file, kPieceBytes);
  for (const auto& [from, to] : moves) {
    auto* next = reinterpret_cast<std::byte*>(x.floats()[to]);
    for (uint64_t left = from.size() * dim_ * sizeof(float); left > 0;) {
      const size_t bytes = std::min<uint64_t>(left, stream->Peek().size());
      if (bytes == 0) FailOutOfRange(*file);
      device_.Write(next, stream->Peek().first(bytes));
      stream->Consume(bytes);
      next += bytes;
      left -= bytes;
    }
  }
  if (config_.options.link.given.empty()) return x;
  const GivenVectors given(view_, config_.options);
  const RowMove& known = given.nodes().begin == 0 ? moves.front() : moves.back();
  given.Visit(resources_.memory, [&](NodeId node, std::span<const float> vector) {
    if (node >= known.to + known.from.size() && !vector.empty())
      device_.Write(x.floats()[node], std::as_bytes(vector));
  });
  return x;
}

std::unique_ptr<BlockFile> ChildEncoder::Encode() const {
  std::unique_ptr<BlockFile> vectors = Propagate();
  const LinkView& links = *view_.link_view();
  vectors = WithUnlinkedNodes(std::move(vectors), links.src, 0);
  if (links.two_types())
    vectors = WithUnlinkedNodes(std::move(vectors), links.dst, links.first_dst);
  return vectors;
}

std::unique_ptr<BlockFile> ChildEncoder::WithUnlinkedNodes(std::unique_ptr<BlockFile> vectors,
                                                           const NodeSet& set, NodeId first) const {
  if (set.fields.empty()) return vectors;
  ColumnRegression regression(resources_, set, first, *vectors, dim_);
  const auto stream = StreamOf(resources_.memory, *vectors, kPieceBytes);
  const auto vector = resources_.memory.AllocateArray<float>(dim_, "vectors");
  return ScratchVectors(resources_, [&](BlockFileWriter& writer) {
    for (NodeId node = 0; node < degrees_.nodes; ++node) {
      stream->Read(std::as_writable_bytes(vector.span()));
      if (node >= first && node < first + set.count && IsZero(vector.span()))
        regression.Predict(node - first, vector.span());
      writer.AppendValues(vector.span());
    }
  });
}

std::unique_ptr<BlockFile> ChildEncoder::Propagate() const {
  const Graph links =
      WithSortedEdges(resources_, view_,
                      {.rows = most_links_,
                       .add_reverse = true,
                       .produce = KnownLinksOfTask(resources_.memory, view_, split_)},
                      SpareMemory(resources_.memory));
  const Model model = config_.MakeModel();
  const Value x = LearnedVectors();
  const Batch batch =
      BatchOfGraph(resources_, WithNorms(resources_, links, model.aggregation(0)), device_);
  const Edges graph = batch.block(0).View();
  Tape tape(device_, Precision::kFp32);
  Value out = PropagateOverGraph(tape, x, graph, model.layers());
  const LinkOptions& link = config_.options.link;
  if (link.temperature > 0) out = ScaleLengths(tape, out, link.length_power);
  return ScratchVectors(resources_, [&](BlockFileWriter& writer) {
    while (writer.bytes() < vector_bytes()) {
      const size_t bytes =
          std::min<uint64_t>(writer.Space().size(), vector_bytes() - writer.bytes());
      device_.Read(writer.Space().first(bytes), out.columns.data + writer.bytes());
      writer.Advance(bytes);
    }
  });
}

}  // namespace sluice
