#include "engine/partition/paged_array.h"

#include <cstring>
#include <numeric>

#include "engine/partition/pager.h"
#include "storage/format/block_stream.h"

namespace sluice::partition {
namespace {

// Picked entries that are further apart than this many pages get a read each.
constexpr uint64_t kMostGapPages = 16;

// The fewest entries that fill whole blocks.
struct Page {
  explicit Page(uint32_t bits)
      : entries(8 * kBlockBytes / std::gcd<uint64_t>(bits, 8 * kBlockBytes)),
        bytes(entries * bits / 8) {}

  uint64_t entries;
  uint64_t bytes;
};

// Copies between `picked`, which has an entry for each of `nodes`, and `pages`, which start at the
// node `first`.
void CopyPicked(std::span<const uint64_t> nodes, uint32_t bits, std::byte* picked, std::byte* pages,
                uint64_t first, bool to_pages) {
  const auto copy = [&](auto size) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      std::byte* const in_page = pages + ((nodes[i] - first) * size);
      std::byte* const apart = picked + (i * size);
      std::memcpy(to_pages ? in_page : apart, to_pages ? apart : in_page, size);
    }
  };
  if (bits == 16) return copy(std::integral_constant<size_t, 2>());
  if (bits == 32) return copy(std::integral_constant<size_t, 4>());
  if (bits > 1) return copy(size_t{bits / 8});
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::byte& eight = pages[(nodes[i] - first) / 8];
    const uint64_t bit = nodes[i] % 8;
    if (to_pages) {
      eight = (eight & ~(std::byte{1} << bit)) | (picked[i] << bit);
    } else {
      picked[i] = (eight >> bit) & std::byte{1};
    }
  }
}

}  // namespace

uint64_t PagedArray::Footprint(uint64_t nodes, uint32_t bits) {
  const Page page(bits);
  return BufferManager::Charge((CeilDiv(nodes, page.entries) + 1) * page.bytes);
}

uint64_t PagedArray::PickedFootprint(uint64_t nodes, uint32_t bits) {
  return BufferManager::Charge(nodes * CeilDiv(bits, 8));
}

PagedArray::PagedArray(Pager& pager, uint64_t nodes, uint32_t bits, Visits visits, Saved source)
    : resources_(&pager.job().resources), nodes_(nodes), bits_(bits), source_(std::move(source)) {
  std::optional<Reservation> room = pager.Admit(nodes, Footprint(nodes, bits), visits);
  resident_ = room.has_value();
  if (!room) return;
  room_ = std::move(*room);
  Load({0, nodes});
}

void PagedArray::Hold(Range range) const {
  if (!resident_) Load(range);
}

void PagedArray::Release(bool changed) const {
  if (resident_) return;
  if (changed) {
    OpenScratch();
    Write(first_ * bits_ / 8, held_.span());
  }
  held_ = {};
  count_ = 0;
}

void PagedArray::Pick(const Selection& selection) const {
  if (resident_) return;
  selection_ = &selection;
  picked_ =
      resources_->memory.Allocate(selection.nodes().size() * CeilDiv(bits_, 8), "partitioning");
  TransferPicked(/*to_file=*/false);
}

void PagedArray::PutBack(bool changed) const {
  if (resident_) return;
  if (changed) {
    OpenScratch();
    TransferPicked(/*to_file=*/true);
  }
  picked_ = {};
  selection_ = nullptr;
}

Saved PagedArray::Save(const Pager& pager) const {
  BlockFileWriter writer(*resources_, Job::kWriteBufferBytes);
  const uint64_t size = bits_ / 8;
  pager.Sweep(nodes_, {Reads(*this)}, [&](Range range) {
    writer.Append(held_.span().subspan(HeldIndex(range.begin) * size, range.size() * size));
  });
  return writer.FinishAndOpen();
}

size_t PagedArray::PickedIndex(Node node) const { return selection_->IndexOf(node); }

void PagedArray::Load(Range range) const {
  const Page page(bits_);
  const Range pages{range.begin / page.entries, (range.end / page.entries) + 1};
  held_ = {};
  held_ = resources_->memory.Allocate(pages.size() * page.bytes, "partitioning");
  first_ = pages.begin * page.entries;
  count_ = pages.size() * page.entries;
  Read(pages.begin * page.bytes, held_.span());
}

void PagedArray::Read(uint64_t offset, std::span<std::byte> out) const {
  resources_->monitor.CheckStop();
  const uint64_t source_bytes = source_ ? source_->blocks() * kBlockBytes : 0;
  const uint64_t end = scratch_ ? scratch_bytes_ : source_bytes;
  const std::span<std::byte> stored = out.first(std::min(out.size(), end - std::min(end, offset)));
  if (!stored.empty()) {
    scratch_ ? scratch_->ReadExactly(offset, stored) : ReadBlocks(*source_, offset, stored);
  }
  std::memset(out.data() + stored.size(), 0, out.size() - stored.size());
}

void PagedArray::Write(uint64_t offset, std::span<const std::byte> bytes) const {
  scratch_->WriteAt(offset, bytes);
  scratch_bytes_ = std::max(scratch_bytes_, offset + bytes.size());
}

void PagedArray::OpenScratch() const {
  if (scratch_) return;
  scratch_ = resources_->scratch.Create(Access::kDirect);
  if (!source_) return;
  const Buffer buffer = resources_->memory.Allocate(kTransferBytes, "partitioning");
  const uint64_t end = source_->blocks() * kBlockBytes;
  for (uint64_t offset = 0; offset < end; offset += buffer.size()) {
    const std::span<std::byte> bytes = buffer.span().first(std::min(buffer.size(), end - offset));
    ReadBlocks(*source_, offset, bytes);
    Write(offset, bytes);
  }
}

void PagedArray::TransferPicked(bool to_file) const {
  const Page page(bits_);
  const std::span<const uint64_t> all = selection_->nodes();
  const Buffer buffer = resources_->memory.Allocate(kTransferBytes, "partitioning");
  for (size_t begin = 0, end = 0; begin < all.size(); begin = end) {
    const uint64_t first = RoundDown(all[begin], page.entries);
    const uint64_t limit = first + (buffer.size() / page.bytes * page.entries);
    for (end = begin + 1; end < all.size() && all[end] < limit; ++end) {
      if (all[end] - all[end - 1] > kMostGapPages * page.entries) break;
    }
    const uint64_t offset = first / page.entries * page.bytes;
    const std::span<std::byte> pages =
        buffer.span().first((((all[end - 1] - first) / page.entries) + 1) * page.bytes);
    Read(offset, pages);
    CopyPicked(all.subspan(begin, end - begin), bits_, picked_.data() + (begin * CeilDiv(bits_, 8)),
               pages.data(), first, to_file);
    if (to_file) Write(offset, pages);
  }
}

}  // namespace sluice::partition
