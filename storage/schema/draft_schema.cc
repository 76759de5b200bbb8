#include "storage/schema/draft_schema.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "storage/base/fail.h"
#include "storage/format/own_files.h"
#include "storage/format/publish.h"
#include "storage/input/unicode.h"
#include "storage/io/paths.h"
#include "storage/output/job_files.h"
#include "storage/schema/draft_entry.h"
#include "storage/schema/yaml.h"

namespace sluice {
namespace {

// A table's name is its file's, up to the first dot.
std::string TableNameOf(const Path& path) {
  const std::string name = path.filename();
  return name.substr(0, name.find('.'));
}

DraftEntry LinkTaskOn(const std::string& edges) {
  return {
      .section = DraftEntry::Section::kTasks,
      .name = edges + "_links",
      .lines = {"edges: " + YamlScalar(edges),
                "split: [0.8, 0.1, 0.1]   # For the final model, [1, 0, 0] holds out no links."},
      .doubts = {"no labels were found, so this predicts which links will form; to predict a "
                 "column of the edges, name it as the `label`"}};
}

class SchemaDrafter {
 public:
  SchemaDrafter(const Resources& resources, const Path& base)
      : resources_(resources), base_(base) {}

  void Add(const Path& path) {
    const std::string name = TableNameOf(path);
    TableProfile table{
        .name = name,
        .path = (RealPath(FolderOf(path)) / path.filename()).lexically_relative(base_),
        .file = {.paths = {path}, .where = path}};
    std::string fault;
    if (!IsUtf8(table.path)) fault = "its name is not UTF-8";
    if (std::ranges::count(tables_, name, &TableProfile::name) > 0) fault = "another has its name";
    if (Lower(path.extension().string()).starts_with(".np"))
      fault = "an array belongs under the `vectors` of the table whose rows it has";
    try {
      if (fault.empty()) ProfileTable(resources_, table);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      fault = error.what();
    }
    if (fault.empty() && table.rows == 0) fault = "it has no rows";
    if (fault.empty()) return tables_.push_back(std::move(table));
    left_out_.push_back(fmt::format("{} is left out: {}", Quote(path.filename().string()), fault));
  }

  DraftReport Finish() {
    const std::vector<TableKeys> keys = FindKeys(resources_, tables_);
    std::set<size_t> referred;
    std::set<std::string> implied;
    for (const TableKeys& of_table : keys) {
      for (const FoundReference& key : of_table.references) {
        referred.insert(key.table);
        if (!key.implied_type.empty()) implied.insert(key.implied_type);
      }
    }
    std::vector<DraftEntry> entries;
    entries.reserve(implied.size());
    for (const std::string& type : implied) entries.push_back({.name = type});
    const TableProfile* most_edges = nullptr;
    for (size_t table = 0; table < tables_.size(); ++table) {
      const std::vector<DraftEntry> drafted = DraftEntries(tables_, table, keys[table]);
      if (drafted.size() == 1 && keys[table].references.empty() && !referred.contains(table)) {
        left_out_.push_back(fmt::format("{} is left out: no key joins it to another table",
                                        Quote(tables_[table].name)));
        continue;
      }
      ++report_.tables;
      if (drafted[0].section == DraftEntry::Section::kNodes)
        report_.references += keys[table].references.size();
      if (drafted[0].section == DraftEntry::Section::kEdges &&
          (most_edges == nullptr || tables_[table].rows > most_edges->rows)) {
        most_edges = &tables_[table];
      }
      entries.insert(entries.end(), drafted.begin(), drafted.end());
    }
    if (most_edges != nullptr &&
        std::ranges::count(entries, DraftEntry::Section::kTasks, &DraftEntry::section) == 0) {
      entries.push_back(LinkTaskOn(most_edges->name));
    }
    report_.text =
        "# Drafted by `sluice schema`. Check it, and above all the lines marked UNSURE.\n";
    for (const std::string& doubt : left_out_) WriteDoubt("", "", doubt);
    WriteSection("nodes", DraftEntry::Section::kNodes, entries);
    WriteSection("edges", DraftEntry::Section::kEdges, entries);
    WriteSection("tasks", DraftEntry::Section::kTasks, entries);
    if (std::ranges::count(entries, DraftEntry::Section::kTasks, &DraftEntry::section) == 0)
      WriteDoubt("", "", "no labels were found; add a task under `tasks` to train on");
    return report_;
  }

 private:
  void WriteDoubt(std::string_view indent, const std::string& entry, std::string doubt) {
    std::ranges::replace_if(doubt, [](uint8_t c) { return c < 0x20; }, ' ');
    report_.text += fmt::format("{}# UNSURE: {}\n", indent, doubt);
    report_.doubts.push_back(entry.empty() ? doubt : fmt::format("{}: {}", entry, doubt));
  }

  void WriteSection(std::string_view key, DraftEntry::Section section,
                    std::span<const DraftEntry> entries) {
    if (std::ranges::count(entries, section, &DraftEntry::section) == 0) return;
    report_.text += fmt::format("{}:\n", key);
    for (const DraftEntry& entry : entries) {
      if (entry.section != section) continue;
      report_.text +=
          fmt::format("  {}:{}\n", YamlScalar(entry.name), entry.lines.empty() ? " {}" : "");
      for (const std::string& doubt : entry.doubts) WriteDoubt("    ", entry.name, doubt);
      for (const std::string& line : entry.lines) report_.text += fmt::format("    {}\n", line);
    }
  }

  const Resources& resources_;
  Path base_;
  std::vector<TableProfile> tables_;
  std::vector<std::string> left_out_;
  DraftReport report_;
};

}  // namespace

std::vector<Path> ListTables(FileSystem& fs, const Path& folder) {
  if (fs.KindOf(folder) != PathKind::kFolder)
    Fail(ErrorKind::kInput, "{}: is not a folder; name the one that holds the tables",
         folder.string());
  std::vector<Path> paths;
  for (const std::string& name : fs.List(folder)) {
    const Path path = folder / name;
    const bool other =
        name.starts_with('.') || name.starts_with('_') || IsHousekeeping(name) ||
        IsAmong(Lower(TableNameOf(path)), " readme license licence ") ||
        IsAmong(Lower(path.extension().string()), " .yaml .yml .md .py .sql .sh .crc .log ");
    if (!other) paths.push_back(path);
  }
  std::ranges::sort(paths);
  return paths;
}

DraftReport DraftSchema(const Resources& resources, const Path& folder,
                        const DraftOptions& options) {
  FileSystem& fs = resources.fs;
  if (!options.out.empty()) CheckFileIsFree(fs, options.out, options.force);
  SchemaDrafter drafter(resources, RealPath(FolderOf(options.out)));
  for (const Path& path : ListTables(fs, folder)) drafter.Add(path);
  DraftReport report = drafter.Finish();
  if (report.tables == 0) {
    report.doubts.pop_back();
    Fail(ErrorKind::kInput, "{}: has no tables that keys join{}{}", folder.string(),
         report.doubts.empty() ? "" : "; ", fmt::join(report.doubts, "; "));
  }
  if (!options.out.empty()) PublishFile(fs, FollowLinks(options.out), BytesOf(report.text));
  return report;
}

}  // namespace sluice
