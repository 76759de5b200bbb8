#include "storage/ids/id_dictionary.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "storage/base/fail.h"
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

}  // namespace

// Takes the sorted keys, and translates each chunk as soon as it has them all.
class IdDictionary::Replay {
 public:
  Replay(IdDictionary& dictionary, size_t tables, const BlockFile& unknown, const NodeSink& sink)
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
                                             "a chunk's nodes")) {}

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
    std::array<uint64_t, 2048> codes;
    std::array<NodeId, codes.size()> nodes;
    while (position_ < end) {
      const size_t count = std::min(codes.size(), end - position_);
      ReadIds(*codes_, sizeof(uint32_t), std::span(codes).first(count));
      for (size_t i = 0; i < count; ++i) nodes[i] = nodes_[codes[i]];
      for (size_t i = 0; i < count; ++i) {
        if (nodes[i] < kUnknownFlag) continue;
        const uint64_t index = std::exchange(nodes[i], kNoNode) - kUnknownFlag;
        sink_.unknown(position_ + i,
                      [&] { return FindUnknown((chunk * tables_) + (codes[i] % tables_), index); });
      }
      sink_.nodes(std::span(nodes).first(count));
      position_ += count;
    }
    dictionary_.resources_.monitor.Report(
        {"numbering ids", "ids", position_, dictionary_.chunk_ends_.back()});
  }

 private:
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
  const size_t batch = std::min<uint64_t>(std::bit_floor(memory / 1024), 16'384);
  pending_text_ = manager.AllocateArray<char>(batch * kPendingBytesPerId, "a batch of ids");
  pending_ = manager.AllocateArray<IdTable::Request>(batch, "a batch of ids");
  table_of_ = manager.AllocateArray<uint32_t>(batch, "a batch of ids");
  chosen_ = manager.AllocateArray<uint32_t>(batch, "a batch of ids");
  const uint64_t rest = std::min(
      memory - (3 * BlockFileWriter::Footprint(buffer_bytes_)) - (2 * batch * kPendingBytesPerId),
      kMostTableBytes);
  const uint64_t count = std::clamp<uint64_t>(
      rest / kLeastTableBytes, 1, std::min<uint64_t>(resources.pool.threads(), kMaxTables));
  for (uint64_t i = 0; i < count; ++i) tables_.emplace_back(manager, rest / count);
}

void IdDictionary::Add(std::string_view id, bool declares) {
  if (pending_count_ == pending_.size() || pending_bytes_ + id.size() > pending_text_.size() ||
      declares != declares_) {
    AddPending();
    declares_ = declares;
  }
  char* const copy = &pending_text_[pending_bytes_];
  std::memcpy(copy, id.data(), id.size());
  pending_bytes_ += id.size();
  const IdTable::Hashes hashes = IdTable::Split(id);
  table_of_[pending_count_] = (uint64_t{hashes.worker} * tables_.size()) >> 32;
  pending_[pending_count_++] = {.id = {copy, id.size()}, .hash = hashes.hash};
}

void IdDictionary::AddPending() {
  const size_t count = std::exchange(pending_count_, 0);
  const size_t bytes = std::exchange(pending_bytes_, 0);
  const auto has_room = [&](const IdTable& table) { return table.HasRoom(count, bytes); };
  if (!std::ranges::all_of(tables_, has_room)) EndChunk();

  std::array<uint32_t, kMaxTables + 1> starts{};
  for (size_t i = 0; i < count; ++i) ++starts[table_of_[i] + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto next = starts;
  for (size_t i = 0; i < count; ++i) chosen_[next[table_of_[i]]++] = i;
  resources_.pool.ParallelFor(tables_.size(), [&](size_t worker, int) {
    const auto chosen = chosen_.span().subspan(starts[worker], starts[worker + 1] - starts[worker]);
    tables_[worker].Add(pending_.span(), chosen, declares_);
  });
  for (size_t i = 0; i < count; ++i) {
    codes_.AppendValue(static_cast<uint32_t>((pending_[i].number * tables_.size()) + table_of_[i]));
  }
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
  ExternalSorter<Key> nodes(resources_, std::max(memory_ / 3, kLeastSortMemory),
                            numbers_.bytes() / sizeof(uint32_t));
  BlockFileWriter unknown_writer(resources_, kLeastStreamBuffer);
  Merge(assign, nodes, unknown_writer);
  const auto unknown = unknown_writer.FinishAndOpen();
  Replay replay(*this, tables, *unknown, sink);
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
