// A batch's arrays on the wire, each as a uint64 count and the values, and checks of those that
// have come from another machine.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "engine/batch/batch_array.h"
#include "net/rpc/calls.h"
#include "storage/base/fail.h"

namespace sluice {

[[noreturn]] inline void FailMalformedBatch() {
  Fail(ErrorKind::kNetwork, "it sent a malformed batch");
}

inline void WriteWord(Attachment& out, uint64_t word) {
  out.Write(std::as_bytes(std::span(&word, 1)));
}

inline uint64_t ReadWord(Attachment& in) {
  uint64_t word = 0;
  in.Read(std::as_writable_bytes(std::span(&word, 1)));
  return word;
}

template <typename T>
void WriteArray(Attachment& out, const BatchArray<T>& array) {
  WriteWord(out, array.size());
  out.Write(std::as_bytes(array.span()));
}

// Reads a count, and allocates that many values. Their charge is taken from `most_bytes`.
template <typename T>
void AllocateAsTold(Attachment& in, BufferManager& memory, uint64_t& most_bytes,
                    BatchArray<T>& array) {
  const uint64_t count = ReadWord(in);
  const uint64_t bytes = std::min(count, most_bytes + 1) * sizeof(T);
  if (BufferManager::Charge(bytes) > most_bytes) FailMalformedBatch();
  most_bytes -= BufferManager::Charge(bytes);
  array = memory.AllocateArray<T>(count, "a batch");
}

template <typename T>
void ReadArray(Attachment& in, BufferManager& memory, uint64_t& most_bytes, BatchArray<T>& array) {
  AllocateAsTold(in, memory, most_bytes, array);
  in.Read(std::as_writable_bytes(array.span()));
}

inline bool AllBelow(const BatchArray<uint32_t>& values, size_t limit) {
  uint32_t most = 0;
  for (const uint32_t value : values) most = std::max(most, value);
  return values.empty() || most < limit;
}

inline bool IsIndptr(const BatchArray<uint32_t>& indptr, size_t lists, size_t total) {
  return indptr.size() == lists + 1 && indptr[0] == 0 && indptr[lists] == total &&
         std::ranges::is_sorted(indptr);
}

}  // namespace sluice
