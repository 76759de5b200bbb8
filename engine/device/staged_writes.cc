#include "engine/device/staged_writes.h"

#include <algorithm>
#include <utility>

namespace sluice {

StagedWrites::StagedWrites(std::unique_ptr<CopyStream> stream)
    : ring_(memory_.Allocate(kBytes, "staging")),
      stream_(std::move(stream)),
      pin_(stream_->Pin(ring_.span())) {}

void StagedWrites::Write(std::byte* to, std::span<const std::byte> from) {
  for (size_t done = 0; done < from.size();) {
    std::unique_ptr<CopyStream::Event>& last = last_copies_[next_ / kSegmentBytes];
    const size_t used = next_ % kSegmentBytes;
    if (used == 0 && last) last->Wait();
    const auto space =
        ring_.span().subspan(next_, std::min(from.size() - done, kSegmentBytes - used));
    std::ranges::copy(from.subspan(done, space.size()), space.begin());
    last = stream_->Start(to + done, space);
    done += space.size();
    next_ = (next_ + space.size()) % kBytes;
  }
}

}  // namespace sluice
