#include "engine/device/late_read.h"

#include <algorithm>
#include <utility>

#include "sluice/error.h"
#include "sluice/runtime.h"

namespace sluice {
namespace {

// Memory is pinned by the page, and smaller buffers share their pages.
uint64_t WholePages(uint64_t bytes) { return std::max(bytes, KiB(128)); }

}  // namespace

uint64_t LateRead::Footprint(uint64_t most) { return BufferManager::Charge(WholePages(most)); }

LateRead::LateRead(BufferManager& host, Device& device, uint64_t most)
    : device_(device),
      buffer_(host.Allocate(WholePages(most), "staging")),
      stream_(device.OpenCopyStream(CopyStream::Order::kAmongKernels)),
      pin_(stream_ ? stream_->Pin(buffer_.span()) : nullptr) {}

LateRead::~LateRead() {
  try {
    Finish();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that fails copies no more.
  }
}

void LateRead::Start(const void* from, size_t bytes) {
  bytes_ = {};
  Append(from, bytes);
}

// The copies run in order, so the end of the last is the end of all.
void LateRead::Append(const void* from, size_t bytes) {
  bytes_ = buffer_.span().first(bytes_.size() + bytes);
  if (stream_) {
    copy_ = stream_->StartRead(bytes_.last(bytes), static_cast<const std::byte*>(from));
  } else {
    device_.Read(bytes_.last(bytes), from);
  }
}

std::span<const std::byte> LateRead::Finish() {
  if (copy_) std::exchange(copy_, nullptr)->Wait();
  return bytes_;
}

}  // namespace sluice
