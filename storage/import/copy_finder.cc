#include "storage/import/copy_finder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

#include "storage/format/checksum.h"

namespace sluice {
namespace {

// Nodes from all over the graph. As many again are taken by class.
constexpr size_t kSampledNodes = 32'768;
constexpr uint8_t kNodesOfEachClass = 32;
constexpr size_t kComparedValues = 65'536;  // The most values in one row for each compared class.
// The fewest classes to compare, whatever kComparedValues allows.
constexpr size_t kLeastClasses = 16;
constexpr size_t kMostClasses = 1024;
// A column is a copy once this many nodes repeat another value than its commonest.
constexpr uint64_t kLeastRepeats = 8;

std::optional<uint32_t> KeyOf(LabelKind kind, std::span<const std::byte> label) {
  if (kind == LabelKind::kMultiLabel) {
    const bool any =
        std::ranges::any_of(label, [](std::byte bits) { return bits != std::byte{0}; });
    return any ? std::optional(static_cast<uint32_t>(Hash(label))) : std::nullopt;
  }
  uint32_t bits = 0;
  std::memcpy(&bits, label.data(), sizeof bits);
  const bool none =
      kind == LabelKind::kReal ? std::isnan(std::bit_cast<float>(bits)) : bits == UINT32_MAX;
  return none ? std::nullopt : std::optional(bits);
}

}  // namespace

LabelSample::LabelSample(BufferManager& memory, LabelKind kind)
    : kind_(kind),
      room_(memory.AllocateArray<LabelledNode>(2 * kSampledNodes, "some labels")),
      taken_(UINT16_MAX + 1) {}

void LabelSample::Add(NodeId node, std::span<const std::byte> label) {
  const auto key = KeyOf(kind_, label);
  if (!key) return;
  if (uint8_t& count = taken_[*key % taken_.size()];
      count < kNodesOfEachClass && by_class_ < kSampledNodes) {
    ++count;
    room_[kSampledNodes + by_class_++] = {node, *key};
  } else if (seen_++ % stride_ == 0) {
    if (by_stride_ == kSampledNodes) {
      by_stride_ /= 2;
      stride_ *= 2;
      for (size_t i = 0; i < by_stride_; ++i) room_[i] = room_[2 * i];
    }
    room_[by_stride_++] = {node, *key};
  }
}

std::span<const LabelledNode> LabelSample::Finish() {
  for (size_t i = 0; i < by_class_; ++i) room_[by_stride_ + i] = room_[kSampledNodes + i];
  const std::span<LabelledNode> all = room_.span().first(by_stride_ + by_class_);
  std::ranges::sort(all);
  return {all.begin(), std::ranges::unique(all).begin()};
}

CopyFinder::CopyFinder(BufferManager& memory, LabelKind kind, size_t width,
                       std::vector<size_t> suspects)
    : real_(kind == LabelKind::kReal),
      width_(width),
      classes_(
          std::clamp(kComparedValues / std::max<size_t>(width_, 1), kLeastClasses, kMostClasses)),
      seen_(memory.AllocateArray<Seen>(classes_ * width_, "rows")),
      suspects_(std::move(suspects)) {
  std::ranges::fill(seen_, Seen{});
}

void CopyFinder::Add(uint32_t label, const float* row) {
  // Real values seldom repeat, so a column must equal them, and they take the classes by turns.
  if (!real_ && !places_.contains(label) && places_.size() == classes_) return;
  const size_t place =
      real_ ? label % (classes_ - 1) : places_.emplace(label, places_.size()).first->second;
  std::erase_if(suspects_, [&](size_t column) {
    const float value = row[column];
    if (std::isnan(value)) return false;
    Seen& seen = seen_[(place * width_) + column];
    if (seen.count++ == 0) seen.value = value;
    return value != (real_ ? std::bit_cast<float>(label) : seen.value);
  });
}

std::vector<size_t> CopyFinder::copies() const {
  std::vector<size_t> found = suspects_;
  std::erase_if(found, [&](size_t column) {
    std::map<float, uint64_t> repeats;
    uint64_t all = 0;
    uint64_t commonest = 0;
    for (size_t place = 0; place < classes_; ++place) {
      const Seen& seen = seen_[(place * width_) + column];
      if (seen.count == 0) continue;
      const uint64_t count = seen.count - (real_ ? 0 : 1);
      all += count;
      commonest = std::max(commonest, repeats[seen.value] += count);
    }
    return all - commonest < kLeastRepeats;
  });
  return found;
}

}  // namespace sluice
