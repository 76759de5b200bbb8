#include "storage/verify/column_checker.h"

#include <algorithm>
#include <string>

#include "storage/base/fail.h"
#include "storage/base/keyed_random.h"
#include "storage/ids/id_order.h"

namespace sluice {
namespace {

constexpr uint64_t kBytesBetweenReports = MiB(4);

}  // namespace

ColumnChecker::ColumnChecker(const Resources& resources, const Graph& graph)
    : resources_(resources), graph_(graph), buffer_bytes_(StreamBufferBytes(resources.memory)) {}

std::unique_ptr<ByteStream> ColumnChecker::Open(const Column& values) {
  Claim(values);
  return StreamOfColumn(resources_.memory, values, buffer_bytes_);
}

void ColumnChecker::Claim(const Column& values) { claimed_.insert(values.stored.get()); }

uint64_t ColumnChecker::Next(ByteStream& stream, uint32_t width) {
  Advance(width);
  uint32_t narrow = 0;
  uint64_t wide = 0;
  width == sizeof(uint32_t) ? stream.ReadValue(narrow) : stream.ReadValue(wide);
  return narrow | wide;
}

void ColumnChecker::Advance(uint64_t bytes) {
  done_ += bytes;
  if (done_ < next_report_) return;
  next_report_ = done_ + kBytesBetweenReports;
  resources_.monitor.CheckStop();
  resources_.monitor.Report({"verifying", "bytes", done_, graph_.info().bytes});
}

void FailUnsound(const Column& values, std::string_view fault, uint64_t entry) {
  Fail(ErrorKind::kDamaged, "{}: is damaged: {} (entry {}); import it again",
       values.file().data().path().string(), fault, entry);
}

void ColumnChecker::CheckIds(const IdMap& ids) {
  if (ids.kind != IdKind::kRow) CheckIdText(ids);
  if (ids.nodes.readable()) CheckOrdinals(ids);
}

void ColumnChecker::CheckIdText(const IdMap& ids) {
  const auto offsets = Open(ids.offsets);
  const auto text = Open(ids.text);
  ExpectSound(Next(*offsets, sizeof(uint64_t)) == 0, ids.offsets, "it does not start at 0", 0);
  std::string id;
  std::string last;
  for (uint64_t ordinal = 0; ordinal < ids.count; ++ordinal, id.swap(last)) {
    const uint64_t size = Next(*offsets, sizeof(uint64_t)) - text->position();
    id.resize(std::min<uint64_t>(size, ids.longest));
    Advance(id.size());
    ExpectSound(text->Read(std::as_writable_bytes(std::span(id))) == size, ids.offsets,
                "it is out of order", ordinal + 1);
    ExpectSound(IdLess(last, id), ids.text, "it does not ascend", ordinal);
  }
  ExpectSound(text->Peek().empty(), ids.offsets, "it ends before the ids do", ids.count);
}

// The two columns are inverses just if they hold the same pairs, which a sum of hashes tells in one
// pass.
void ColumnChecker::CheckOrdinals(const IdMap& ids) {
  const auto ordinals = Open(ids.ordinals);
  const auto nodes = Open(ids.nodes);
  const uint32_t width = ids.nodes.element_bytes();
  uint64_t difference = 0;
  for (uint64_t i = 0; i < ids.count; ++i) {
    difference += Mix64(Mix64(i) + Next(*ordinals, width));
    difference -= Mix64(Mix64(Next(*nodes, width)) + i);
  }
  ExpectSound(difference == 0, ids.ordinals, "it is not the inverse of ranked-nodes", ids.count);
}

void ColumnChecker::CheckTheRest() {
  graph_.ForEachColumn([&](std::string_view, const Column& values) {
    if (claimed_.contains(values.stored.get())) return;
    const auto stream = Open(values);
    while (const uint64_t bytes = stream->Skip(buffer_bytes_)) Advance(bytes);
  });
}

}  // namespace sluice
