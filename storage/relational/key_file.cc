#include "storage/relational/key_file.h"

#include <algorithm>

#include "storage/base/limits.h"

namespace sluice {
namespace {

constexpr size_t kKeyTextBytes = KiB(32);

// In a block of integers, all ones stand for no key. In a block of text each entry is a 16-bit
// length and then its bytes, and an empty one is no key.
struct KeyBlockHeader {
  uint32_t count = 0;
  uint32_t width = 0;  // The bytes of an integer, or 0 for text.
};

void AppendIntegerBlock(BlockFileWriter& file, std::span<const uint64_t> values) {
  const auto narrow = [](uint64_t value) { return value + 1 <= UINT32_MAX; };
  const KeyBlockHeader header{static_cast<uint32_t>(values.size()),
                              std::ranges::all_of(values, narrow) ? 4U : 8U};
  file.AppendValue(header);
  AppendIds(file, header.width, values);
}

void AppendTextBlock(BlockFileWriter& file, std::span<const Cell> keys, KeyStats& stats) {
  stats.integers = false;
  file.AppendValue(KeyBlockHeader{.count = static_cast<uint32_t>(keys.size())});
  Digits spare;
  for (const Cell& key : keys) {
    const std::string_view text = key.null() ? "" : TextOf(key, spare);
    file.AppendValue(static_cast<uint16_t>(text.size()));
    file.Append(BytesOf(text));
    stats.present += key.null() ? 0 : 1;
  }
}

std::span<uint64_t> ReadIntegerBlock(ByteStream& stream, KeyBlockHeader header,
                                     std::span<uint64_t> room) {
  const std::span<uint64_t> values = ReadIds(stream, header.width, room.first(header.count));
  if (header.width == sizeof(uint32_t)) std::ranges::replace(values, UINT32_MAX, kNoNode);
  return values;
}

}  // namespace

void AppendKeys(BlockFileWriter& file, std::span<const Cell> keys, KeyStats& stats) {
  const auto is_integer = [](const Cell& key) {
    return key.null() || (key.kind == Cell::Kind::kUnsigned && key.bits != kNoNode);
  };
  std::array<uint64_t, kKeysPerBlock> values;
  while (!keys.empty()) {
    const std::span<const Cell> block = keys.first(std::min(keys.size(), values.size()));
    keys = keys.subspan(block.size());
    if (!std::ranges::all_of(block, is_integer)) {
      AppendTextBlock(file, block, stats);
      continue;
    }
    for (size_t i = 0; i < block.size(); ++i) {
      values[i] = block[i].null() ? kNoNode : block[i].bits;
      if (block[i].null()) continue;
      stats.ascending &= stats.present++ == 0 || values[i] > stats.largest;
      stats.smallest = std::min(stats.smallest, values[i]);
      stats.largest = std::max(stats.largest, values[i]);
    }
    AppendIntegerBlock(file, std::span(values).first(block.size()));
  }
}

void NodeListWriter::Flush() {
  if (size_ > 0) AppendIntegerBlock(file_, std::span(block_).first(std::exchange(size_, 0)));
}

uint64_t KeyCursor::Footprint(uint64_t buffer_bytes) {
  return ByteStream::Footprint(buffer_bytes) + ChargeFor<Cell>(kKeysPerBlock) +
         ChargeFor<uint64_t>(kKeysPerBlock) + ChargeFor<char>(kKeyTextBytes);
}

KeyCursor::KeyCursor(BufferManager& memory, const BlockFile& file, uint64_t buffer_bytes)
    : stream_(StreamOf(memory, file, buffer_bytes)),
      cells_(memory.AllocateArray<Cell>(kKeysPerBlock, "a batch of keys")),
      integers_(memory.AllocateArray<uint64_t>(kKeysPerBlock, "a batch of keys")),
      text_(memory.AllocateArray<char>(kKeyTextBytes, "a batch of keys")) {}

std::span<const Cell> KeyCursor::Next() {
  size_t count = 0;
  if (texts_left_ == 0) {
    KeyBlockHeader header;
    if (!stream_->ReadValue(header)) return {};
    if (header.width > 0) {
      for (const uint64_t value : ReadIntegerBlock(*stream_, header, integers_.span())) {
        cells_[count++] = value == kNoNode ? Cell{} : Cell::Unsigned(value);
      }
      return cells_.span().first(count);
    }
    texts_left_ = header.count;
  }
  for (size_t used = 0; texts_left_ > 0 && used + kMaxIdBytes <= text_.size(); --texts_left_) {
    uint16_t size = 0;
    stream_->ReadValue(size);
    stream_->Read(std::as_writable_bytes(text_.span().subspan(used, size)));
    cells_[count++] = Cell::Text({&text_[used], size});
    used += size;
  }
  return cells_.span().first(count);
}

std::span<uint64_t> ReadIntegerKeys(ByteStream& stream, std::span<uint64_t, kKeysPerBlock> room) {
  KeyBlockHeader header;
  if (!stream.ReadValue(header)) return {};
  return ReadIntegerBlock(stream, header, room);
}

}  // namespace sluice
