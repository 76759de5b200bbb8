#include "storage/import/shards.h"

#include <fmt/format.h>

#include <utility>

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
  for (const Source& source : sources) total_bytes_ += BytesOfSource(source);
}

Table* Shards::NextTable() {
  do {
    table_.reset();
    if (next_ == sources_.size()) return nullptr;
    if (next_ > 0) done_bytes_ += BytesOfSource(source());
    table_ = OpenTable(resources_, sources_[next_++], request_, check_);
  } while (table_->info().columns == 0);

  const TableInfo& info = table_->info();
  if (info.has_lines() && info.headers.empty() && info.columns == headers_.size()) {
    table_->AdoptHeaders(headers_);
  }
  if (!request_.later_shard) {
    request_.later_shard = true;
    headers_ = info.headers;
    if (!headers_.empty()) request_.named_columns.push_back(headers_.back());
  }
  return table_.get();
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
