#include "storage/import/journal.h"

#include "storage/dataset/schema.h"
#include "storage/format/checksum.h"

namespace sluice {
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

}  // namespace

// Structured bindings stop compiling when a member is added, so no option can be forgotten here.
std::string FingerprintOf(const ImportOptions& options, std::span<const Source> sources,
                          const std::string& more) {
  Fingerprint print;
  const auto& [edges, undirected, features, feature_type, labels, split, train, valid, test,
               split_ratio, seed, ogb, ogb_split, graphbolt, triples, node_count, first_id,
               bipartite, text_ids, scaling, label_kind, unlabelled, columns, read_edges,
               read_features, read_labels, read_splits, remedies, force, dry_run, directed,
               same_nodes, schema] = options;
  print.Add(edges, undirected, features, feature_type, labels, split, train, valid, test,
            split_ratio, seed, ogb, ogb_split, graphbolt, triples, node_count, first_id, bipartite,
            text_ids, scaling, label_kind, unlabelled, directed, same_nodes, schema, more);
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
  for (const Source& source : sources) {
    if (!source.stamp) return "";
    print.Add(std::filesystem::absolute(source.path), source.member, source.stamp->bytes,
              source.stamp->modified);
  }
  return print.hex();
}

Journal::Journal(const Resources& resources, const Path& dataset, std::string fingerprint,
                 std::string_view job)
    : resources_(resources),
      folder_(ImportWorkFolder(resources.scratch.folder(), dataset)),
      fingerprint_(std::move(fingerprint)),
      job_(job) {}

bool Journal::Load(const Restore& restore) const {
  const Path path = folder_ / kJournalName;
  if (!can_resume() || resources_.fs.KindOf(path) != PathKind::kFile) return false;
  std::string_view why = "some of its files are missing or damaged";
  try {
    const Json json = Unseal(ReadFile(resources_.fs, path, 2 * kMaxSchemaBytes), path, kFormat);
    if (json.value("fingerprint", "") != fingerprint_) {
      why = "its options or its input files have changed";
    } else if (ParseMembers(path, [&] { return restore(json, path); })) {
      return true;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged && error.kind() != ErrorKind::kInput) throw;
  }
  resources_.monitor.Notice(
      fmt::format("an earlier {} was cut short, but {}: starting again", job_, why));
  return false;
}

void Journal::Begin(StagedFolder& output, int finished, const StageNames& stages) const {
  if (finished > 0) {
    resources_.monitor.Notice(fmt::format("resuming an earlier {} after stage {} of {}, {}", job_,
                                          finished, stages.size(), stages.at(finished - 1)));
    return;
  }
  resources_.fs.Remove(folder_);
  resources_.fs.CreateFolders(folder_);
  resources_.fs.SyncFolder(FolderOf(folder_));
  output.Clear();
}

void Journal::Save(Json state, const Path& staged) const {
  if (!can_resume()) return;
  state["fingerprint"] = fingerprint_;
  resources_.fs.SyncFolder(staged);
  resources_.fs.SyncFolder(FolderOf(staged));
  PublishFile(resources_.fs, folder_ / kJournalName, BytesOf(Seal(kFormat, state)));
}

void Journal::Abandon(const std::exception& error, StagedFolder& output, int finished) const {
  const auto* ours = dynamic_cast<const Error*>(&error);
  if (ours != nullptr && ours->kind() == ErrorKind::kInterrupted && finished > 0 && can_resume()) {
    output.Suspend();
    Fail(ErrorKind::kInterrupted, "interrupted; the same command resumes after stage {} of {}",
         finished, kImportStages);
  }
  RemoveQuietly(resources_.fs, folder_);
}

}  // namespace sluice
