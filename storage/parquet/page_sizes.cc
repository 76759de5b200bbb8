// A page header is the struct PageHeader of parquet.thrift, in Thrift's compact protocol. Arrow
// does not show one without reading its page.
#include "storage/parquet/page_sizes.h"

#include <parquet/metadata.h>

#include <algorithm>
#include <array>
#include <optional>

#include "sluice/runtime.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {
namespace {

// For each string of a dictionary, Arrow keeps a pointer, a length and an offset.
constexpr uint64_t kDictionaryEntryBytes = 20;

struct PageHeader {
  uint64_t unpacked_bytes = 0;
  uint64_t stored_bytes = 0;
  std::optional<uint64_t> dictionary_entries;
};

class PageHeaderReader {
 public:
  PageHeaderReader(const File& file, uint64_t position) : file_(file), position_(position) {}

  uint64_t position() const { return position_; }

  // Reads the next header, and steps over its page. Nothing if the header is damaged.
  std::optional<PageHeader> Next() {
    constexpr int kUnpackedSize = 2;
    constexpr int kStoredSize = 3;
    constexpr int kDictionaryHeader = 7;
    constexpr int kEntryCount = 1;
    PageHeader header;
    ReadStruct(0, [&](int outer, int field, uint64_t value) {
      if (outer == 0 && field == kUnpackedSize) header.unpacked_bytes = value;
      if (outer == 0 && field == kStoredSize) header.stored_bytes = value;
      if (outer == kDictionaryHeader && field == kEntryCount) header.dictionary_entries = value;
    });
    position_ += header.stored_bytes;
    return damaged_ ? std::nullopt : std::optional(header);
  }

 private:
  // The types that a page header uses.
  enum Type { kStop = 0, kTrue = 1, kFalse = 2, kInt32 = 5, kInt64 = 6, kBinary = 8, kStruct = 12 };
  static constexpr int kMostDepth = 4;

  // Calls visit(outer, field, value) for each int32, where `outer` is the field that holds its
  // struct, or 0.
  template <typename Visit>
  void ReadStruct(int outer, const Visit& visit, int depth = 0) {
    for (int field = 0; !damaged_;) {
      const uint8_t tag = Byte();
      const int type = tag % 16;
      if (type == kStop) return;
      field = tag / 16 > 0 ? field + (tag / 16) : Size() % 256;
      if (type == kInt32) {
        visit(outer, field, Size());
      } else if (type == kInt64) {
        Varint();
      } else if (type == kBinary) {
        const uint32_t length = Varint();
        position_ += length;
      } else if (type == kStruct && depth < kMostDepth) {
        ReadStruct(field, visit, depth + 1);
      } else if (type != kTrue && type != kFalse) {
        damaged_ = true;
      }
    }
  }

  // Integers are zigzag coded, and those that we use are not negative.
  uint32_t Size() { return static_cast<uint32_t>(Varint()) / 2; }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = Byte();
      value |= uint64_t{byte % 128U} << shift;
      if (byte < 128) break;
    }
    return value;
  }

  uint8_t Byte() {
    if (position_ - buffer_start_ >= buffered_) {
      buffer_start_ = position_;
      buffered_ = file_.ReadAt(position_, buffer_);
    }
    damaged_ |= buffered_ == 0;
    return damaged_ ? 0 : static_cast<uint8_t>(buffer_[position_++ - buffer_start_]);
  }

  const File& file_;
  uint64_t position_;
  std::array<std::byte, 512> buffer_{};
  uint64_t buffer_start_ = 0;
  size_t buffered_ = 0;
  bool damaged_ = false;
};

}  // namespace

PageSizes MeasurePages(const File& file, const parquet::ColumnChunkMetaData& chunk) {
  uint64_t begin = chunk.data_page_offset();
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0)
    begin = std::min<uint64_t>(begin, chunk.dictionary_page_offset());
  const uint64_t file_bytes = file.Size();
  const uint64_t end = std::min(begin + chunk.total_compressed_size(), file_bytes);
  const bool packed = chunk.compression() != parquet::Compression::UNCOMPRESSED;
  const auto charge = BufferManager::Charge;
  PageSizes sizes;
  uint64_t dictionary = 0;
  for (PageHeaderReader reader(file, begin); reader.position() < end;) {
    const std::optional<PageHeader> page = reader.Next();
    if (!page || reader.position() > file_bytes) break;
    if (page->dictionary_entries) {
      const bool strings = chunk.type() == parquet::Type::BYTE_ARRAY ||
                           chunk.type() == parquet::Type::FIXED_LEN_BYTE_ARRAY;
      dictionary = charge(page->unpacked_bytes) +
                   charge(strings ? *page->dictionary_entries * kDictionaryEntryBytes : 0);
    }
    // The buffer of an earlier page lives until this one's is filled. A packed page is unpacked
    // into it, if it is large enough.
    const bool grows = packed && page->unpacked_bytes > sizes.largest_page;
    sizes.footprint = std::max(sizes.footprint, dictionary + charge(sizes.largest_page) +
                                                    charge(page->stored_bytes) +
                                                    charge(grows ? page->unpacked_bytes : 0));
    sizes.largest_page = std::max(sizes.largest_page, page->unpacked_bytes);
  }
  return sizes;
}

}  // namespace sluice
