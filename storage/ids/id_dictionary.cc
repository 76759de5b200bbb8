#include "storage/ids/id_dictionary.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "storage/base/fail.h"
#include "storage/base/shares.h"
#include "storage/format/parallel_stream.h"
#include "storage/ids/id_order.h"
#include "storage/ids/id_runs.h"

namespace sluice {
namespace {

// More tables than this make more runs than the extra threads are worth.
constexpr uint64_t kMaxTables = 8;
constexpr uint64_t kLeastTableBytes = MiB(8);
constexpr uint64_t kMostTableBytes = GiB(4);  // The bytes of all tables, so that codes fit 32 bits.
constexpr uint64_t kPendingBytesPerId = 32;

// The keys of a run ascend as its ids do. A narrow key is a run, then the node after the last that
// was assigned, then whether the id has it. A wide one is a run, the id's ordinal, and its node.
constexpr int kRunShift = 41;

template <typename Key>
Key KeyOf(uint32_t run, uint64_t ordinal, NodeId next, NodeId node) {
  const uint64_t high = uint64_t{run} << kRunShift;
  if constexpr (std::is_same_v<Key, uint64_t>) {
    return high | ((next << 1) - (node != kNoNode ? 1 : 0));
  } else {
    return (Key{high | ordinal} << 64) | node;
  }
}

uint64_t RunOfKey(uint64_t key) { return key >> kRunShift; }
uint64_t RunOfKey(WideKey key) { return static_cast<uint64_t>(key >> (64 + kRunShift)); }
NodeId NodeOfKey(uint64_t key) {
  return key % 2 == 1 ? key % (uint64_t{1} << kRunShift) / 2 : kNoNode;
}
NodeId NodeOfKey(WideKey key) { return static_cast<uint64_t>(key); }

constexpr uint64_t kUnknownFlag = uint64_t{1} << 63;

// How many ids to collect before the tables take them. Each table keeps room for a whole batch, so
// only a large memory has the batches that many threads need.
size_t PendingIds(uint64_t memory, uint64_t threads) {
  return std::bit_floor(
      std::max(std::min<uint64_t>(memory / 1024, 16'384), std::min(memory / 4096, 8192 * threads)));
}

// Calls visit(id) for the ids at `places`, in order.
template <typename Visit>
void ForEachId(const IdDictionary::Fetch& fetch, Range places, const Visit& visit) {
  std::array<Cell, 256> ids;
  for (uint64_t first = places.begin; first < places.end; first += ids.size()) {
    const Range some{first, std::min<uint64_t>(first + ids.size(), places.end)};
    fetch(some, ids.data());
    for (const Cell& id : std::span(ids).first(some.size())) visit(id);
  }
}

}  // namespace

// Takes the sorted keys, and translates each chunk as soon as it has them all.
class IdDictionary::Replay {
 public:
  Replay(IdDictionary& dictionary, size_t tables, size_t batch, const BlockFile& unknown,
         const NodeSink& sink)
      : dictionary_(dictionary),
        memory_(dictionary.resources_.memory),
        tables_(tables),
        unknown_(unknown),
        sink_(sink),
        codes_file_(dictionary.codes_.FinishAndOpen()),
        numbers_file_(dictionary.numbers_.FinishAndOpen()),
        codes_(StreamOf(memory_, *codes_file_, dictionary.buffer_bytes_)),
        numbers_(StreamOf(memory_, *numbers_file_, dictionary.buffer_bytes_)),
        nodes_(memory_.AllocateArray<NodeId>(tables * std::ranges::max(dictionary.run_sizes_),
                                             "a chunk's nodes")),
        batch_(memory_.AllocateArray<NodeId>(batch, "a batch of ids")) {}

  template <typename Key>
  void Take(std::span<const Key> keys) {
    for (const Key key : keys) {
      if (RunOfKey(key) != run_) {
        if (RunOfKey(key) / tables_ != run_ / tables_) Translate();
        run_ = RunOfKey(key);
        table_ = run_ % tables_;
        unknown_in_run_ = 0;
      }
      uint32_t number = 0;
      numbers_->ReadValue(number);
      const NodeId node = NodeOfKey(key);
      nodes_[(number * tables_) + table_] =
          node != kNoNode ? node : kUnknownFlag | unknown_in_run_++;
    }
  }

  void Translate() {
    const uint64_t chunk = run_ / tables_;
    const uint64_t end = dictionary_.chunk_ends_[chunk];
    while (position_ < end) {
      const std::span<const uint32_t> codes = codes_->PeekValues<uint32_t>();
      const size_t count = std::min({codes.size(), batch_.size(), end - position_});
      const std::span<NodeId> nodes = batch_.span().first(count);
      const bool all_known = LookUp(codes.data(), nodes);
      for (size_t i = 0; !all_known && i < count; ++i) {
        if (nodes[i] < kUnknownFlag) continue;
        const uint64_t index = std::exchange(nodes[i], kNoNode) - kUnknownFlag;
        sink_.unknown(position_ + i,
                      [&] { return FindUnknown((chunk * tables_) + (codes[i] % tables_), index); });
      }
      sink_.nodes(nodes);
      codes_->Consume(count * sizeof(uint32_t));
      position_ += count;
    }
    dictionary_.resources_.monitor.Report(
        {"numbering ids", "ids", position_, dictionary_.chunk_ends_.back()});
  }

 private:
  // Fills `nodes` with those of the `codes`, and returns whether all are known.
  bool LookUp(const uint32_t* codes, std::span<NodeId> nodes) const {
    std::atomic<bool> all_known = true;
    ForEachShare(dictionary_.resources_.pool, nodes.size(), sizeof(NodeId), [&](Range share) {
      uint64_t bits = 0;
      for (size_t i = share.begin; i < share.end; ++i) bits |= nodes[i] = nodes_[codes[i]];
      if (bits >= kUnknownFlag) all_known = false;
    });
    return all_known;
  }

  std::string FindUnknown(uint64_t run, uint64_t index) const {
    const auto stream = StreamOf(memory_, unknown_, kLeastStreamBuffer);
    std::string id;
    MergeRecords({&stream, 1}, [&](const IdRecord& record) {
      if (record.run == run && index-- == 0) id = record.id;
    });
    return id;
  }

  IdDictionary& dictionary_;
  BufferManager& memory_;
  size_t tables_;
  const BlockFile& unknown_;
  const NodeSink& sink_;
  std::unique_ptr<BlockFile> codes_file_;
  std::unique_ptr<BlockFile> numbers_file_;
  std::unique_ptr<ByteStream> codes_;
  std::unique_ptr<ByteStream> numbers_;
  Array<NodeId> nodes_;  // The node of each code.
  Array<NodeId> batch_;  // The nodes on their way to the sink.
  uint64_t run_ = 0;
  uint64_t table_ = 0;
  uint64_t unknown_in_run_ = 0;
  uint64_t position_ = 0;
};

IdDictionary::IdDictionary(const Resources& resources, uint64_t memory)
    : resources_(resources),
      memory_(memory),
      buffer_bytes_(std::clamp(std::bit_floor(memory / 128), kLeastStreamBuffer, MiB(4))),
      runs_(resources, buffer_bytes_),
      codes_(resources, buffer_bytes_),
      numbers_(resources, buffer_bytes_) {
  BufferManager& manager = resources.memory;
  const size_t batch = PendingIds(memory, resources.pool.threads());
  pending_text_ = manager.AllocateArray<char>(batch * kPendingBytesPerId, "a batch of ids");
  pending_ = manager.AllocateArray<IdTable::Request>(batch, "a batch of ids");
  table_of_ = manager.AllocateArray<uint8_t>(batch, "a batch of ids");
  const uint64_t rest = std::min(
      memory - (3 * BlockFileWriter::Footprint(buffer_bytes_)) - (2 * batch * kPendingBytesPerId),
      kMostTableBytes);
  const uint64_t count = std::clamp<uint64_t>(
      rest / kLeastTableBytes, 1, std::min<uint64_t>(resources.pool.threads(), kMaxTables));
  for (uint64_t i = 0; i < count; ++i) tables_.emplace_back(manager, rest / count);
}

void IdDictionary::Add(uint64_t count, const Fetch& fetch, bool declares) {
  if (count > 0 && declares != declares_) {
    AddPending();
    declares_ = declares;
  }
  for (uint64_t done = 0; done < count;) {
    done += CopyToPending({done, count}, fetch);
    if (done < count) AddPending();
  }
}

// Copies and hashes some of the first ids at `places`, and returns how many. It takes all if they
// fit, and at least one if none are pending.
size_t IdDictionary::CopyToPending(Range places, const Fetch& fetch) {
  const auto for_each_id = [&](Range share, const auto& visit) {
    ForEachId(fetch, {places.begin + share.begin, places.begin + share.end}, visit);
  };
  const auto most_bytes = [&](Range share) {
    uint64_t bytes = 0;
    for_each_id(share, [&](const Cell& id) {
      bytes += id.kind == Cell::Kind::kText ? id.size : sizeof(Digits);
    });
    return bytes;
  };
  const auto copy = [&](Range share, Range bytes) {
    size_t at = pending_count_ + share.begin;
    char* to = pending_text_.data() + pending_bytes_ + bytes.begin;
    Digits spare;
    for_each_id(share, [&](const Cell& cell) {
      const std::string_view id = TextOf(cell, spare);
      const IdTable::Hashes hashes = IdTable::Split(id);
      table_of_[at] = (uint64_t{hashes.worker} * tables_.size()) >> 32;
      pending_[at++] = {.id = {to, id.size()}, .hash = hashes.hash};
      to += id.copy(to, id.size());
    });
  };
  const uint64_t room = pending_text_.size() - pending_bytes_;
  for (size_t count = std::min<uint64_t>(places.size(), pending_.size() - pending_count_);;) {
    const CountedShares text(resources_.pool, count, kPendingBytesPerId, most_bytes);
    if (text.total() <= room) {
      text.InParallel(copy);
      pending_count_ += count;
      pending_bytes_ += text.total();
      return count;
    }
    count = count * room / text.total() * 15 / 16;  // A few less than would fit on average.
  }
}

void IdDictionary::AddPending() {
  const size_t count = std::exchange(pending_count_, 0);
  const size_t bytes = std::exchange(pending_bytes_, 0);
  const auto has_room = [&](const IdTable& table) { return table.HasRoom(count, bytes); };
  if (!std::ranges::all_of(tables_, has_room)) EndChunk();

  resources_.pool.ParallelFor(tables_.size(), [&](size_t table, int) {
    std::array<uint32_t, 2048> chosen;
    for (size_t i = 0; i < count;) {
      size_t size = 0;
      for (; i < count && size < chosen.size(); ++i) {
        chosen[size] = i;
        size += table_of_[i] == table ? 1 : 0;
      }
      tables_[table].Add(pending_.span(), std::span(chosen).first(size), declares_);
    }
  });
  AppendInParallel(resources_.pool, codes_, count, sizeof(uint32_t),
                   [&](Range some, std::byte* out) {
                     auto* code = reinterpret_cast<uint32_t*>(out);
                     for (size_t i = some.begin; i < some.end; ++i) {
                       *code++ = (pending_[i].number * tables_.size()) + table_of_[i];
                     }
                   });
}

void IdDictionary::EndChunk() {
  resources_.monitor.CheckStop();
  if (run_sizes_.size() + tables_.size() > kMaxIdRuns) {
    Fail(ErrorKind::kBudget, "there are too many ids for --memory {}; raise it to {}MiB",
         FormatBytes(resources_.memory.BudgetFor(resources_.memory.available())),
         2 * resources_.memory.BudgetFor(resources_.memory.available()) / MiB(1));
  }
  resources_.pool.ParallelFor(tables_.size(), [&](size_t worker, int) { tables_[worker].Sort(); });
  BlockFileWriter& writer = runs_.writer();
  for (IdTable& table : tables_) {
    const auto run = static_cast<uint32_t>(run_sizes_.size());
    run_sizes_.push_back(table.size());
    table.Drain([&](std::string_view id, uint32_t number, bool declared) {
      AppendRecord(writer, {id, run, declared});
      numbers_.AppendValue(number);
    });
    runs_.EndRun();
  }
  chunk_ends_.push_back(codes_.bytes() / sizeof(uint32_t));
}

void IdDictionary::Finish(const Assign& assign, const NodeSink& sink, NodeOrder order) {
  AddPending();
  if (codes_.bytes() == 0) return;
  EndChunk();
  order == NodeOrder::kAscending ? Translate<uint64_t>(assign, sink)
                                 : Translate<WideKey>(assign, sink);
}

template <typename Key>
void IdDictionary::Translate(const Assign& assign, const NodeSink& sink) {
  const size_t tables = std::exchange(tables_, {}).size();
  const size_t batch = std::exchange(pending_, {}).size();
  ExternalSorter<Key> nodes(resources_, std::max(memory_ / 3, kLeastSortMemory),
                            numbers_.bytes() / sizeof(uint32_t));
  BlockFileWriter unknown_writer(resources_, kLeastStreamBuffer);
  Merge(assign, nodes, unknown_writer);
  const auto unknown = unknown_writer.FinishAndOpen();
  Replay replay(*this, tables, batch, *unknown, sink);
  nodes.Finish([&](std::span<const Key> keys) { replay.Take(keys); });
  replay.Translate();
}

template <typename Key>
void IdDictionary::Merge(const Assign& assign, ExternalSorter<Key>& nodes,
                         BlockFileWriter& unknown) {
  std::string id;
  bool declared = false;
  std::vector<uint32_t> holders;  // The runs that hold `id`.
  NodeId next = 0;
  uint64_t ordinal = 0;
  const auto resolve = [&] {
    const NodeId node = assign(id, declared);
    if (node != kNoNode) next = node + 1;
    for (const uint32_t run : holders) {
      nodes.Add(KeyOf<Key>(run, ordinal, next, node));
      if (node == kNoNode) AppendRecord(unknown, {id, run});
    }
    holders.clear();
    ++ordinal;
    declared = false;
  };
  const auto to_run = [&](Streams runs, BlockFileWriter& out) {
    resources_.monitor.CheckStop();
    MergeRecords(runs, [&](const IdRecord& record) { AppendRecord(out, record); });
  };
  const uint64_t total = numbers_.bytes() / sizeof(uint32_t);
  uint64_t done = 0;
  MergeRecords(runs_.Open(memory_ / 3, to_run), [&](const IdRecord& record) {
    if (record.id != id) {
      if (!holders.empty()) resolve();
      id = record.id;
    }
    holders.push_back(record.run);
    declared |= record.declared;
    if (++done % 65'536 == 0) {
      resources_.monitor.CheckStop();
      resources_.monitor.Report({"merging ids", "ids", done, total});
    }
  });
  resolve();
  runs_.Close();
}

}  // namespace sluice
