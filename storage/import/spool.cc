#include "storage/import/spool.h"

#include <fmt/format.h>

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/format/parallel_stream.h"
#include "storage/format/random_reader.h"

namespace sluice {
namespace {

enum : uint8_t { kNodes, kValues, kOrigins };

constexpr uint64_t kManyRows = 10;

// Fills `nodes` from a stream of `width` bytes for each, in which all ones stand for kNoNode.
void ReadNodes(ThreadPool& pool, ByteStream& stream, uint32_t width, std::span<NodeId> nodes) {
  if (width == sizeof(NodeId)) {
    ReadInParallel(pool, stream, std::as_writable_bytes(nodes));
    return;
  }
  ReadInParallel(pool, stream, nodes.size(), width, [&](Range some, const std::byte* in) {
    std::ranges::transform(std::span(reinterpret_cast<const uint32_t*>(in), some.size()),
                           &nodes[some.begin],
                           [](uint32_t node) { return node == UINT32_MAX ? kNoNode : node; });
  });
}

}  // namespace

SpoolWriter::SpoolWriter(const ImportJob& job)
    : job_(job),
      buffer_bytes_(StreamBufferBytes(job.resources.memory)),
      ids_(job.resources, std::max(job.resources.memory.available() / 2, kLeastDictionaryMemory)),
      values_(job.resources, job.work / kSpoolFiles[kValues], buffer_bytes_, Lifetime::kScratch),
      origin_file_(job.resources, job.work / kSpoolFiles[kOrigins], kLeastStreamBuffer,
                   Lifetime::kScratch),
      origins_(origin_file_) {}

void SpoolWriter::Begin(uint32_t ids_per_row, uint32_t value_bytes, bool declares) {
  sections_.push_back({.ids_per_row = ids_per_row,
                       .value_bytes = value_bytes,
                       .first_row = rows_,
                       .first_id = id_count_,
                       .first_byte = values_.bytes()});
  declares_ = declares;
}

void SpoolWriter::Add(const TableInfo& table, std::span<const Rows> stretches) {
  Concatenation<const Cell> ids;
  Concatenation<const std::byte> values;
  for (const Rows& rows : stretches) {
    origins_.Add(table, rows.lines, rows.consecutive);
    ids.Append(rows.ids);
    values.Append(rows.values);
    sections_.back().rows += rows.lines.size();
    rows_ += rows.lines.size();
  }
  ids_.Add(ids, declares_);
  id_count_ += ids.size();
  AppendInParallel(job_.resources.pool, values_, values.size(), 1,
                   [&](Range share, std::byte* out) { values.Copy(share, out); });
}

void SpoolWriter::Declare(std::span<const Cell> ids) {
  ids_.Add(ids, declares_);
  id_count_ += ids.size();
}

void SpoolWriter::Finish(const std::function<void(const NodeSink&)>& map,
                         const std::function<uint64_t()>& nodes, const std::string& absent) {
  const Resources& resources = job_.resources;
  ImportState& state = job_.state;
  origins_.Flush();
  state.spool_files[kValues] = values_.Finish();
  state.spool_files[kOrigins] = origin_file_.Finish();

  BlockFileWriter writer(resources, job_.work / kSpoolFiles[kNodes], buffer_bytes_,
                         Lifetime::kScratch);
  const auto write = [&](std::span<const NodeId> batch) {
    state.spool_id_bytes = IdBytesFor(nodes() + 1);  // Leaves a value for kNoNode.
    AppendIdsInParallel(resources.pool, writer, state.spool_id_bytes, batch);
  };
  uint64_t last_row = UINT64_MAX;
  std::vector<uint64_t> unknown_rows(sections_.size());
  const auto unknown = [&](uint64_t position, const std::function<std::string()>& id) {
    const auto holds = [&](const Section& section) {
      return position - section.first_id < section.rows * section.ids_per_row;
    };
    const auto section = std::ranges::find_if(sections_, holds);
    if (section == sections_.end()) return;
    const uint64_t row =
        section->first_row + ((position - section->first_id) / section->ids_per_row);
    if (std::exchange(last_row, row) == row) return;
    ++unknown_rows[section - sections_.begin()];
    job_.check.Note(Problem::kUnknownNode, [&] {
      const auto origins = BlockFile::Open(resources, job_.work / kSpoolFiles[kOrigins],
                                           state.spool_files[kOrigins]);
      return fmt::format("{}: node {} is not {}", OriginOf(resources.memory, *origins, row),
                         Quote(id()), absent);
    });
  };
  map({write, unknown});
  state.spool_files[kNodes] = writer.Finish();

  // To drop most of a file, or to add its nodes unasked, would hide that the wrong column was read.
  if (job_.check.remedy(Problem::kUnknownNode) != Remedy::kFail) return;
  for (size_t i = 0; i < sections_.size(); ++i) {
    if (unknown_rows[i] < kManyRows || 2 * unknown_rows[i] <= sections_[i].rows) continue;
    const DataCheck::Tally tally = std::exchange(job_.check.tally(Problem::kUnknownNode), {});
    Fail(ErrorKind::kInput,
         "{} ({} such rows, which is most of a file), so the files seem to write ids differently; "
         "check them and the columns read as ids. Only if those nodes are truly missing, pass "
         "--unknown-nodes keep or drop",
         tally.examples.at(0), tally.count);
  }
}

SpoolReader::SpoolReader(const ImportJob& job)
    : job_(job),
      buffer_bytes_(StreamBufferBytes(job.resources.memory)),
      batch_bytes_(ParallelBatchBytes(job.resources)) {
  for (size_t i = 0; i < files_.size(); ++i) {
    files_[i] = BlockFile::Open(job.resources, job.work / kSpoolFiles[i], job.state.spool_files[i],
                                Lifetime::kScratch);
  }
}

// The footprint has room for a message to look up its line and its id.
uint64_t SpoolReader::Footprint(const Section& section) const {
  return (2 * ByteStream::Footprint(buffer_bytes_)) + batch_bytes_ + KiB(128) +
         section.value_bytes + IdCursor::Footprint();
}

void SpoolReader::Replay(const Section& section, std::string_view stage,
                         const std::function<void(const Rows&)>& visit) const {
  if (section.rows == 0) return;
  BufferManager& memory = job_.resources.memory;
  const uint32_t width = job_.state.spool_id_bytes;
  const auto open = [&](size_t file, uint64_t first, uint64_t each) {
    return StreamOf(memory, *files_[file], {first, first + (section.rows * each)}, buffer_bytes_);
  };
  const auto node_stream = open(kNodes, section.first_id * width, section.ids_per_row * width);
  const auto value_stream = open(kValues, section.first_byte, section.value_bytes);
  const size_t node_bytes = section.ids_per_row * sizeof(NodeId);
  const size_t row_bytes = node_bytes + section.value_bytes;
  const size_t batch = std::clamp<uint64_t>(batch_bytes_ / (row_bytes + 1), 1, section.rows);
  const Buffer buffer = memory.Allocate(batch * row_bytes, "a batch of rows");
  auto* const nodes = reinterpret_cast<NodeId*>(buffer.data());
  std::byte* const values = buffer.data() + (batch * node_bytes);
  ThreadPool& pool = job_.resources.pool;
  for (uint64_t done = 0; done < section.rows; done += batch) {
    job_.resources.monitor.CheckStop();
    const size_t count = std::min<uint64_t>(batch, section.rows - done);
    ReadNodes(pool, *node_stream, width, {nodes, count * section.ids_per_row});
    ReadInParallel(pool, *value_stream, {values, count * section.value_bytes});
    visit({section.first_row + done, count, nodes, values});
    if (!stage.empty()) job_.resources.monitor.Report({stage, "rows", done + count, section.rows});
  }
}

std::string SpoolReader::Where(uint64_t row) const {
  return OriginOf(job_.resources.memory, *files_[kOrigins], row);
}

std::string SpoolReader::NameOf(NodeId node) const {
  BufferManager& memory = job_.resources.memory;
  const IdMap ids = OpenIdMap(job_.resources, job_.folder, job_.state.manifest);
  uint64_t ordinal = node;
  if (const Column& map = ids.ordinals; map.readable())
    ordinal = RandomReader(memory, map.file(), kBlockBytes).IdAt(node, map.element_bytes());
  return Quote(IdCursor(memory, ids).IdOf(ordinal));
}

}  // namespace sluice
