#include "storage/import/shards.h"

#include <fmt/format.h>

#include <utility>

#include "storage/base/fail.h"
#include "storage/input/folder_columns.h"
#include "storage/open/open_table.h"

namespace sluice {
namespace {

uint64_t BytesOfSource(const Source& source) { return source.stamp ? source.stamp->bytes : 0; }

}  // namespace

Shards::Shards(const Resources& resources, std::span<const Source> sources, TableRequest request,
               DataCheck& check, std::string_view what)
    : resources_(resources),
      sources_(sources),
      request_(std::move(request)),
      check_(check),
      stage_(fmt::format("reading {}", what)) {
  if (what != "nodes" && what != "parts") request_.scope = fmt::format("{}=", what);
  for (const Source& source : sources) total_bytes_ += BytesOfSource(source);
}

Table* Shards::NextTable() {
  for (table_.reset(); !table_ || table_->info().columns == 0; ++next_) {
    if (table_ && !source().listed) {
      resources_.monitor.NoticeOnce(source().name() + ": is empty");
    }
    table_.reset();
    if (next_ == sources_.size()) return nullptr;
    if (next_ > 0) done_bytes_ += BytesOfSource(source());
    table_ = OpenTable(resources_, sources_[next_], request_, check_);
  }
  // A shard with no rows but its header looks like a shard with one row.
  if (table_->info().lone_row && headers_.empty() && source().stamp &&
      !std::exchange(looked_ahead_, true)) {
    table_.reset();
    LearnFromLaterShard();
    table_ = OpenTable(resources_, source(), request_, check_);
  }
  const TableInfo& info = table_->info();
  if (info.has_lines() && info.headers.empty() && info.columns == headers_.size()) {
    table_->AdoptHeaders(headers_);
  }
  Learn(info);
  if (source().listed && info.has_lines()) CheckBelongs(info);
  if (!source().folder_values.empty()) AddFolderColumns();
  return table_.get();
}

void Shards::AddFolderColumns() {
  const TableInfo& info = table_->info();
  if (!info.headers.empty()) {
    table_ = WithFolderColumns(resources_.memory, std::move(table_), source().folder_values);
  } else if (info.has_lines() && request_.role != InputRole::kNodeList &&
             (request_.role != InputRole::kEdges || info.columns < 2)) {
    Fail(ErrorKind::kInput,
         "{}: has no header, so {} in its folder's name cannot join its columns; give it one, or "
         "name the files to do without that column",
         info.name, Quote(source().folder_values[0].column));
  }
}

void Shards::Learn(const TableInfo& table) {
  if (!headers_.empty()) return;
  headers_ = table.headers;
  request_.doubt_is_row |= headers_.empty();
  if (!headers_.empty()) request_.named_columns.push_back(headers_.back());
}

void Shards::LearnFromLaterShard() {
  for (size_t i = next_; i < sources_.size() && sources_[i].stamp; ++i) {
    DataCheck uncounted;
    const auto table = OpenTable(resources_, sources_[i], request_, uncounted);
    if (table->info().columns == 0 || table->info().lone_row) continue;
    Learn(table->info());
    return;
  }
}

// Exports come with notes and schemas, whose words would pass for ids.
void Shards::CheckBelongs(const TableInfo& table) {
  const Path folder = source().path.parent_path();
  if (!first_text_ || first_text_->path.parent_path() != folder) {
    first_text_ = source();
    separator_ = table.separator;
  }
  if (table.separator == separator_) return;
  Fail(ErrorKind::kInput,
       "{}: has another separator than {}, so one of them is not a shard; move it out of the "
       "folder, or name the files",
       table.name, first_text_->name());
}

std::string Shards::CheckPositions() {
  const TableInfo& info = table_->info();
  if (info.ragged_line != 0) {
    check_.tally(Problem::kRaggedRow) = {};  // Its advice would be to drop the row.
    Fail(ErrorKind::kInput,
         "{}: has too few or too many cells, and row i is node i, so it cannot be dropped; correct "
         "it, or pass --ragged-rows keep to use the cells that it has",
         info.Where(info.ragged_line));
  }
  return info.blank_line == 0 ? "" : info.Where(info.blank_line);
}

CellBatch Shards::NextBatch() {
  resources_.monitor.CheckStop();
  const double here = table_->progress() * static_cast<double>(BytesOfSource(source()));
  resources_.monitor.Report(
      {stage_, "bytes", done_bytes_ + static_cast<uint64_t>(here), total_bytes_});
  return table_->Next();
}

void Shards::Announce(const std::string& use) {
  const TableInfo& info = table_->info();
  // An array's description has its shape, which differs from shard to shard.
  std::string gist = (info.format == FileFormat::kNpy ? "" : info.description) + use;
  if (gist == announced_) return;
  announced_ = std::move(gist);
  resources_.monitor.NoticeOnce(fmt::format("{}: {}; {}", info.name, info.description, use));
}

std::vector<std::string> NamedColumns(std::initializer_list<std::vector<std::string>> choices) {
  std::vector<std::string> names;
  for (const std::vector<std::string>& group : choices) {
    for (const std::string& name : group) {
      if (!name.empty() && name != "none") names.push_back(name);
    }
  }
  return names;
}

}  // namespace sluice
