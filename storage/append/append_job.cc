#include "storage/append/append_job.h"

#include <unordered_map>

#include "storage/base/fail.h"
#include "storage/format/share_file.h"
#include "storage/import/space.h"
#include "storage/import/vocabulary.h"

namespace sluice {

void AppendJob::Share(std::string_view name) const {
  if (!parent.manifest().columns.contains(name)) return;
  state.manifest.columns[std::string(name)] =
      ShareFile(resources, parent.column(name).file(), ColumnPath(folder, name));
}

Column AppendJob::Open(std::string_view name) const {
  if (!state.manifest.columns.contains(name)) return {};
  Column values = ColumnShapes(state.manifest).at(std::string(name));
  values.stored = OpenColumn(resources, folder, state.manifest, name);
  return values;
}

Column AppendJob::Take(std::string_view name) const {
  Column values = Open(name);
  if (state.manifest.columns.erase(std::string(name)) == 0) return values;
  for (const Path& path : BlockFile::PathsOf(ColumnPath(folder, name))) resources.fs.Remove(path);
  return values;
}

std::vector<uint32_t> PlaceNames(const AppendJob& job, std::vector<std::string>& names,
                                 const std::vector<std::string>& met, std::string_view what,
                                 bool spelled) {
  const Reservation room = job.resources.memory.Reserve(NameBytes(names.size(), 0) / 2, what);
  std::unordered_map<std::string, uint32_t> exact;
  std::unordered_map<std::string, uint32_t> spellings;
  for (uint32_t i = 0; i < names.size(); ++i) {
    exact.emplace(names[i], i);
    if (spelled) spellings.emplace(SpellingKey(names[i]), i);
  }
  std::vector<uint32_t> places;
  for (const std::string& name : met) {
    auto place = static_cast<uint32_t>(names.size());
    if (const auto same = exact.find(name); same != exact.end()) {
      place = same->second;
    } else if (const auto alike = spellings.find(SpellingKey(name)); alike != spellings.end()) {
      job.check.Note(Problem::kMixedSpelling, [&] {
        return fmt::format("among the {}, the new {} and {} of {} differ only in spelling", what,
                           Quote(name), Quote(names[alike->second]), job.parent_name());
      });
      if (job.check.remedy(Problem::kMixedSpelling) == Remedy::kMerge) place = alike->second;
    }
    if (place == names.size()) names.push_back(name);
    places.push_back(place);
  }
  if (names.size() > Vocabulary::kMaxWords) {
    Fail(ErrorKind::kInput, "with those of {}, the {} pass the limit of {}", job.parent_name(),
         what, Vocabulary::kMaxWords);
  }
  return places;
}

}  // namespace sluice
