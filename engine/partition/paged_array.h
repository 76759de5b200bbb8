// An entry for each node, in memory if there is room and otherwise in scratch space.
//
// Nothing is paged on demand, which would cost a read for each link. A step says beforehand which
// entries it will touch: a range of nodes, which is *held*, and scattered nodes, which are *picked*
// in one ascending pass over the file. It then indexes the array as if all of it were in memory, so
// the same code gives the same result at any budget.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/partition/selection.h"

namespace sluice::partition {

class Pager;

// How a step visits an array. Those that it visits at random have first claim on the memory.
enum class Visits { kAtRandom, kInOrder };

template <typename T>
inline constexpr uint32_t kBitsOf = 8 * sizeof(T);

// Paging changes no entry, and so is const. It does nothing to an array that is resident.
class PagedArray {
 public:
  // The buffer that Pick, PutBack and Release take while they run.
  static constexpr uint64_t kTransferBytes = MiB(1);

  // The memory of `nodes` entries that are resident or held, and of as many that are picked.
  static uint64_t Footprint(uint64_t nodes, uint32_t bits);
  static uint64_t PickedFootprint(uint64_t nodes, uint32_t bits);

  PagedArray() = default;  // It has no entries, and is resident.
  // There are nodes + 1 entries of `bits`, which is 1 or a multiple of 8. They start as `source`,
  // which never changes, and are zero beyond it. Unless `pager` keeps everything resident, it
  // outlives the array.
  PagedArray(Pager& pager, uint64_t nodes, uint32_t bits, Visits visits, Saved source = nullptr);

  uint64_t nodes() const { return nodes_; }
  uint32_t bits() const { return bits_; }
  bool resident() const { return resident_; }

  // Brings in the entries from range.begin to range.end inclusive, in place of any that are held.
  void Hold(Range range) const;
  void Release(bool changed) const;
  // Brings in the entries of `selection`, which lives until PutBack. That comes before Release.
  void Pick(const Selection& selection) const;
  void PutBack(bool changed) const;

  // The entries of the nodes, as a file.
  Saved Save(const Pager& pager) const;

 protected:
  bool IsHeld(uint64_t node) const { return node - first_ < count_; }
  uint64_t HeldIndex(uint64_t node) const { return node - first_; }
  size_t PickedIndex(Node node) const;
  template <typename T>
  T* held() const {
    return reinterpret_cast<T*>(held_.data());
  }
  // An entry of one bit has a byte to itself here.
  template <typename T>
  T* picked() const {
    return reinterpret_cast<T*>(picked_.data());
  }

 private:
  void Load(Range range) const;
  void Read(uint64_t offset, std::span<std::byte> out) const;
  void Write(uint64_t offset, std::span<const std::byte> bytes) const;
  void OpenScratch() const;
  void TransferPicked(bool to_file) const;

  const Resources* resources_ = nullptr;
  uint64_t nodes_ = 0;
  uint32_t bits_ = 8;
  bool resident_ = true;
  Reservation room_;
  Saved source_;
  mutable std::unique_ptr<File> scratch_;  // It takes over from source_ at the first change.
  mutable uint64_t scratch_bytes_ = 0;
  mutable Buffer held_;
  mutable uint64_t first_ = 0;  // The first entry in held_.
  mutable uint64_t count_ = 0;  // The entries in held_.
  mutable Buffer picked_;
  mutable const Selection* selection_ = nullptr;
};

template <typename T>
class NodeArray : public PagedArray {
 public:
  NodeArray() = default;
  NodeArray(Pager& pager, uint64_t nodes, Visits visits, Saved source = nullptr)
      : PagedArray(pager, nodes, kBitsOf<T>, visits, std::move(source)) {}

  // `node` is held or picked.
  T& operator[](Node node) const {
    if (IsHeld(node)) [[likely]] {
      return held<T>()[HeldIndex(node)];
    }
    return picked<T>()[PickedIndex(node)];
  }
  // `range` is held.
  std::span<T> operator[](Range range) const {
    return {held<T>() + HeldIndex(range.begin), range.size()};
  }

  // All entries if they are resident, and otherwise none. It is for prefetching.
  std::span<T> table() const { return {held<T>(), resident() ? nodes() : 0}; }
};

// An array that a step touches, and which of its entries the step changes.
struct Use {
  const PagedArray* array = nullptr;
  bool changes_held = false;
  bool changes_picked = false;
};
using Uses = std::vector<Use>;

inline Use Reads(const PagedArray& array) { return {&array, false, false}; }
inline Use Writes(PagedArray& array) { return {&array, true, true}; }
inline Use WritesHeld(PagedArray& array) { return {&array, true, false}; }

inline bool AreResident(const Uses& uses) {
  return std::ranges::all_of(uses, [](Use use) { return use.array->resident(); });
}

}  // namespace sluice::partition
