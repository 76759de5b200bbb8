#include "storage/import/state.h"

#include "storage/import/journal.h"
#include "storage/import/spool.h"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Section, ids_per_row, value_bytes, rows, first_row, first_id,
                                   first_byte)

// A column is saved as one short string, since a table may have 65,536 columns.
template <typename Column>
auto MembersOf(Column& column) {
  auto& [name, categorical, scalar, asked, withheld, categories, category_of_code] = column;
  return std::tie(name, categorical, scalar, asked, withheld, categories, category_of_code);
}
// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): nlohmann finds them by
// name.
void to_json(Json& json, const RawColumn& column) {
  json = Json(MembersOf(column)).dump(-1, ' ', false, Json::error_handler_t::replace);
}
void from_json(const Json& json, RawColumn& column) {
  const Json members = Json::parse(json.get<std::string>());
  std::apply([&, i = 0](auto&... member) mutable { (members.at(i++).get_to(member), ...); },
             MembersOf(column));
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NodeTable, section, columns)
// The manifest and the schema have their own formats.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImportState, finished_stages, tallies, spool_files,
                                   spool_id_bytes, matrix_rows, node_tables, edges, held_out,
                                   add_reverse, relation_of_code, labels, class_of_code, splits,
                                   lone_nodes, direction_in_doubt, two_kinds, ids_may_collide,
                                   label_sets, minus_one_in_doubt, duplicate_edges, self_loops)

bool LoadState(const Resources& resources, const Journal& journal, const Path& staged,
               ImportState& state) {
  return journal.Load([&](const Json& json, const Path& path) {
    auto saved = json.get<ImportState>();
    saved.manifest = ParseManifest(json.at("manifest").get<std::string>(), path);
    saved.schema = ParseSchema(json.at("schema").get<std::string>(), path);
    for (const auto& [name, record] : saved.manifest.columns) {
      BlockFile::Open(resources, staged / name, record);
    }
    for (size_t i = 0; i < kSpoolFiles.size(); ++i) {
      BlockFile::Open(resources, journal.folder() / kSpoolFiles[i], saved.spool_files[i]);
    }
    state = std::move(saved);
    return true;
  });
}

void SaveState(const Journal& journal, const Path& staged, const ImportState& state) {
  if (!journal.can_resume()) return;
  Json json = state;
  json["manifest"] = FormatManifest(state.manifest);
  json["schema"] = FormatSchema(state.schema);
  journal.Save(std::move(json), staged);
}

}  // namespace sluice
