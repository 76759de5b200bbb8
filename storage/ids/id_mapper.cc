#include "storage/ids/id_mapper.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>

#include "storage/base/shares.h"
#include "storage/format/parallel_stream.h"
#include "storage/ids/id_order.h"

namespace sluice {
namespace {

// Sixty-four possible ids, side by side so that numbering one touches one cache line.
struct BitmapWord {
  uint64_t present;
  // The first id's ordinal. While marking: the bits of the ids that were declared.
  uint64_t ordinal;
};

// Any thread may call it. Most bits are set already, and a load leaves the cache line shared.
void SetBit(uint64_t& word, uint64_t bit) {
  const std::atomic_ref<uint64_t> shared(word);
  if ((shared.load(std::memory_order_relaxed) & bit) == 0) {
    shared.fetch_or(bit, std::memory_order_relaxed);
  }
}

// The largest of `ids`, if all are integers of no sign.
std::optional<uint64_t> LargestOf(ThreadPool& pool, const Concatenation<const Cell>& ids) {
  std::mutex mutex;
  uint64_t largest = 0;
  bool all_unsigned = true;
  ForEachShare(pool, ids.size(), sizeof(uint32_t), [&](Range share) {
    ids.ForEach(share, [&](std::span<const Cell> some, uint64_t) {
      uint64_t most = 0;
      bool integers = true;
      for (const Cell& id : some) {
        integers &= id.kind == Cell::Kind::kUnsigned;
        most = std::max(most, id.bits);
      }
      const std::scoped_lock lock(mutex);
      largest = std::max(largest, most);
      all_unsigned &= integers;
    });
  });
  return all_unsigned ? std::optional(largest) : std::nullopt;
}

template <typename Integer>
void AppendIntegers(ThreadPool& pool, BlockFileWriter& writer,
                    const Concatenation<const Cell>& ids) {
  AppendInParallel(pool, writer, ids.size(), sizeof(Integer), [&](Range share, std::byte* out) {
    ids.ForEach(share, [&](std::span<const Cell> some, uint64_t position) {
      std::ranges::transform(some, reinterpret_cast<Integer*>(out) + (position - share.begin),
                             [](const Cell& id) { return static_cast<Integer>(id.bits); });
    });
  });
}

}  // namespace

IdMapper::IdMapper(const Resources& resources, uint64_t memory)
    : resources_(resources),
      memory_(memory),
      buffer_bytes_(StreamBufferBytes(resources.memory)),
      batch_(std::min(ParallelBatchBytes(resources), std::bit_floor(memory / 16)) / sizeof(NodeId)),
      integer_writer_(std::make_unique<BlockFileWriter>(resources, buffer_bytes_)) {}

void IdMapper::Add(const Concatenation<const Cell>& ids, bool declares) {
  if (const auto largest = dictionary_ ? std::nullopt : LargestOf(resources_.pool, ids)) {
    if (declares) declared_ += ids.size();
    NoteIntegers(ids, *largest);
    return;
  }
  const auto fetch = [&](Range places, Cell* out) { ids.Copy(places, out); };
  dictionary().Add(ids.size(), fetch, declares);
}

// `largest` is the largest of `ids`.
void IdMapper::NoteIntegers(const Concatenation<const Cell>& ids, uint64_t largest) {
  BlockFileWriter& writer = *integer_writer_;
  largest_ = std::max(largest_, largest);
  if (largest_ <= UINT32_MAX) {
    AppendIntegers<uint32_t>(resources_.pool, writer, ids);
    narrow_ += ids.size();
    return;
  }
  if (writer.bytes() % sizeof(uint64_t) != 0) writer.AppendValue(uint32_t{0});  // Padding.
  AppendIntegers<uint64_t>(resources_.pool, writer, ids);
}

std::optional<uint64_t> IdMapper::largest() const {
  return dictionary_ ? std::nullopt : std::optional(largest_);
}

// Calls visit(ids, position) for batches of the sequence, in order. `ids` is a span of narrow or of
// wide integers, of which either all were declared or none.
template <typename Visit>
void IdMapper::ReplayIntegers(const Visit& visit) {
  if (integer_writer_) integers_ = std::exchange(integer_writer_, nullptr)->FinishAndOpen();
  const auto stream = StreamOf(resources_.memory, *integers_, buffer_bytes_);
  uint64_t position = 0;
  const auto take = [&]<typename Integer>(std::span<const Integer> ready, uint64_t most) {
    resources_.monitor.CheckStop();
    resources_.monitor.Report({"numbering ids", "bytes", stream->position(), integers_->bytes()});
    if (position < declared_) most = std::min(most, declared_ - position);
    const auto ids = ready.first(std::min<uint64_t>({ready.size(), batch_, most}));
    visit(ids, position);
    stream->Consume(ids.size_bytes());
    position += ids.size();
  };
  while (position < narrow_) take(stream->PeekValues<uint32_t>(), narrow_ - position);
  stream->Skip(stream->position() % sizeof(uint64_t));
  while (!stream->Peek().empty()) take(stream->PeekValues<uint64_t>(), UINT64_MAX);
}

template <typename Translate>
void IdMapper::TranslateIntegers(const Translate& translate, const NodeSink& sink) {
  const auto batch = resources_.memory.AllocateArray<NodeId>(batch_, "a batch of ids");
  ReplayIntegers([&](auto ids, uint64_t position) {
    const std::span<NodeId> nodes = batch.span().first(ids.size());
    std::atomic<bool> all_known = true;
    ForEachShare(resources_.pool, ids.size(), sizeof(NodeId), [&](Range share) {
      bool known = true;
      for (size_t i = share.begin; i < share.end; ++i) {
        nodes[i] = translate(ids[i]);
        known &= nodes[i] != kNoNode;
      }
      if (!known) all_known = false;
    });
    for (size_t i = all_known ? ids.size() : 0; i < ids.size(); ++i) {
      if (nodes[i] == kNoNode) sink.unknown(position + i, [&] { return std::to_string(ids[i]); });
    }
    sink.nodes(nodes);
  });
  integers_.reset();
}

IdDictionary& IdMapper::dictionary() {
  if (dictionary_) return *dictionary_;
  dictionary_ = std::make_unique<IdDictionary>(resources_, memory_);
  ReplayIntegers([&](auto ids, uint64_t position) {
    const auto fetch = [&](Range places, Cell* out) {
      std::ranges::transform(ids.subspan(places.begin, places.size()), out, Cell::Unsigned);
    };
    dictionary_->Add(ids.size(), fetch, position < declared_);
  });
  integers_.reset();
  return *dictionary_;
}

void IdMapper::Map(const IdDictionary::Assign& assign, const NodeSink& sink, NodeOrder order) {
  dictionary().Finish(assign, sink, order);
  dictionary_.reset();
}

void IdMapper::MapToRows(uint64_t first, uint64_t nodes, const NodeSink& sink) {
  if (dictionary_) {
    Map([&](std::string_view id, bool) { return RowOf(id, first, nodes); }, sink,
        NodeOrder::kAscending);
    return;
  }
  TranslateIntegers([=](uint64_t id) { return id - first < nodes ? id - first : kNoNode; }, sink);
}

uint64_t IdMapper::MapToOrdinals(IdWriter& writer, bool only_declared, const NodeSink& sink) {
  uint64_t undeclared = 0;
  const uint64_t words = (largest_ / 64) + 1;
  // A bitmap must fit beside a batch, and must not be much larger than the ids that it numbers.
  const uint64_t room = LargestBufferWithin(memory_ - ChargeFor<NodeId>(batch_));
  if (dictionary_ ||
      words > std::min(room, MiB(1) + (4 * integer_writer_->bytes())) / sizeof(BitmapWord)) {
    const auto assign = [&](std::string_view id, bool declared) {
      undeclared += declared ? 0 : 1;
      return declared || !only_declared ? writer.Add(id) : kNoNode;
    };
    Map(assign, sink, NodeOrder::kAscending);
    return undeclared;
  }

  const auto bitmap = resources_.memory.AllocateArray<BitmapWord>(words, "a bitmap of ids");
  ForEachShare(resources_.pool, words, sizeof(BitmapWord),
               [&](Range share) { std::fill_n(&bitmap[share.begin], share.size(), BitmapWord{}); });
  ReplayIntegers([&](auto ids, uint64_t position) {
    const bool declares = position < declared_;
    ForEachShare(resources_.pool, ids.size(), sizeof(NodeId), [&](Range share) {
      for (const uint64_t id : ids.subspan(share.begin, share.size())) {
        BitmapWord& word = bitmap[id / 64];
        SetBit(word.present, uint64_t{1} << (id % 64));
        if (declares) SetBit(word.ordinal, uint64_t{1} << (id % 64));
      }
    });
  });
  for (uint64_t i = 0; i < words; ++i) {
    BitmapWord& word = bitmap[i];
    undeclared += std::popcount(word.present & ~word.ordinal);
    word = {.present = only_declared ? word.ordinal : word.present, .ordinal = writer.size()};
    for (uint64_t bits = word.present; bits != 0; bits &= bits - 1) {
      writer.Add((64 * i) + std::countr_zero(bits));
    }
  }
  const auto ordinal = [words = bitmap.data()](uint64_t id) {
    const uint64_t up_to_id = words[id / 64].present << (63 - (id % 64));
    return up_to_id >> 63 != 0 ? words[id / 64].ordinal + std::popcount(up_to_id) - 1 : kNoNode;
  };
  TranslateIntegers(ordinal, sink);
  return undeclared;
}

}  // namespace sluice
