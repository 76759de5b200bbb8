#include "engine/rows/sliced_source.h"

#include <algorithm>
#include <numeric>

#include "engine/batch/spool.h"
#include "engine/kernels/aggregate.h"
#include "engine/rows/column_slices.h"
#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kReadBackBuffers = 4;  // A batch is read through this many of a slice's buffer.

uint64_t SumsBytes(uint64_t destinations, uint32_t width) {
  return RoundUp(destinations * width * sizeof(float), 64);
}

// The bytes in a batch's file for one element of one destination: its sum, and its root.
uint64_t StoredElementBytes(const Column& column, const Accumulators& input) {
  return sizeof(float) + (input.roots ? ElementBytes(input.KeptType(column.float_type())) : 0);
}

}  // namespace

// A batch of the round that is being made.
struct SlicedSource::OpenBatch {
  // Writes all of `batch` but its last hop's edges, and splits those into roots and the rest.
  OpenBatch(const SlicedSource& source, Batch batch)
      : thread(source.context_.resources().memory.Reserve(kFileThreadBytes, "a writer")),
        writer(source.NewBatchFile()),
        keys(std::move(batch.input().keys)),
        edge_weights(std::move(batch.input().edge_weights)),
        destinations(batch.input().destinations()) {
    const RowContext& context = source.context_;
    SpoolBatch(std::exchange(batch, {}), writer);
    roots = context.resources().memory.AllocateArray<NodeId>(
        context.plan.input.roots ? destinations : 0, "sampled nodes");
    const EdgeKeys edge_keys = context.edge_keys();
    size_t count = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (const Target target = edge_keys.TargetOf(keys[i]); target.root()) {
        roots[target.destination()] = edge_keys.SourceOf(keys[i]);
        continue;
      }
      if (!edge_weights.empty()) edge_weights[count] = edge_weights[i];
      keys[count++] = keys[i];
    }
    keys.Truncate(count);
  }

  Reservation thread;
  BlockFileWriter writer;
  BatchArray<uint64_t> keys;
  BatchArray<float> edge_weights;
  size_t destinations;
  Array<NodeId> roots;        // Each destination's node, if the layer takes roots.
  std::byte* sums = nullptr;  // One slice of the sums.
};

uint64_t SlicedSource::Footprint(uint32_t dim, const SlicingPlan& plan) {
  const uint64_t reading = ByteStream::Footprint(kReadBackBuffers * plan.buffer_bytes) +
                           BufferManager::Charge(TileBytes(dim));
  // The round's sums are in one buffer, whose size is rounded up.
  return std::max(CutSlicesFootprint(dim, CeilDiv(dim, plan.width), plan.buffer_bytes),
                  reading + MiB(2));
}

// The larger of what it takes while it is sampled, and afterwards.
uint64_t SlicedSource::RoundBytes(const SlicingPlan& plan, const BatchCost& cost,
                                  const HopBound& hop) {
  const uint64_t open = ChargeFor<uint64_t>(hop.keys()) +
                        ChargeFor<float>(hop.aggregation.has_edge_weights() ? hop.keys() : 0) +
                        ChargeFor<NodeId>(hop.destinations) +
                        SumsBytes(hop.destinations, plan.width);
  return std::max(cost.inner + cost.last_hop, open) +
         BlockFileWriter::Footprint(plan.batch_buffer_bytes) + kFileThreadBytes;
}

uint64_t SlicedSource::ScratchBytes(const Column& column, const Accumulators& input,
                                    const BatchCost& cost, uint64_t destinations) {
  return BlockFile::BytesOnDisk(cost.inner +
                                (destinations * input.dim * StoredElementBytes(column, input)));
}

SlicedSource::SlicedSource(RowContext context, const SlicingPlan& plan, SlicedFiles& files)
    : context_(std::move(context)),
      plan_(plan),
      files_(files),
      set_aside_(context_.sink.Acquire(context_.plan.bytes - (plan.delivered * plan.batch_bytes))),
      scratch_(plan.scratch_bytes),
      thread_(context_.sink) {
  if (!files.slices.empty()) return;
  const ScanTimer timer(context_.scanner);
  const Column& column = context_.column;
  std::vector<Range> ranges;
  for (uint64_t first = 0; first < column.width; first += plan.width)
    ranges.push_back({first, std::min<uint64_t>(first + plan.width, column.width)});
  files.slices = CutSlices(context_.resources(), column, ranges,
                           context_.plan.input.KeptType(column.float_type()), plan.buffer_bytes);
  timer.AddTo(context_.sink.profile, kGatherStage);
}

void SlicedSource::StartWindow() {
  room_ = plan_.round_bytes;
  file_bytes_.clear();
}

// A round takes as many batches as are sure to fit; and again, while their real sizes leave room
// for many more.
uint64_t SlicedSource::Lookahead(size_t admitted, uint64_t left) {
  const uint64_t count = std::min({room_ / plan_.each_bytes, plan_.most_batches - admitted, left});
  return count < left && count < admitted / 4 ? 0 : count;
}

bool SlicedSource::Admit(const Batch& batch, size_t /*admitted*/) {
  const BatchCost cost = context_.CostOf(batch);
  const HopBound hop = context_.LastHopOf(batch);
  room_ -= RoundBytes(plan_, cost, hop);
  file_bytes_.push_back(ScratchBytes(context_.column, context_.plan.input, cost, hop.destinations));
  return true;
}

// A round's files fit the scratch space. So whatever the round waits for is held by the round
// before, which needs nothing to finish.
void SlicedSource::Fill(std::span<Batch> window) {
  const ScanTimer sorting(context_.scanner);
  SortBySource(context_.scanner, context_.graph, context_.last_hop, window);
  sorting.AddTo(context_.sink.profile, kSamplingStage);
  uint64_t element_bytes = 0;  // The bytes that the round writes for each element of a slice.
  uint64_t sums_bytes = 0;
  for (const Batch& batch : window) {
    const uint64_t destinations = batch.input().destinations();
    element_bytes += destinations * StoredElementBytes(context_.column, context_.plan.input);
    sums_bytes += SumsBytes(destinations, plan_.width);
  }
  const uint64_t total = std::reduce(file_bytes_.begin(), file_bytes_.end());
  Permit scratch = thread_.Acquire(scratch_, total - (context_.column.width * element_bytes));
  std::deque<OpenBatch> batches;
  for (Batch& batch : window) batches.emplace_back(*this, std::move(batch));

  Buffer sums = context_.resources().memory.Allocate(sums_bytes, "a batch's input");
  std::byte* next = sums.data();
  for (OpenBatch& batch : batches)
    batch.sums = std::exchange(next, next + SumsBytes(batch.destinations, plan_.width));
  for (const Column& slice : files_.slices) {
    scratch.Merge(thread_.Acquire(scratch_, slice.width * element_bytes));
    AddSlice(slice, batches);
  }
  sums = {};
  const auto round = std::make_shared<Round>();
  for (; !batches.empty(); batches.pop_front()) {
    round->scratch.push_back(scratch.Split(file_bytes_[round->files.size()]));
    round->files.push_back(batches.front().writer.FinishAndOpen());
  }
  ++context_.sink.profile.packing_passes;
  thread_.Start([this, round](const BatchSink& sink) { Deliver(*round, sink); });
}

BlockFileWriter SlicedSource::NewBatchFile() const {
  const std::scoped_lock lock(files_.mutex);
  if (files_.spare.empty()) return {context_.resources(), plan_.batch_buffer_bytes};
  std::unique_ptr<BlockFile> used = std::move(files_.spare.back());
  files_.spare.pop_back();
  return {std::move(used), plan_.batch_buffer_bytes};
}

void SlicedSource::AddSlice(const Column& slice, std::deque<OpenBatch>& batches) {
  Profile& profile = context_.sink.profile;
  std::vector<RowRequest> requests;
  std::vector<std::span<const uint64_t>> roots;
  std::vector<std::span<const std::byte>> sums;
  for (const OpenBatch& batch : batches) {
    const Accumulators into{.data = batch.sums, .rows = batch.destinations, .dim = slice.width};
    requests.push_back(RequestFor(batch.keys, batch.edge_weights, into));
    if (context_.plan.input.roots) roots.emplace_back(batch.roots.span());
    sums.emplace_back(into.data, into.rows * into.row_bytes());
  }
  const auto write_roots = [&](std::span<const Piece> pieces) {
    context_.resources().pool.ParallelFor(roots.size(), [&](size_t i, int) {
      roots[i] = PassOnRows(pieces, slice.row_bytes(), roots[i],
                            [&writer = batches[i].writer](auto row) { writer.Append(row); });
    });
  };
  AggregateRows(context_.scanner, slice, context_.edge_keys(), requests, profile,
                {.whole = true, .also = write_roots});
  // One buffer for each batch in turn, so that they all write at once.
  const Stopwatch writing;
  for (bool more = true; std::exchange(more, false);) {
    for (size_t i = 0; i < batches.size(); ++i) {
      const size_t size = std::min(sums[i].size(), batches[i].writer.Space().size());
      batches[i].writer.Append(sums[i].first(size));
      sums[i] = sums[i].subspan(size);
      more |= !sums[i].empty();
    }
  }
  profile.disk_wait_seconds += writing.Seconds();
}

Batch SlicedSource::Read(const BlockFile& file) const {
  BufferManager& memory = context_.resources().memory;
  const auto stream = StreamOf(memory, file, kReadBackBuffers * plan_.buffer_bytes);
  Batch batch = ReadSpooledBatch(*stream, memory);
  batch.input().AllocateSums(memory, context_.plan.input);
  const Accumulators& input = batch.input().sums;
  const Buffer spare = memory.Allocate(TileBytes(input.dim), "slices");
  // Calls take(rows, their bytes) until it has had a row of that size for each destination.
  const auto for_tiles = [&](size_t row_bytes, const auto& take) {
    for (Range rows; rows.end < input.rows;) {
      rows = {rows.end, std::min(rows.end + (spare.size() / row_bytes), input.rows)};
      take(rows, stream->Take(spare.span().first(rows.size() * row_bytes)).data());
    }
  };
  Range columns;
  for (const Column& slice : files_.slices) {
    columns = {columns.end, columns.end + slice.width};
    if (input.roots) {
      RowAdder adder(slice.float_type(), input, {0, input.rows}, 0);
      adder.KeepTo(columns);
      const size_t bytes = slice.row_bytes();
      for_tiles(bytes, [&](Range rows, const std::byte* from) {
        for (size_t i = 0; i < rows.size(); ++i)
          adder.Add(from + (i * bytes), Target::Root(rows.begin + i), nullptr);
        adder.Flush();
      });
    }
    const size_t bytes = columns.size() * sizeof(float);
    std::byte* const sums = input.data + (columns.begin * sizeof(float));
    for_tiles(bytes, [&](Range rows, const std::byte* from) {
      CopyStrided(from, bytes, sums + (rows.begin * input.row_bytes()), input.row_bytes(), bytes,
                  rows.size());
    });
  }
  return batch;
}

void SlicedSource::Deliver(Round& round, const BatchSink& sink) const {
  for (size_t i = 0; i < round.files.size(); ++i) {
    Permit permit = sink.Acquire(plan_.batch_bytes);
    sink.queue.Push(std::move(permit), Read(*round.files[i]));
    sink.profile.packed_bytes += round.files[i]->bytes();
    sink.profile.bytes_read += round.files[i]->bytes();
    if (plan_.reuses_files) {
      const std::scoped_lock lock(files_.mutex);
      files_.spare.push_back(std::move(round.files[i]));
    }
    round.files[i].reset();
    round.scratch[i] = {};
  }
  ++sink.profile.windows;
  ++sink.profile.packed_windows;
  sink.profile.largest_window = round.files.size();
}

}  // namespace sluice
