#include "storage/memory/buffer_manager.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <thread>

#include "sluice/runtime.h"
#include "storage/base/arithmetic.h"
#include "storage/base/block_size.h"
#include "storage/base/fail.h"
#include "storage/memory/huge_pages.h"
#include "storage/memory/page_pool.h"

namespace sluice {
namespace {

constexpr uint64_t kCacheLine = 64;
// Buffers of less than a page come from malloc, and those up to this size from a PagePool.
constexpr uint64_t kLeastMapping = PagePool::kEndBytes;
// Buffers up to this size are mappings of their own, and larger ones are HugePages.
constexpr uint64_t kMostSmallPages = MiB(1) + KiB(512);
// Each page that has moved may be one of the kernel's mappings, and a process may have 65,530.
// Under a larger limit than this, pages stay where they are.
constexpr uint64_t kMostMovingBytes = 32'768 * HugePages::kPageBytes;
// The cache leaves this fraction more than the peak of working memory, so that idle mappings of
// several sizes can stay and be reused.
constexpr uint64_t kIdleMargin = 8;
// A process's overhead is measured, and differs a little with its environment and its arguments. A
// budget that we suggest must do next time too.
constexpr uint64_t kOverheadVariation = MiB(2);

// A mapping spans more addresses than it is charged for, so that it can be reused for any buffer
// of its size class. Pages beyond the charge are never resident.
uint64_t AddressSpan(uint64_t charge) { return std::min(std::bit_ceil(charge), kMostSmallPages); }

std::byte* Map(uint64_t charge) {
  void* const mapped = mmap(nullptr, AddressSpan(charge), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  madvise(mapped, AddressSpan(charge), MADV_NOHUGEPAGE);  // Advice only.
  return static_cast<std::byte*>(mapped);
}

uint64_t Distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

}  // namespace

// Idle memory that one thread is to give back to the system.
struct BufferManager::Surplus {
  std::span<std::byte> tail;  // The end of a mapping that is reused for a smaller buffer.
  std::vector<std::span<std::byte>> mappings;
  uint64_t bytes = 0;  // What all of it was charged.
};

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
      huge_pages_(std::make_unique<HugePages>()),
      pool_(std::make_unique<PagePool>()) {}

BufferManager::~BufferManager() {
  chunks_.clear();
  for (const IdleMapping& mapping : idle_) munmap(mapping.data, AddressSpan(mapping.charge));
}

uint64_t BufferManager::Charge(uint64_t bytes) {
  if (bytes < kBlockBytes) return RoundUp(bytes, kCacheLine);
  return RoundUp(bytes, bytes <= kMostSmallPages ? kBlockBytes : HugePages::kPageBytes);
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
  Lock lock(mutex_);
  AdmitWork(bytes, what);
  DropIdleToFit(lock, {});
  Reservation reservation;
  reservation.manager_ = this;
  reservation.bytes_ = bytes;
  return reservation;
}

Buffer BufferManager::Allocate(size_t bytes, std::string_view what) {
  if (bytes == 0) return {};
  Lock lock(mutex_);
  AdmitWork(Charge(bytes), what);
  return Obtain(lock, bytes, /*for_cache=*/false);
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

// Huge pages go first: one makes room for many small buffers, whose own pages cost more to touch.
void BufferManager::DropIdleToFit(Lock& lock, Surplus surplus) {
  const auto total = [&] { return stats_.working + stats_.idle + stats_.cached; };
  const auto drop = [&](std::span<std::byte> mapping, uint64_t charge) {
    surplus.mappings.push_back(mapping);
    surplus.bytes += charge;
    stats_.idle -= charge;
  };
  const uint64_t excess = std::max(total(), limit_) - limit_;
  for (const HugePages::Run run : huge_pages_->Take(RoundUp(excess, HugePages::kPageBytes)))
    drop(run, run.size());
  auto next = idle_.begin();
  for (; total() > limit_ && next != idle_.end(); ++next)
    drop({next->data, AddressSpan(next->charge)}, next->charge);
  idle_.erase(idle_.begin(), next);
  while (total() > limit_) stats_.idle -= pool_->DropOne();
  stats_.peak = std::max(stats_.peak, total());
  const bool room_is_leaving = total() + leaving_.fetch_add(surplus.bytes) > limit_;
  lock.unlock();

  if (!surplus.tail.empty()) madvise(surplus.tail.data(), surplus.tail.size(), MADV_DONTNEED);
  for (const std::span<std::byte> mapping : surplus.mappings)
    munmap(mapping.data(), mapping.size());
  leaving_ -= surplus.bytes;
  // The caller is about to touch pages, for which another thread has yet to make room.
  while (room_is_leaving && leaving_ > 0) std::this_thread::yield();
}

std::byte* BufferManager::ObtainPooled(Lock& lock, uint64_t charge) {
  std::byte* data = pool_->TakeIdle(charge);
  if (data == nullptr) {
    data = pool_->TakeFresh(charge);
  } else {
    stats_.idle -= charge;
  }
  DropIdleToFit(lock, {});
  return data;
}

std::byte* BufferManager::ObtainMapping(Lock& lock, uint64_t charge) {
  auto best = idle_.end();
  for (auto next = idle_.begin(); next != idle_.end(); ++next) {
    if (AddressSpan(next->charge) != AddressSpan(charge)) continue;
    if (best == idle_.end() || Distance(next->charge, charge) <= Distance(best->charge, charge)) {
      best = next;
    }
  }
  if (best == idle_.end()) {
    DropIdleToFit(lock, {});
    return Map(charge);
  }
  const IdleMapping reused = *best;
  idle_.erase(best);
  stats_.idle -= reused.charge;
  const uint64_t unused = std::max(reused.charge, charge) - charge;
  DropIdleToFit(lock, {.tail = {reused.data + charge, unused}, .bytes = unused});
  return reused.data;
}

std::byte* BufferManager::ObtainHugePages(Lock& lock, uint64_t charge) {
  const std::vector<HugePages::Run> runs = limit_ <= kMostMovingBytes
                                               ? huge_pages_->Take(charge)
                                               : std::vector{huge_pages_->TakeWhole(charge)};
  for (const HugePages::Run run : runs) stats_.idle -= run.size();
  DropIdleToFit(lock, {});
  return HugePages::Join(runs, charge);
}

// The caller has charged the buffer to working or cached memory.
Buffer BufferManager::Obtain(Lock& lock, size_t bytes, bool for_cache) {
  const uint64_t charge = Charge(bytes);
  std::byte* data = nullptr;
  if (charge < kBlockBytes) {
    DropIdleToFit(lock, {});
    data = static_cast<std::byte*>(std::aligned_alloc(kCacheLine, charge));
  } else if (charge < kLeastMapping) {
    data = ObtainPooled(lock, charge);
  } else {
    data = charge <= kMostSmallPages ? ObtainMapping(lock, charge) : ObtainHugePages(lock, charge);
  }
  if (data == nullptr) {
    lock.lock();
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
  if (charge < kBlockBytes) std::free(buffer.data_);
  const Lock lock(mutex_);
  (buffer.for_cache_ ? stats_.cached : stats_.working) -= charge;
  if (charge < kBlockBytes) return;
  stats_.idle += charge;
  if (charge < kLeastMapping) {
    pool_->Free(buffer.data_, charge);
  } else if (charge <= kMostSmallPages) {
    idle_.push_back({buffer.data_, charge});
  } else {
    huge_pages_->Free({buffer.data_, charge});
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
  Lock lock(mutex_);
  if (!CacheFits(Charge(bytes))) return std::nullopt;
  stats_.cached += Charge(bytes);
  return Obtain(lock, bytes, /*for_cache=*/true);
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
