// Sorting integers in memory with VQSort (Wassenberg, Blacher, Giesen and Sanders 2022).
#pragma once

#include <cstdint>
#include <span>

#include "storage/base/thread_pool.h"

namespace sluice {

using WideKey = __uint128_t;

void SortKeys(std::span<uint64_t> keys);
void SortKeys(std::span<WideKey> keys);

// Sorts in place, on every thread of the pool, or on about `most_threads` of them. Key is uint64_t
// or WideKey.
template <typename Key>
void SortKeys(ThreadPool& pool, std::span<Key> keys, size_t most_threads = SIZE_MAX);

}  // namespace sluice
