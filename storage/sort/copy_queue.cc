#include "storage/sort/copy_queue.h"

#include <utility>

#include "storage/base/shares.h"
#include "storage/format/parallel_stream.h"

namespace sluice {

CopyQueue::CopyQueue(const Resources& resources, size_t row_bytes)
    : pool_(resources.pool),
      row_bytes_(std::max(row_bytes, kLeastBytes)),
      copies_(resources.memory.AllocateArray<Copy>(
          CeilDiv(ParallelBatchBytes(resources), row_bytes_), "rows to copy")) {}

void CopyQueue::Run() {
  ForEachShare(pool_, std::exchange(size_, 0), row_bytes_, [&](Range share) {
    for (const Copy& copy : copies_.span().subspan(share.begin, share.size())) {
      std::ranges::copy(copy.from, copy.to);
    }
  });
}

}  // namespace sluice
