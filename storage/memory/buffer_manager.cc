#include "storage/memory/buffer_manager.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "sluice/runtime.h"
#include "storage/base/arithmetic.h"
#include "storage/base/block_size.h"
#include "storage/base/fail.h"
#include "storage/memory/page_pool.h"

namespace sluice {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kHugePage = MiB(2);
// Buffers of less than a page come from malloc, those up to this size from a PagePool, and the rest
// are mappings of their own.
constexpr uint64_t kLeastMapping = PagePool::kEndBytes;
// Mappings up to this size are charged by the page; larger ones by the huge page.
constexpr uint64_t kMostSmallPages = MiB(1) + KiB(512);
// The cache leaves this fraction more than the peak of working memory, so that idle mappings of
// several sizes can stay and be reused.
constexpr uint64_t kIdleMargin = 8;
// A process's overhead is measured, and differs a little with its environment and its arguments. A
// budget that we suggest must do next time too.
constexpr uint64_t kOverheadVariation = MiB(2);

// A mapping spans more addresses than it is charged for, so that it can be reused for any buffer
// of its size class. Pages beyond the charge are never resident.
uint64_t AddressSpan(uint64_t charge) {
  if (charge < kHugePage) return std::min(std::bit_ceil(charge), kMostSmallPages);
  return std::bit_ceil(charge);
}

std::byte* Map(uint64_t charge) {
  const uint64_t span = AddressSpan(charge);
  const bool huge = charge >= kHugePage;
  const uint64_t padding = huge ? kHugePage : 0;
  void* mapped = mmap(nullptr, span + padding, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* data = static_cast<std::byte*>(mapped);
  if (huge) {
    const uint64_t head = -reinterpret_cast<uintptr_t>(data) % kHugePage;
    if (head > 0) munmap(data, head);
    data += head;
    munmap(data + span, padding - head);
  }
  madvise(data, span, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);  // Advice only.
  return data;
}

uint64_t Distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

}  // namespace

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  if (this != &other) {
    if (manager_ != nullptr) manager_->Release(bytes_);
    manager_ = std::exchange(other.manager_, nullptr);
    bytes_ = other.bytes_;
  }
  return *this;
}

Reservation::~Reservation() {
  if (manager_ != nullptr) manager_->Release(bytes_);
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  if (this != &other) {
    if (manager_ != nullptr) manager_->Free(*this);
    manager_ = std::exchange(other.manager_, nullptr);
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    for_cache_ = other.for_cache_;
  }
  return *this;
}

Buffer::~Buffer() {
  if (manager_ != nullptr) manager_->Free(*this);
}

BufferManager::BufferManager(uint64_t budget, uint64_t overhead, std::string_view flag,
                             uint64_t past_peak)
    : budget_(budget),
      overhead_(overhead),
      past_peak_(past_peak),
      limit_(budget < past_peak ? 0 : budget - std::min(budget, overhead)),
      flag_(flag),
      pool_(std::make_unique<PagePool>()) {}

BufferManager::~BufferManager() {
  chunks_.clear();
  for (const IdleMapping& mapping : idle_) munmap(mapping.data, AddressSpan(mapping.charge));
}

uint64_t BufferManager::Charge(uint64_t bytes) {
  if (bytes < kBlockBytes) return RoundUp(bytes, kCacheLine);
  return RoundUp(bytes, bytes <= kMostSmallPages ? kBlockBytes : kHugePage);
}

uint64_t BufferManager::available() const {
  const Lock lock(mutex_);
  return limit_ - stats_.working;
}

uint64_t BufferManager::AvailableBesideCache(uint64_t cached) const {
  const Lock lock(mutex_);
  const uint64_t work = (limit_ - std::min(limit_, cached)) / (kIdleMargin + 1) * kIdleMargin;
  return work - std::min(work, stats_.working);
}

uint64_t BufferManager::BudgetFor(uint64_t bytes) const {
  const Lock lock(mutex_);
  const uint64_t margin = overhead_ == 0 ? 0 : kOverheadVariation;
  return RoundUp(std::max(overhead_ + stats_.working + bytes, past_peak_) + margin, MiB(1));
}

void BufferManager::Require(uint64_t bytes, std::string_view what,
                            std::string_view alternative) const {
  if (bytes <= available()) return;
  const uint64_t least = BudgetFor(bytes);
  Fail(ErrorKind::kBudget, "{} needs {} but {} is {}; raise it to {}MiB{}", what,
       FormatBytes(least), flag_, FormatBytes(budget_), least / MiB(1), alternative);
}

Reservation BufferManager::Reserve(uint64_t bytes, std::string_view what) {
  const Lock lock(mutex_);
  AdmitWork(bytes, what);
  DropIdleToFit();
  Reservation reservation;
  reservation.manager_ = this;
  reservation.bytes_ = bytes;
  return reservation;
}

Buffer BufferManager::Allocate(size_t bytes, std::string_view what) {
  if (bytes == 0) return {};
  const Lock lock(mutex_);
  AdmitWork(Charge(bytes), what);
  return Obtain(bytes, /*for_cache=*/false);
}

bool BufferManager::CacheFits(uint64_t more) const {
  return stats_.cached + more + peak_working_ + (peak_working_ / kIdleMargin) <= limit_;
}

void BufferManager::AdmitWork(uint64_t bytes, std::string_view what) {
  if (bytes <= available()) {
    peak_working_ = std::max(peak_working_, stats_.working + bytes);
    for (auto next = chunks_.end(); next != chunks_.begin() && !CacheFits(0);) {
      if ((--next)->second.use_count() > 1) continue;
      next = chunks_.erase(next);
      ++stats_.evictions;
    }
  }
  if (bytes > available() - stats_.cached) {
    // No plan foresaw this, and a job gives up to half of any budget to tables and sorts that grow
    // with it. So the figure has room for twice what is wanted now.
    const uint64_t wanted = stats_.working + stats_.cached + bytes;
    Fail(ErrorKind::kBudget,
         "cannot hold {} more for {}: {} of {} is in use under {}; raise it to {}MiB",
         FormatBytes(bytes), what, FormatBytes(overhead_ + stats_.working + stats_.cached),
         FormatBytes(budget_), flag_, BudgetFor((2 * wanted) - stats_.working) / MiB(1));
  }
  stats_.working += bytes;
}

void BufferManager::DropIdleToFit() {
  const auto total = [&] { return stats_.working + stats_.idle + stats_.cached; };
  while (total() > limit_) {
    const uint64_t dropped = pool_->DropOne();
    if (dropped == 0) break;
    stats_.idle -= dropped;
  }
  auto next = idle_.begin();
  for (; total() > limit_; ++next) {
    munmap(next->data, AddressSpan(next->charge));
    stats_.idle -= next->charge;
  }
  idle_.erase(idle_.begin(), next);
  stats_.peak = std::max(stats_.peak, total());
}

// The caller has charged the buffer to working or cached memory.
Buffer BufferManager::Obtain(size_t bytes, bool for_cache) {
  const uint64_t charge = Charge(bytes);
  auto best = idle_.end();
  for (auto next = idle_.begin(); charge >= kLeastMapping && next != idle_.end(); ++next) {
    if (AddressSpan(next->charge) != AddressSpan(charge)) continue;
    if (best == idle_.end() || Distance(next->charge, charge) <= Distance(best->charge, charge)) {
      best = next;
    }
  }
  std::byte* data = nullptr;
  if (best != idle_.end()) {
    data = best->data;
    if (best->charge > charge) madvise(data + charge, best->charge - charge, MADV_DONTNEED);
    stats_.idle -= best->charge;
    idle_.erase(best);
  }
  const bool pooled = charge >= kBlockBytes && charge < kLeastMapping;
  if (pooled) {
    data = pool_->TakeIdle(charge);
    stats_.idle -= data == nullptr ? 0 : charge;
  }
  DropIdleToFit();
  if (charge < kBlockBytes) {
    data = static_cast<std::byte*>(std::aligned_alloc(kCacheLine, charge));
  } else if (data == nullptr) {
    data = pooled ? pool_->TakeFresh(charge) : Map(charge);
  }
  if (data == nullptr) {
    (for_cache ? stats_.cached : stats_.working) -= charge;
    Fail(ErrorKind::kSystem, "the system refused {} of memory; lower --memory", FormatBytes(bytes));
  }
  Buffer buffer;
  buffer.manager_ = this;
  buffer.data_ = data;
  buffer.size_ = bytes;
  buffer.for_cache_ = for_cache;
  return buffer;
}

void BufferManager::Free(Buffer& buffer) {
  const uint64_t charge = Charge(buffer.size_);
  const Lock lock(mutex_);
  (buffer.for_cache_ ? stats_.cached : stats_.working) -= charge;
  if (charge < kBlockBytes) {
    std::free(buffer.data_);
  } else if (charge < kLeastMapping) {
    pool_->Free(buffer.data_, charge);
    stats_.idle += charge;
  } else if (buffer.for_cache_) {
    munmap(buffer.data_, AddressSpan(charge));
  } else {
    idle_.push_back({buffer.data_, charge});
    stats_.idle += charge;
  }
}

void BufferManager::Release(uint64_t bytes) {
  const Lock lock(mutex_);
  stats_.working -= bytes;
}

uint64_t BufferManager::NewFileId() {
  const Lock lock(mutex_);
  return next_file_id_++;
}

Pin BufferManager::Find(ChunkKey key) {
  const Lock lock(mutex_);
  const auto found = chunks_.find(key);
  return found == chunks_.end() ? Pin() : Pin(found->second);
}

std::optional<Buffer> BufferManager::TryAllocateChunk(size_t bytes) {
  const Lock lock(mutex_);
  if (!CacheFits(Charge(bytes))) return std::nullopt;
  stats_.cached += Charge(bytes);
  return Obtain(bytes, /*for_cache=*/true);
}

Pin BufferManager::Insert(ChunkKey key, Buffer chunk) {
  const Lock lock(mutex_);
  return Pin(chunks_.try_emplace(key, std::make_shared<Buffer>(std::move(chunk))).first->second);
}

void BufferManager::ForgetFile(uint64_t file) {
  const Lock lock(mutex_);
  chunks_.erase(chunks_.lower_bound({file, 0}), chunks_.lower_bound({file + 1, 0}));
}

MemoryStats BufferManager::stats() const {
  const Lock lock(mutex_);
  return stats_;
}

}  // namespace sluice
