#include "engine/rows/sliced_source.h"

#include <algorithm>

#include "engine/batch/stored_sample.h"
#include "engine/kernels/aggregate.h"
#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kReadBackBuffers = 4;  // A batch is read through this many of a slice's buffer.

uint64_t SumsBytes(uint64_t destinations, uint32_t columns) {
  return RoundUp(destinations * columns * sizeof(float), 64);
}

// In a batch's file, for each destination.
uint64_t StoredColumnBytes(const DatasetInfo& info, const Accumulators& input) {
  return sizeof(float) + (input.roots ? ElementBytes(input.KeptType(info.feature_type)) : 0);
}

}  // namespace

// A batch of the round that is being made.
struct SlicedSource::Open {
  // Writes all of `sample` but its last hop's edges, and keeps those that are not into roots.
  Open(const SlicedSource& slicer, SampledBatch sample)
      : thread(slicer.scanner_.resources().memory.Reserve(kFileThreadBytes, "a writer")),
        writer(slicer.scanner_.resources(), slicer.slicing_.batch_buffer_bytes),
        keys(std::move(sample.key_storage)),
        edge_weights(std::move(sample.edge_weights)) {
    for (size_t i = 0; i < sample.key_count; ++i) {
      if (slicer.edge_keys_.TargetOf(keys[i]).root()) continue;
      if (edge_weights.size() > 0) edge_weights[count] = edge_weights[i];
      keys[count++] = keys[i];
    }
    DropLastHop(sample);
    WriteSample(slicer.dataset_, slicer.spec_, sample, writer);
    destinations = std::move(sample.frontier);
  }

  Reservation thread;
  BlockFileWriter writer;
  Array<uint64_t> keys;
  Array<float> edge_weights;
  size_t count = 0;
  Array<NodeId> destinations;
  std::byte* sums = nullptr;
};

uint64_t SlicedSource::Footprint(const DatasetInfo& info, const SlicingPlan& plan) {
  const uint64_t reading = ByteStream::Footprint(kReadBackBuffers * plan.buffer_bytes) +
                           BufferManager::Charge(ColumnSlices::TileBytes(info.feature_dim));
  // The round's sums are in one buffer, whose size is rounded up.
  return std::max(ColumnSlices::Footprint(info, plan), reading + MiB(2));
}

// While it is sampled, or afterwards.
uint64_t SlicedSource::RoundBytes(const SlicingPlan& plan, const BatchCost& cost,
                                  const HopBound& hop) {
  const uint64_t open =
      BufferManager::Charge(hop.keys() * sizeof(uint64_t)) +
      BufferManager::Charge(hop.aggregation.has_edge_weights() ? hop.keys() * sizeof(float) : 0) +
      BufferManager::Charge(hop.destinations * sizeof(NodeId)) +
      SumsBytes(hop.destinations, plan.columns);
  return std::max(cost.inner + cost.last_hop, open) +
         BlockFileWriter::Footprint(plan.batch_buffer_bytes) + kFileThreadBytes;
}

uint64_t SlicedSource::ScratchBytes(const DatasetInfo& info, const Accumulators& input,
                                    const BatchCost& cost, uint64_t destinations) {
  return BlockFile::BytesOnDisk(cost.inner +
                                (destinations * input.dim * StoredColumnBytes(info, input)));
}

SlicedSource::SlicedSource(const Graph& dataset, const LoaderPlan& plan, const SlicingPlan& slicing,
                           std::optional<ColumnSlices>& slices, Scanner& scanner,
                           const BatchSpec& spec, uint64_t first)
    : dataset_(dataset),
      plan_(plan),
      slicing_(slicing),
      slices_(slices),
      scanner_(scanner),
      spec_(spec),
      edge_keys_(dataset.info().nodes),
      sampler_(dataset, scanner, spec),
      unsampled_{first, spec.batches()},
      scratch_(slicing.scratch_bytes) {}

void SlicedSource::Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) {
  queue.Claim(plan_.window_bytes - (slicing_.delivered * slicing_.batch_bytes), stop);
  const ScanTimer timer(scanner_);
  const ColumnSlices& slices =
      slices_ ? *slices_ : slices_.emplace(scanner_.resources(), dataset_, plan_, slicing_);
  timer.AddTo(profile, &Profile::gather_seconds);
  RunRounds(
      scanner_, stop, profile,
      [&](const std::stop_token& ended, Profile& making) {
        return MakeRound(slices, ended, making);
      },
      [&](Round round) { Deliver(slices, std::move(round), queue, stop, profile); });
}

// As many as are sure to fit; and again, while their real sizes leave room for many more.
std::vector<Batch> SlicedSource::Sample(Round& round) {
  std::vector<SampledBatch> samples;
  for (uint64_t room = slicing_.round_bytes;;) {
    const uint64_t count = std::min(
        {room / slicing_.each_bytes, slicing_.most_batches - samples.size(), unsampled_.size()});
    if (count == 0 || (count < unsampled_.size() && count < samples.size() / 4)) break;
    const Range positions{unsampled_.begin, unsampled_.begin + count};
    unsampled_.begin = positions.end;
    for (SampledBatch& sample : sampler_.SampleInnerHops(positions)) {
      const BatchCost cost = CostOf(dataset_, spec_, plan_, sample);
      const uint64_t rows = sample.frontier.size();
      room -= RoundBytes(slicing_, cost, {dataset_.edges().degrees, rows, spec_.hops.back()});
      round.push_back({.claimed = ScratchBytes(dataset_.info(), plan_.input, cost, rows)});
      samples.push_back(std::move(sample));
    }
  }
  return WithSortedLastHops(scanner_, sampler_, spec_, edge_keys_, std::move(samples));
}

// A round's files fit the scratch space. So whatever it waits for is held by the round before,
// which needs nothing to finish.
SlicedSource::Round SlicedSource::MakeRound(const ColumnSlices& slices, const std::stop_token& stop,
                                            Profile& profile) {
  Round round;
  if (unsampled_.size() == 0) return round;
  const ScanTimer sampling(scanner_);
  std::vector<Batch> sampled = Sample(round);
  sampling.AddTo(profile, &Profile::sampling_seconds);
  uint64_t claimed = 0;
  uint64_t rows = 0;
  uint64_t sums_bytes = 0;
  for (size_t i = 0; i < round.size(); ++i) {
    round[i].input_rows = sampled[i].input_rows;
    claimed += round[i].claimed;
    rows += sampled[i].sample.frontier.size();
    sums_bytes += SumsBytes(sampled[i].sample.frontier.size(), slicing_.columns);
  }
  const uint64_t column_bytes = rows * StoredColumnBytes(dataset_.info(), plan_.input);
  scratch_.Claim(claimed - (plan_.input.dim * column_bytes), stop);
  std::deque<Open> batches;
  for (Batch& batch : sampled) batches.emplace_back(*this, std::move(batch.sample));

  const Buffer sums = scanner_.resources().memory.Allocate(sums_bytes, "a batch's input");
  std::byte* next = sums.data();
  for (Open& batch : batches)
    batch.sums = std::exchange(next, next + SumsBytes(batch.destinations.size(), slicing_.columns));
  for (size_t i = 0; i < slices.files.size(); ++i) {
    const auto dim = static_cast<uint32_t>(slices.columns[i].size());
    scratch_.Claim(dim * column_bytes, stop);
    AddSlice({slices.files[i].get(), dim, slices.type, /*once=*/true}, batches, profile);
  }
  for (size_t i = 0; i < round.size(); ++i) round[i].file = batches[i].writer.FinishAndOpen();
  ++profile.packing_passes;
  return round;
}

void SlicedSource::AddSlice(const RowTable& slice, std::deque<Open>& batches, Profile& profile) {
  std::vector<RowRequest> requests;
  std::vector<std::span<const uint64_t>> roots;
  std::vector<std::span<const std::byte>> sums;
  for (const Open& batch : batches) {
    const Accumulators into{
        .data = batch.sums, .rows = batch.destinations.size(), .dim = slice.dim};
    requests.push_back({batch.keys.span().first(batch.count), into, batch.edge_weights.data(),
                        batch.edge_weights.size() > 0 ? 1U : 0U});
    if (plan_.input.roots) roots.emplace_back(batch.destinations.span());
    sums.emplace_back(into.data, into.rows * into.row_bytes());
  }
  AggregateRows(scanner_, slice, edge_keys_, requests, profile, [&](std::span<const Piece> pieces) {
    scanner_.resources().pool.ParallelFor(roots.size(), [&](size_t i, int) {
      roots[i] = PassOnRows(pieces, slice.row_bytes(), roots[i],
                            [&writer = batches[i].writer](auto row) { writer.Append(row); });
    });
  });
  // A buffer for each in turn, so that they all write at once.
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

Batch SlicedSource::Read(const ColumnSlices& slices, const Stored& stored) const {
  BufferManager& memory = scanner_.resources().memory;
  const auto stream = StreamOf(memory, *stored.file, kReadBackBuffers * slicing_.buffer_bytes);
  Batch batch{.sample = ReadSample(dataset_, spec_, *stream, memory),
              .input_rows = stored.input_rows};
  AllocateInput(memory, plan_.input, batch);
  const Accumulators& input = batch.input;
  const Buffer spare = memory.Allocate(ColumnSlices::TileBytes(input.dim), "slices");
  // Calls take(rows, their bytes) until it has had a row of that size for each destination.
  const auto for_tiles = [&](size_t row_bytes, const auto& take) {
    for (Range rows; rows.end < input.rows;) {
      rows = {rows.end, std::min(rows.end + (spare.size() / row_bytes), input.rows)};
      take(rows, stream->Take(spare.span().first(rows.size() * row_bytes)).data());
    }
  };
  for (const Range columns : slices.columns) {
    if (input.roots) {
      RowAdder adder(slices.type, input, {0, input.rows}, 0);
      adder.KeepTo(columns);
      const size_t bytes = columns.size() * ElementBytes(slices.type);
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

void SlicedSource::Deliver(const ColumnSlices& slices, Round round, BatchQueue& queue,
                           const std::stop_token& stop, Profile& profile) {
  for (Stored& stored : round) {
    queue.Claim(slicing_.batch_bytes, stop);
    queue.Push({.batch = Read(slices, stored), .claimed = slicing_.batch_bytes});
    profile.packed_bytes += stored.file->bytes();
    profile.bytes_read += stored.file->bytes();
    stored.file.reset();
    scratch_.Release(stored.claimed);
  }
  ++profile.windows;
  ++profile.packed_windows;
  profile.largest_window = std::max<uint64_t>(profile.largest_window, round.size());
}

}  // namespace sluice
