#include "engine/device/uploader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "sluice/error.h"
#include "sluice/runtime.h"

namespace sluice {
namespace {

constexpr uint64_t kSlotBytes = MiB(2);

}  // namespace

uint64_t Uploader::Footprint(const Device& device) {
  return device.on_host() ? 0 : kSlots * BufferManager::Charge(kSlotBytes);
}

Uploader::Uploader(BufferManager& host, Device& device, Staging staging)
    : host_(host),
      device_(device),
      stream_(device.OpenCopyStream(CopyStream::Order::kBesideKernels)) {
  if (stream_ && staging == Staging::kAtOnce) AllocateSlots();
}

void Uploader::AllocateSlots() {
  for (Slot& slot : slots_) {
    slot.buffer = host_.Allocate(kSlotBytes, "staging");
    slot.pin = stream_->Pin(slot.buffer.span());
  }
}

Uploader::~Uploader() {
  filled_ = 0;
  try {
    Drain();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that fails copies no more.
  }
}

DeviceBuffer Uploader::Allocate(uint64_t bytes, std::string_view what) {
  DeviceBuffer buffer = device_.Allocate(bytes, what);
  if (!stream_) return buffer;
  stream_->FollowCompute();
  return targets_.emplace_back(std::move(buffer));
}

std::span<std::byte> Uploader::Space(std::byte* to, size_t most) {
  if (!stream_) return {to, most};
  if (!slots_.back().pin) AllocateSlots();
  // A copy may not span two allocations, even if one follows the other.
  const bool begins = std::ranges::find(targets_, to, &DeviceBuffer::data) != targets_.end();
  if (begins || filled_ == kSlotBytes || to != bound_for_ + filled_) Flush();
  Slot& slot = slots_[current_];
  if (filled_ == 0) {
    if (slot.copy) std::exchange(slot.copy, nullptr)->Wait();
    bound_for_ = to;
  }
  const auto space = slot.buffer.span().subspan(filled_, std::min(most, kSlotBytes - filled_));
  filled_ += space.size();
  return space;
}

void Uploader::Copy(std::byte* to, std::span<const std::byte> from) {
  for (size_t done = 0; done < from.size();) {
    const std::span<std::byte> space = Space(to + done, from.size() - done);
    std::memcpy(space.data(), &from[done], space.size());
    done += space.size();
  }
}

std::shared_ptr<void> Uploader::Pin(std::span<std::byte> bytes) {
  return stream_ ? stream_->Pin(bytes) : nullptr;
}

void Uploader::CopyPinned(std::byte* to, std::span<const std::byte> from) {
  if (!stream_) return Copy(to, from);
  stream_->Start(to, from)->Wait();
  copied_bytes_ += from.size();
}

void Uploader::FollowCompute() {
  if (stream_) stream_->FollowCompute();
}

void Uploader::Flush() {
  if (filled_ == 0) return;
  Slot& slot = slots_[current_];
  slot.copy = stream_->Start(bound_for_, slot.buffer.span().first(filled_));
  copied_bytes_ += std::exchange(filled_, 0);
  current_ = (current_ + 1) % kSlots;
}

void Uploader::Drain() {
  Flush();
  for (Slot& slot : slots_) {
    if (slot.copy) std::exchange(slot.copy, nullptr)->Wait();
  }
  targets_.clear();
}

}  // namespace sluice
