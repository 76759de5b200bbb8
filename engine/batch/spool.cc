#include "engine/batch/spool.h"

namespace sluice {
namespace {

// Calls visit(number) for each member that is not an array. Counts come before what they count.
template <typename SomeBatch, typename Count, typename Visit>
void ForEachNumber(SomeBatch& batch, const Count& count, const Visit& visit) {
  visit(batch.index);
  visit(batch.seeds.set);
  count(batch.hops);
  for (auto& hop : batch.hops) {
    count(hop);
    for (auto& block : hop) visit(block.set);
  }
  count(batch.inputs);
  for (auto& input : batch.inputs) {
    visit(input.set);
    visit(input.distinct_rows);
  }
}

}  // namespace

void SpoolBatch(const Batch& batch, BlockFileWriter& out) {
  const auto count = [&](const auto& list) { out.AppendValue<uint64_t>(list.size()); };
  ForEachNumber(batch, count, [&](auto number) { out.AppendValue(number); });
  ForEachArray(batch, [&](const auto& array) {
    count(array);
    out.Append(std::as_bytes(array.span()));
  });
}

Batch ReadSpooledBatch(ByteStream& in, BufferManager& memory) {
  const auto size = [&] {
    uint64_t value = 0;
    in.ReadValue(value);
    return value;
  };
  Batch batch;
  ForEachNumber(
      batch, [&](auto& list) { list.resize(size()); }, [&](auto& number) { in.ReadValue(number); });
  ForEachArray(batch, [&]<typename T>(BatchArray<T>& array) {
    array = memory.AllocateArray<T>(size(), "a batch");
    in.Read(std::as_writable_bytes(array.span()));
  });
  return batch;
}

}  // namespace sluice
