#include "storage/ids/id_mapper.h"

#include <algorithm>
#include <array>
#include <bit>

#include "storage/ids/id_order.h"

namespace sluice {
namespace {

// Integers are noted in blocks, each as narrow as its values allow.
constexpr size_t kBlockValues = 2048;

struct BlockHeader {
  uint32_t count;
  uint32_t width;
};

// Sixty-four possible ids, side by side so that numbering one touches one cache line.
struct BitmapWord {
  uint64_t present;
  // The first id's ordinal. While marking: the bits of the ids that were declared.
  uint64_t ordinal;
};

}  // namespace

IdMapper::IdMapper(const Resources& resources, uint64_t memory)
    : resources_(resources),
      memory_(memory),
      buffer_bytes_(StreamBufferBytes(resources.memory)),
      integer_writer_(std::make_unique<BlockFileWriter>(resources, buffer_bytes_)) {}

void IdMapper::Add(std::span<const Cell> ids, bool declares) {
  const auto is_unsigned = [](const Cell& id) { return id.kind == Cell::Kind::kUnsigned; };
  if (dictionary_ || !std::ranges::all_of(ids, is_unsigned)) {
    IdDictionary& text = dictionary();
    Digits spare;
    for (const Cell& id : ids) text.Add(TextOf(id, spare), declares);
    return;
  }
  if (declares) declared_ += ids.size();
  std::array<uint64_t, kBlockValues> values;
  while (!ids.empty()) {
    const auto block = std::span(values).first(std::min(values.size(), ids.size()));
    uint64_t largest = 0;
    for (size_t i = 0; i < block.size(); ++i) largest = std::max(largest, block[i] = ids[i].bits);
    const BlockHeader header{static_cast<uint32_t>(block.size()), largest > UINT32_MAX ? 8U : 4U};
    integer_writer_->AppendValue(header);
    AppendIds(*integer_writer_, header.width, block);
    largest_ = std::max(largest_, largest);
    ids = ids.subspan(block.size());
  }
}

std::optional<uint64_t> IdMapper::largest() const {
  return dictionary_ ? std::nullopt : std::optional(largest_);
}

void IdMapper::ReplayIntegers(const Visitor& visit) {
  if (integer_writer_) integers_ = std::exchange(integer_writer_, nullptr)->FinishAndOpen();
  const auto stream = StreamOf(resources_.memory, *integers_, buffer_bytes_);
  std::array<uint64_t, kBlockValues> values;
  uint64_t position = 0;
  for (BlockHeader header{}; stream->ReadValue(header); position += header.count) {
    resources_.monitor.CheckStop();
    resources_.monitor.Report({"numbering ids", "bytes", stream->position(), integers_->bytes()});
    visit(ReadIds(*stream, header.width, std::span(values).first(header.count)), position);
  }
}

template <typename Translate>
void IdMapper::TranslateIntegers(const Translate& translate, const NodeSink& sink) {
  ReplayIntegers([&](std::span<uint64_t> values, uint64_t position) {
    for (size_t i = 0; i < values.size(); ++i) {
      const uint64_t id = values[i];
      values[i] = translate(id);
      if (values[i] == kNoNode) sink.unknown(position + i, [id] { return std::to_string(id); });
    }
    sink.nodes(values);
  });
  integers_.reset();
}

IdDictionary& IdMapper::dictionary() {
  if (dictionary_) return *dictionary_;
  dictionary_ = std::make_unique<IdDictionary>(resources_, memory_);
  ReplayIntegers([&](std::span<uint64_t> values, uint64_t position) {
    Digits spare;
    for (const uint64_t id : values) {
      dictionary_->Add(TextOf(Cell::Unsigned(id), spare), position++ < declared_);
    }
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
  // A bitmap must fit, and must not be much larger than the ids that it numbers.
  if (dictionary_ ||
      words > std::min(LargestBufferWithin(memory_), MiB(1) + (4 * integer_writer_->bytes())) /
                  sizeof(BitmapWord)) {
    const auto assign = [&](std::string_view id, bool declared) {
      undeclared += declared ? 0 : 1;
      return declared || !only_declared ? writer.Add(id) : kNoNode;
    };
    Map(assign, sink, NodeOrder::kAscending);
    return undeclared;
  }

  const auto bitmap = resources_.memory.AllocateArray<BitmapWord>(words, "a bitmap of ids");
  std::ranges::fill(bitmap, BitmapWord{});
  ReplayIntegers([&](std::span<uint64_t> values, uint64_t position) {
    const uint64_t declares = position < declared_ ? 1 : 0;  // No block spans two calls of Add.
    for (const uint64_t id : values) {
      bitmap[id / 64].present |= uint64_t{1} << (id % 64);
      bitmap[id / 64].ordinal |= declares << (id % 64);
    }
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
