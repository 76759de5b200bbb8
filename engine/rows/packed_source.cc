#include "engine/rows/packed_source.h"

#include <algorithm>

#include "engine/kernels/pull.h"
#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kListBufferShare = 8;

uint64_t ListBufferBytes(const PackingPlan& plan) {
  return std::max(plan.buffer_bytes / kListBufferShare, kLeastStreamBuffer);
}

// Copies the rows of one window out of the pieces of a pass.
class RowCopier {
 public:
  // It calls claim(bytes) before the file grows by that many.
  RowCopier(const Resources& resources, const PackingPlan& plan, const PackedWindow& window,
            const RowTable& from, const RowTable& to, std::function<void(uint64_t)> claim)
      : row_bytes_(from.row_bytes()),
        rounds_(from.type != to.type),
        total_(window.row_count() * to.row_bytes()),
        claim_(std::move(claim)),
        threads_(resources.memory.Reserve(2 * kFileThreadBytes, "a writer")),
        nodes_(StreamOf(resources.memory, *window.nodes, ListBufferBytes(plan))),
        writer_(resources, plan.buffer_bytes) {
    Advance();
  }

  void Take(const Piece& piece) {
    for (; row_.begin < piece.end(); Advance()) {
      const Range both{std::max(row_.begin, piece.offset), std::min(row_.end, piece.end())};
      Append(piece.bytes.subspan(both.begin - piece.offset, both.size()));
      if (row_.end > piece.end()) return;
    }
  }

  std::unique_ptr<BlockFile> Finish() { return writer_.FinishAndOpen(); }

 private:
  void Advance() {
    NodeId node = 0;
    row_ = nodes_->ReadValue(node) ? Range{node * row_bytes_, (node + 1) * row_bytes_}
                                   : Range{UINT64_MAX, UINT64_MAX};
  }

  void Append(std::span<const std::byte> bytes) {
    if (writer_.bytes() + bytes.size() > allowed_) {
      const uint64_t before = std::exchange(allowed_, std::min(total_, allowed_ + MiB(1)));
      claim_(BlockFile::BytesOnDisk(allowed_) - BlockFile::BytesOnDisk(before));
    }
    if (!rounds_) writer_.Append(bytes);
    while (rounds_ && !bytes.empty()) {
      const size_t size = std::min(bytes.size() / 2, writer_.Space().size());
      RoundValues({reinterpret_cast<const float*>(bytes.data()), size / 2}, writer_.Space().data());
      writer_.Advance(size);
      bytes = bytes.subspan(2 * size);
    }
  }

  uint64_t row_bytes_;
  bool rounds_;
  uint64_t total_;
  uint64_t allowed_ = 0;
  std::function<void(uint64_t)> claim_;
  Reservation threads_;
  std::unique_ptr<ByteStream> nodes_;
  BlockFileWriter writer_;
  Range row_;  // The next one's bytes.
};

}  // namespace

uint64_t PackedSource::Footprint(const ScanShape& scan, const PackingPlan& plan) {
  const uint64_t copier = BlockFileWriter::Footprint(plan.buffer_bytes) +
                          ByteStream::Footprint(ListBufferBytes(plan)) + (2 * kFileThreadBytes);
  return scan.Footprint() + (plan.most_windows * copier) +
         PackedWindow::Footprint(plan.buffer_bytes);
}

PackedSource::PackedSource(const Graph& dataset, const LoaderPlan& plan, const PackingPlan& packing,
                           Scanner& scanner, const BatchSpec& spec, uint64_t first)
    : dataset_(dataset),
      plan_(plan),
      packing_(packing),
      spec_(spec),
      packed_{.dim = dataset.info().feature_dim,
              .type = plan.input.KeptType(dataset.info().feature_type),
              .once = true},
      reading_(scanner),
      scratch_(packing.scratch_bytes),
      scanner_(scanner.resources(), plan.scan, Caching::kNever),
      sampler_(dataset, scanner_, spec),
      ahead_(sampler_, {first, spec.batches()}, packing.lookahead) {}

void PackedSource::Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) {
  queue.Claim(plan_.window_bytes - (packing_.window * plan_.most_claimed), stop);
  RunRounds(
      scanner_, stop, profile,
      [&](const std::stop_token& ended, Profile& making) { return PackRound(ended, making); },
      [&](Round round) {
        for (PackedWindow& window : round) Deliver(std::move(window), queue, stop, profile);
      });
  RecordStorage(scanner_, profile);
}

// A round's windows fit the scratch space together, beside the samples of any that are left over.
// So whatever it waits for is held by the round before, which needs nothing to finish.
PackedSource::Round PackedSource::PackRound(const std::stop_token& stop, Profile& profile) {
  const auto rows_of = [&](const PackedWindow& window) {
    return BlockFile::BytesOnDisk(window.row_count() * packed_.row_bytes());
  };
  const auto total = [&](bool with_rows) {
    uint64_t bytes = 0;
    for (const PackedWindow& window : sampled_)
      bytes += window.SampleBytes() + (with_rows ? rows_of(window) : 0);
    return bytes;
  };
  while (!ahead_.done() && sampled_.size() < packing_.most_windows &&
         (sampled_.empty() || total(true) + packing_.sample_bytes <= packing_.scratch_bytes)) {
    SampleWindows(stop, profile);
  }
  Round round;
  for (uint64_t bytes = total(false); !sampled_.empty() && round.size() < packing_.most_windows;
       sampled_.pop_front()) {
    bytes += rows_of(sampled_.front());
    if (!round.empty() && bytes > packing_.scratch_bytes) break;
    round.push_back(std::move(sampled_.front()));
  }
  if (!round.empty()) CopyRows(round, stop, profile);
  return round;
}

void PackedSource::SampleWindows(const std::stop_token& stop, Profile& profile) {
  const ScanTimer timer(scanner_);
  std::vector<SampledBatch> samples;
  while (!ahead_.done() && samples.size() < packing_.sampled) {
    std::ignore = CostOf(dataset_, spec_, plan_, ahead_.Peek());  // It checks the manifest.
    samples.push_back(ahead_.Take());
  }
  std::vector<Batch> batches = WithSortedLastHops(
      scanner_, sampler_, spec_, EdgeKeys(dataset_.info().nodes), std::move(samples));
  timer.AddTo(profile, &Profile::sampling_seconds);
  uint64_t unused = packing_.sample_bytes;
  scratch_.Claim(unused, stop);
  for (size_t first = 0; first < batches.size(); first += packing_.window) {
    const auto some =
        std::span(batches).subspan(first, std::min(packing_.window, batches.size() - first));
    unused -=
        sampled_.emplace_back(scanner_.resources(), dataset_, spec_, some, packing_.buffer_bytes)
            .SampleBytes();
  }
  scratch_.Release(unused);
}

// Copying waits for the disk, so it is not for the pool, whose threads compute needs.
void PackedSource::CopyRows(Round& round, const std::stop_token& stop, Profile& profile) {
  const RowTable features = RowTable::FeaturesOf(dataset_);
  const ScanTimer timer(scanner_);
  std::deque<RowCopier> copiers;
  for (const PackedWindow& window : round) {
    copiers.emplace_back(scanner_.resources(), packing_, window, features, packed_,
                         [&](uint64_t bytes) { scratch_.Claim(bytes, stop); });
  }
  scanner_.Scan(*features.file, BlockSet({0, features.file->bytes()}),
                [&](std::span<const Piece> pieces) {
                  for (const Piece& piece : pieces) {
                    for (RowCopier& copier : copiers) copier.Take(piece);
                  }
                });
  for (size_t i = 0; i < round.size(); ++i) round[i].rows = copiers[i].Finish();
  timer.AddTo(profile, &Profile::gather_seconds);
  ++profile.packing_passes;
}

// Each batch claims the most that any may, since the plan has room for just that.
void PackedSource::Deliver(PackedWindow window, BatchQueue& queue, const std::stop_token& stop,
                           Profile& profile) {
  BufferManager& memory = reading_.resources().memory;
  const size_t count = window.input_rows.size();
  queue.Claim(count * plan_.most_claimed, stop);
  std::vector<Batch> batches = window.ReadBatches(memory, dataset_, spec_, packing_.buffer_bytes);
  std::vector<RowRequest> requests;
  for (Batch& batch : batches) {
    AllocateInput(memory, plan_.input, batch);
    requests.push_back(RequestFor(batch, batch.sample.keys(), batch.sample.edge_weights));
  }
  RowTable table = packed_;
  table.file = window.rows.get();
  AggregateRows(reading_, table, EdgeKeys(dataset_.info().nodes), requests, profile);
  ++profile.packed_windows;
  profile.packed_bytes += window.rows->bytes();
  profile.largest_window = std::max<uint64_t>(profile.largest_window, count);
  for (Batch& batch : batches) {
    DropLastHop(batch.sample);
    queue.Push({.batch = std::move(batch), .claimed = plan_.most_claimed});
  }
  const uint64_t freed = window.SampleBytes() + BlockFile::BytesOnDisk(window.rows->bytes());
  window = {};
  scratch_.Release(freed);
}

}  // namespace sluice
