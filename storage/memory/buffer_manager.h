// The memory budget, and everything large that is charged to it.
//
// Memory is in one of three states. *Working* memory is held by a caller, as a Reservation or a
// Buffer. *Idle* memory is a freed buffer whose pages are kept for the next one, because touching
// fresh pages is slow. *Cached* memory holds chunks of files. The three together never pass the
// limit: idle and cached memory give way to working memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace sluice {

class BufferManager;
class HugePages;
class PagePool;

// A claim on the budget, for memory that something else allocates.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept { *this = std::move(other); }
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation();

 private:
  friend class BufferManager;

  BufferManager* manager_ = nullptr;
  uint64_t bytes_ = 0;
};

// Uninitialised bytes, aligned to 64, or to kBlockBytes if there are at least that many.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::span<std::byte> span() const { return {data_, size_}; }

 private:
  friend class BufferManager;

  BufferManager* manager_ = nullptr;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
  bool for_cache_ = false;
};

// A Buffer of T.
template <typename T>
class Array {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Array() = default;
  explicit Array(Buffer buffer) : buffer_(std::move(buffer)) {}

  T* data() const { return reinterpret_cast<T*>(buffer_.data()); }
  size_t size() const { return buffer_.size() / sizeof(T); }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](size_t index) const { return data()[index]; }
  std::span<T> span() const { return {data(), size()}; }

 private:
  Buffer buffer_;
};

struct ChunkKey {
  uint64_t file = 0;  // The file's id, from BufferManager::NewFileId.
  uint64_t index = 0;

  auto operator<=>(const ChunkKey&) const = default;
};

// Keeps a cached chunk from being evicted.
class Pin {
 public:
  Pin() = default;
  Pin(Pin&&) = default;
  Pin& operator=(Pin&&) = default;

  explicit operator bool() const { return chunk_ != nullptr; }
  std::span<const std::byte> span() const { return chunk_->span(); }

 private:
  friend class BufferManager;

  explicit Pin(std::shared_ptr<const Buffer> chunk) : chunk_(std::move(chunk)) {}

  std::shared_ptr<const Buffer> chunk_;
};

struct MemoryStats {
  uint64_t working = 0;
  uint64_t idle = 0;
  uint64_t cached = 0;
  uint64_t peak = 0;       // The peak of working, idle and cached bytes together.
  uint64_t evictions = 0;  // Chunks that gave way to working memory.
};

// A BufferManager is thread-safe, and must outlive what it hands out.
class BufferManager {
 public:
  // `budget` is what the user allowed, and `overhead` how much of it that the process has spent on
  // code, stacks and small allocations. Errors name `flag`, which outlives the manager. A budget
  // below `past_peak`, which the process has held already, has room for nothing.
  explicit BufferManager(uint64_t budget, uint64_t overhead = 0, std::string_view flag = "--memory",
                         uint64_t past_peak = 0);
  BufferManager(const BufferManager&) = delete;
  BufferManager& operator=(const BufferManager&) = delete;
  ~BufferManager();

  // What a Buffer of `bytes` costs the budget. Monotonic. Plans add these up.
  static uint64_t Charge(uint64_t bytes);

  uint64_t limit() const { return limit_; }
  // The bytes that are free for work: the limit less working memory.
  uint64_t available() const;
  // What would be available if the cache were to keep `cached` bytes.
  uint64_t AvailableBesideCache(uint64_t cached) const;

  // The smallest budget, in whole MiB, that has room for `bytes` more of working memory.
  uint64_t BudgetFor(uint64_t bytes) const;
  // Whether `bytes` will be available on the next start too. For suggesting a smaller job.
  bool WillFit(uint64_t bytes) const { return BudgetFor(bytes) <= budget_; }
  // Throws kBudget unless `bytes` are available: "<what> needs X but --memory is Y; raise it to
  // X<alternative>". Operations call this with their least need before they start.
  void Require(uint64_t bytes, std::string_view what, std::string_view alternative = "") const;

  // Reserve and Allocate throw kBudget, naming `what` and a larger budget, if the limit would be
  // passed.
  Reservation Reserve(uint64_t bytes, std::string_view what);
  Buffer Allocate(size_t bytes, std::string_view what);
  template <typename T>
  Array<T> AllocateArray(size_t count, std::string_view what) {
    return Array<T>(Allocate(count * sizeof(T), what));
  }

  // The cache takes only memory that the job has never needed for work, and one chunk never
  // displaces another: under repeated scans, the first chunks are as good as any, while LRU would
  // evict each just before its next use.
  uint64_t NewFileId();
  Pin Find(ChunkKey key);
  // Room for a chunk, if there is some. Fill it, then Insert it.
  std::optional<Buffer> TryAllocateChunk(size_t bytes);
  Pin Insert(ChunkKey key, Buffer chunk);
  void ForgetFile(uint64_t file);

  MemoryStats stats() const;

 private:
  friend class Buffer;
  friend class Reservation;

  struct IdleMapping {
    std::byte* data;
    uint64_t charge;
  };

  struct Surplus;

  // The mutex is recursive, because evicting a chunk frees its Buffer. It guards the accounts, and
  // is released before a buffer is mapped or unmapped.
  using Lock = std::unique_lock<std::recursive_mutex>;

  bool CacheFits(uint64_t more) const;
  void AdmitWork(uint64_t bytes, std::string_view what);
  // These five release the lock.
  void DropIdleToFit(Lock& lock, Surplus surplus);
  Buffer Obtain(Lock& lock, size_t bytes, bool for_cache);
  std::byte* ObtainPooled(Lock& lock, uint64_t charge);
  std::byte* ObtainMapping(Lock& lock, uint64_t charge);
  std::byte* ObtainHugePages(Lock& lock, uint64_t charge);
  void Free(Buffer& buffer);
  void Release(uint64_t bytes);

  uint64_t budget_;
  uint64_t overhead_;
  uint64_t past_peak_;
  uint64_t limit_;
  std::string_view flag_;

  mutable std::recursive_mutex mutex_;
  MemoryStats stats_;
  uint64_t peak_working_ = 0;
  uint64_t next_file_id_ = 0;
  std::vector<IdleMapping> idle_;      // The idle buffers that are mappings, oldest first.
  std::atomic<uint64_t> leaving_ = 0;  // Bytes that are off the accounts, and not yet unmapped.
  std::unique_ptr<HugePages> huge_pages_;
  std::unique_ptr<PagePool> pool_;
  std::map<ChunkKey, std::shared_ptr<const Buffer>> chunks_;
};

// What an Array<T> of `count` values costs a budget.
template <typename T>
uint64_t ChargeFor(uint64_t count) {
  return BufferManager::Charge(count * sizeof(T));
}

}  // namespace sluice
