#include "storage/import/journal.h"

#include "storage/format/checksum.h"
#include "storage/format/publish.h"
#include "storage/format/sealed_json.h"
#include "storage/import/spool.h"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileRecord, bytes, digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataCheck::Tally, count, examples)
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

namespace {

constexpr SealedFormat kFormat{.name = "sluice-import", .version = 1};
constexpr std::string_view kJournalName = "journal.json";

// Folds values of any kind into one hash.
class Fingerprint {
 public:
  template <typename... Values>
  void Add(const Values&... values) {
    (AddOne(values), ...);
  }

  std::string hex() const { return HexDigest(hash_); }

 private:
  template <typename T>
  void AddOne(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      hash_ = Hash(std::as_bytes(std::span(&value, 1)), hash_);
    } else if constexpr (std::is_convertible_v<T, std::string>) {
      hash_ = Hash(BytesOf(std::string(value)), hash_);
    } else if constexpr (requires { value.has_value(); }) {
      AddOne(value.has_value());
      if (value) AddOne(*value);
    } else {
      AddOne(value.size());
      for (const auto& element : value) AddOne(element);
    }
  }

  uint64_t hash_ = 0;
};

// Structured bindings stop compiling when a member is added, so no option can be forgotten here.
std::string FingerprintOf(const ImportPlan& plan) {
  Fingerprint print;
  const auto& [edges, undirected, features, feature_type, labels, split, train, valid, test,
               split_ratio, seed, ogb, ogb_split, graphbolt, triples, node_count, first_id,
               bipartite, text_ids, scaling, label_kind, unlabelled, columns, read_edges,
               read_features, read_labels, read_splits, remedies, force, dry_run, directed,
               same_nodes, schema] = plan.options;
  print.Add(edges, undirected, features, feature_type, labels, split, train, valid, test,
            split_ratio, seed, ogb, ogb_split, graphbolt, triples, node_count, first_id, bipartite,
            text_ids, scaling, label_kind, unlabelled, directed, same_nodes, schema);
  const auto& [src, dst, weight, relation, id, numeric, categorical, label, label_id, split_name,
               split_id] = columns;
  print.Add(src, dst, weight, relation, id, numeric, categorical, label, label_id, split_name,
            split_id);
  for (const ReadOptions& read : {read_edges, read_features, read_labels, read_splits}) {
    const auto& [format, separator, header, comments, skip_lines, decimal, encoding, edge_axis] =
        read;
    print.Add(format, separator, header, comments, skip_lines, decimal, encoding, edge_axis);
  }
  print.Add(std::bit_cast<std::array<Remedy, kProblems>>(remedies));
  for (const Source& source : plan.sources()) {
    if (!source.stamp) return "";
    print.Add(std::filesystem::absolute(source.path), source.member, source.stamp->bytes,
              source.stamp->modified);
  }
  return print.hex();
}

}  // namespace

Journal::Journal(const Resources& resources, const Path& dataset, const ImportPlan& plan)
    : resources_(resources),
      folder_(ImportWorkFolder(resources.scratch.folder(), dataset)),
      fingerprint_(FingerprintOf(plan)) {}

std::optional<ImportState> Journal::Load(const Path& staged) const {
  const Path path = folder_ / kJournalName;
  if (!can_resume() || resources_.fs.KindOf(path) != PathKind::kFile) return std::nullopt;
  std::string why = "its options or its input files have changed";
  try {
    const Json json = Unseal(ReadFile(resources_.fs, path, 2 * kMaxSchemaBytes), path, kFormat);
    if (json.value("fingerprint", "") == fingerprint_) {
      ImportState state = ParseMembers(path, [&] {
        auto parsed = json.get<ImportState>();
        parsed.manifest = ParseManifest(json.at("manifest").get<std::string>(), path);
        parsed.schema = ParseSchema(json.at("schema").get<std::string>(), path);
        return parsed;
      });
      for (const auto& [name, record] : state.manifest.columns) {
        BlockFile::Open(resources_, staged / name, record);
      }
      for (size_t i = 0; i < kSpoolFiles.size(); ++i) {
        BlockFile::Open(resources_, folder_ / kSpoolFiles[i], state.spool_files[i]);
      }
      return state;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged && error.kind() != ErrorKind::kInput) throw;
    why = "some of its files are missing or damaged";
  }
  resources_.monitor.Notice("an earlier import was cut short, but " + why + ": starting again");
  return std::nullopt;
}

void Journal::Reset() const {
  resources_.fs.Remove(folder_);
  resources_.fs.CreateFolders(folder_);
  resources_.fs.SyncFolder(FolderOf(folder_));
}

void Journal::Save(const ImportState& state, const Path& staged) const {
  if (!can_resume()) return;
  Json json = state;
  json["fingerprint"] = fingerprint_;
  json["manifest"] = FormatManifest(state.manifest);
  json["schema"] = FormatSchema(state.schema);
  resources_.fs.SyncFolder(staged);
  resources_.fs.SyncFolder(FolderOf(staged));
  PublishFile(resources_.fs, folder_ / kJournalName, BytesOf(Seal(kFormat, json)));
}

}  // namespace sluice
