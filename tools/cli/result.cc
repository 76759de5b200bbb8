#include "tools/cli/result.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "tools/cli/terminal.h"

namespace sluice::cli {
namespace {

std::string LabelsInWords(LabelKind kind, uint32_t classes) {
  if (kind == LabelKind::kNone) return "none";
  return fmt::format("{} {}{}", classes, kind == LabelKind::kReal ? "real-valued" : "classes",
                     kind == LabelKind::kMultiLabel ? ", multi-label" : "");
}

// Adds a line for each type, with the counts in a column.
void ListTypes(const std::map<std::string, uint64_t>& types, Result& result) {
  size_t names = 0;
  size_t digits = 0;
  for (const auto& [name, count] : types) {
    names = std::max(names, name.size());
    digits = std::max(digits, FormatCount(count).size());
  }
  for (const auto& [name, count] : types)
    result.Line("", fmt::format("{:<{}}  {:>{}}", name, names, FormatCount(count), digits));
}

std::string TypesInWords(size_t types) {
  return fmt::format("{} type{}", types, types == 1 ? "" : "s");
}

void DescribeTypes(const DatasetInfo& info, Result& result) {
  result.json.update({{"typed", true},
                      {"nodes", info.nodes},
                      {"edges", info.edges},
                      {"max_degree", info.max_degree},
                      {"node_types", info.node_types},
                      {"edge_types", info.edge_types},
                      {"tasks", Json::object()},
                      {"appends", info.appends},
                      {"bytes", info.bytes},
                      {"format_version", info.format_version},
                      {"digest", info.digest}});
  result.Line("nodes", fmt::format("{}, of {}", FormatCount(info.nodes),
                                   TypesInWords(info.node_types.size())));
  ListTypes(info.node_types, result);
  result.Line("edges", fmt::format("{} stored, of {}; at most {} of one type into one node",
                                   FormatCount(info.edges), TypesInWords(info.edge_types.size()),
                                   FormatCount(info.max_degree)));
  ListTypes(info.edge_types, result);
  if (info.tasks.empty()) result.Line("tasks", "none");
  for (const TaskInfo& task : info.tasks) {
    result.json["tasks"][task.name] = JsonOf(task);
    result.Line("task", InWords(task));
  }
}

void DescribeStorage(const DatasetInfo& info, Result& result) {
  if (info.appends > 0) {
    result.json["appends"] = info.appends;
    result.Line("appends", fmt::format("{} since the import", info.appends));
  }
  result.Line("on disk", FormatBytes(info.bytes));
}

}  // namespace

Json JsonOf(const TaskInfo& task) {
  return {{"task", Name(task.links ? Task::kLink : Task::kNode)},
          {"type", task.type},
          {"timed", task.timed},
          {"label_kind", Name(task.label_kind)},
          {"classes", task.classes},
          {"train", task.train},
          {"valid", task.valid},
          {"test", task.test}};
}

std::string InWords(const TaskInfo& task) {
  return fmt::format("{}: {} of {}{}; {} train, {} valid, {} test", task.name,
                     task.links ? "links" : LabelsInWords(task.label_kind, task.classes),
                     task.pairs_of.empty() ? task.type : "the edges " + task.pairs_of,
                     task.timed ? ", with times" : "", FormatCount(task.train),
                     FormatCount(task.valid), FormatCount(task.test));
}

void Result::Line(std::string_view label, std::string_view value) {
  text += fmt::format("{:<16}{}\n", label, Printable(value));
}

void Result::LeastMemory(uint64_t bytes) {
  Line("least memory", fmt::format("{}MiB", bytes / MiB(1)));
}

void Describe(const DatasetInfo& info, Result& result) {
  if (info.typed) {
    DescribeTypes(info, result);
    DescribeStorage(info, result);
    return;
  }
  result.json.update({{"nodes", info.nodes},
                      {"edges", info.edges},
                      {"undirected", info.undirected},
                      {"max_degree", info.max_degree},
                      {"feature_dim", info.feature_dim},
                      {"feature_type", Name(info.feature_type)},
                      {"label_kind", Name(info.label_kind)},
                      {"classes", info.classes},
                      {"train", info.train},
                      {"valid", info.valid},
                      {"test", info.test},
                      {"id_kind", Name(info.id_kind)},
                      {"weighted", info.weighted},
                      {"relations", info.relations},
                      {"valid_triples", info.valid_triples},
                      {"test_triples", info.test_triples},
                      {"parts", info.parts},
                      {"halo_nodes", info.halo_nodes},
                      {"halo_rows", info.halo_rows},
                      {"bytes", info.bytes},
                      {"format_version", info.format_version},
                      {"digest", info.digest},
                      {"portion", Name(info.portion)}});
  if (info.portion == Portion::kGraph) result.Line("holds", "all but the features");
  if (info.portion == Portion::kRows) {
    result.json.update({{"shard", info.shard}, {"shards", info.shards}});
    result.Line("holds", fmt::format("shard {}/{} of the features", info.shard, info.shards));
  }
  result.Line("nodes",
              fmt::format("{}, with {} ids", FormatCount(info.nodes),
                          info.id_kind == IdKind::kRow ? "consecutive" : Name(info.id_kind)));
  result.Line("edges", fmt::format("{} stored{}; at most {} into one node", FormatCount(info.edges),
                                   info.undirected ? ", counting both directions" : "",
                                   FormatCount(info.max_degree)));
  if (info.weighted) result.Line("weights", "one for each edge");
  if (info.relations > 0) {
    result.Line(
        "relations",
        fmt::format("{}; {} valid and {} test triples held out", FormatCount(info.relations),
                    FormatCount(info.valid_triples), FormatCount(info.test_triples)));
  }
  result.Line("features", info.feature_dim == 0
                              ? "none"
                              : fmt::format("{} x {}", info.feature_dim, Name(info.feature_type)));
  result.Line("labels", LabelsInWords(info.label_kind, info.classes));
  result.Line("splits", fmt::format("{} train, {} valid, {} test", FormatCount(info.train),
                                    FormatCount(info.valid), FormatCount(info.test)));
  if (info.parts > 0) {
    result.Line("parts", fmt::format("{}, whose halos list {} nodes{}", FormatCount(info.parts),
                                     FormatCount(info.halo_nodes),
                                     info.halo_rows ? " and hold copies of their rows" : ""));
  }
  DescribeStorage(info, result);
}

void Describe(const EmbedReport& report, Result& result) {
  Json epochs = Json::array();
  uint64_t pairs = 0;
  double seconds = 0;
  for (const EmbedEpoch& epoch : report.epochs) {
    epochs.push_back({{"seconds", epoch.seconds}, {"loss", epoch.loss}, {"pairs", epoch.pairs}});
    pairs += epoch.pairs;
    seconds += epoch.seconds;
  }
  result.json.update({{"epochs", std::move(epochs)}, {"weights_digest", report.weights_digest}});
  if (report.epochs.empty()) return;
  result.Line("pairs",
              fmt::format("{}, at {:.1f} million a second; the last epoch's loss is {:.4f}",
                          FormatCount(pairs), static_cast<double>(pairs) / seconds / 1e6,
                          report.epochs.back().loss));
  result.Line("weights digest", report.weights_digest);
}

void Describe(const TableReport& table, Result& result) {
  if (table.bytes == 0) return;
  result.json["table"] = {{"home", Name(table.home)},
                          {"bytes", table.bytes},
                          {"buffer_bytes", table.buffer_bytes},
                          {"bytes_read", table.bytes_read},
                          {"bytes_written", table.bytes_written},
                          {"warm_nodes", table.warm_nodes}};
  std::string text = fmt::format("{} {} {}", FormatBytes(table.bytes),
                                 table.home == TableHome::kMemory ? "in" : "on", Name(table.home));
  if (table.home == TableHome::kDisk)
    text += ", through a buffer of " + FormatBytes(table.buffer_bytes);
  if (table.bytes_read > 0)
    text += fmt::format("; {} read and {} written", FormatBytes(table.bytes_read),
                        FormatBytes(table.bytes_written));
  result.Line("table", text);
}

Json JsonOf(const Effort& effort) {
  return {{"work_seconds", effort.work_seconds}, {"chain_seconds", effort.chain_seconds}};
}

void Describe(const Profile& profile, Result& result) {
  result.json["profile"] = {{"sampling_seconds", profile.sampling_seconds},
                            {"disk_wait_seconds", profile.disk_wait_seconds},
                            {"gather_seconds", profile.gather_seconds},
                            {"compute_seconds", profile.compute_seconds},
                            {"starved_seconds", profile.starved_seconds},
                            {"evaluation_seconds", profile.evaluation_seconds},
                            {"checkpoint_seconds", profile.checkpoint_seconds},
                            {"sampling_effort", JsonOf(profile.sampling_effort)},
                            {"gather_effort", JsonOf(profile.gather_effort)},
                            {"compute_effort", JsonOf(profile.compute_effort)},
                            {"io", Name(profile.io)},
                            {"bytes_read", profile.bytes_read},
                            {"reads", profile.reads},
                            {"cached_bytes", profile.cached_bytes},
                            {"evictions", profile.evictions},
                            {"windows", profile.windows},
                            {"largest_window", profile.largest_window},
                            {"sequential_windows", profile.sequential_windows},
                            {"scattered_windows", profile.scattered_windows},
                            {"cached_windows", profile.cached_windows},
                            {"packed_windows", profile.packed_windows},
                            {"packing_passes", profile.packing_passes},
                            {"packed_bytes", profile.packed_bytes},
                            {"rows_per_batch", profile.rows_per_batch},
                            {"peak_engine_bytes", profile.peak_engine_bytes},
                            {"devices", profile.devices},
                            {"peak_device_bytes", profile.peak_device_bytes},
                            {"context_bytes", profile.context_bytes},
                            {"uploaded_bytes", profile.uploaded_bytes},
                            {"replayed_steps", profile.replayed_steps},
                            {"parts_paged", profile.parts_paged},
                            {"paging_wait_seconds", profile.paging_wait_seconds},
                            {"ranks", profile.ranks},
                            {"shared_bytes", profile.shared_bytes},
                            {"rank_bytes", profile.rank_bytes},
                            {"server_bytes", profile.server_bytes},
                            {"requests", profile.requests},
                            {"retries", profile.retries},
                            {"rows_fetched", profile.rows_fetched},
                            {"rows_from_cache", profile.rows_from_cache},
                            {"rank_wait_seconds", profile.rank_wait_seconds}};
  if (profile.ranks > 1) {
    result.Line("ranks", fmt::format("{}, which sent {}; rank 0 waited {}, and shares {} of cache",
                                     profile.ranks, FormatBytes(profile.rank_bytes),
                                     FormatDuration(profile.rank_wait_seconds),
                                     FormatBytes(profile.shared_bytes)));
  }
  if (profile.requests > 0) {
    result.Line("servers",
                fmt::format("{} in {} requests, {} retried; {} rows fetched and {} cached",
                            FormatBytes(profile.server_bytes), FormatCount(profile.requests),
                            FormatCount(profile.retries), FormatCount(profile.rows_fetched),
                            FormatCount(profile.rows_from_cache)));
  }
  std::string devices = fmt::format("{}", fmt::join(profile.devices, ", "));
  if (profile.peak_device_bytes > 0)
    devices += fmt::format("; at most {} in use", FormatBytes(profile.peak_device_bytes));
  if (profile.context_bytes > 0) {
    devices += fmt::format("; CUDA took {} of host memory beyond --memory",
                           FormatBytes(profile.context_bytes));
  }
  result.Line("device", devices);
  if (profile.parts_paged > 0) {
    result.Line("paging",
                fmt::format("{} parts, and {} waiting for them", FormatCount(profile.parts_paged),
                            FormatDuration(profile.paging_wait_seconds)));
  }
  result.Line("loading", fmt::format("sampling {}, disk wait {}, gather {}",
                                     FormatDuration(profile.sampling_seconds),
                                     FormatDuration(profile.disk_wait_seconds),
                                     FormatDuration(profile.gather_seconds)));
  std::string compute = FormatDuration(profile.compute_seconds);
  if (profile.starved_seconds > 0) {
    compute += fmt::format(", and {} waiting for batches", FormatDuration(profile.starved_seconds));
  }
  result.Line("compute", compute);
  if (profile.checkpoint_seconds > 0) {
    result.Line("besides", fmt::format("evaluation {}, checkpoints {}",
                                       FormatDuration(profile.evaluation_seconds),
                                       FormatDuration(profile.checkpoint_seconds)));
  }
  result.Line("read", fmt::format("{} in {} reads through {}; {} from the cache",
                                  FormatBytes(profile.bytes_read), FormatCount(profile.reads),
                                  Name(profile.io), FormatBytes(profile.cached_bytes)));
  result.Line("windows", fmt::format("{} sequential, {} scattered, {} from the cache",
                                     profile.sequential_windows, profile.scattered_windows,
                                     profile.cached_windows));
  if (profile.packed_windows > 0) {
    result.Line("scratch files",
                fmt::format("{} of batches, from {} passes", FormatBytes(profile.packed_bytes),
                            profile.packing_passes));
  }
}

void Describe(const TrafficEstimate& traffic, Result& result) {
  Json& json = result.json["traffic"] = {{"ranks", traffic.ranks},
                                         {"input_rows", traffic.input_rows},
                                         {"first_layer_rows", traffic.first_layer_rows},
                                         {"first_layer_edges", traffic.first_layer_edges},
                                         {"recommended", traffic.recommended}};
  result.Line("network", fmt::format("for one batch on {} machines, with nothing cached or grouped",
                                     traffic.ranks));
  for (const auto& [name, bytes] : traffic.ways) {
    json["bytes_per_batch"][name] = bytes;
    result.Line("  " + name, FormatBytes(bytes));
  }
  result.Line("recommended", fmt::format("on {} machines, {}: {}", traffic.ranks,
                                         traffic.recommended, traffic.reason));
}

void Describe(const Plan& plan, bool show, Result& result) {
  result.json["plan"] = {{"minimum_memory", plan.minimum_memory},
                         {"batches", plan.batches},
                         {"batch_bytes", plan.batch_bytes},
                         {"window_batches", plan.window_batches},
                         {"passes", plan.passes},
                         {"features_fit", plan.features_fit},
                         {"dataset_fits", plan.dataset_fits},
                         {"scratch_bytes", plan.scratch_bytes},
                         {"minimum_device_memory", plan.minimum_device_memory},
                         {"device_rows", plan.device_rows},
                         {"device_samples", plan.device_samples},
                         {"device_lists", plan.device_lists},
                         {"parts", plan.parts},
                         {"parts_overlap", plan.parts_overlap},
                         {"mix", plan.mix},
                         {"mix_fits", plan.mix_fits},
                         {"paged_bytes", plan.paged_bytes},
                         {"packed_batches", plan.packed_batches},
                         {"slices", plan.slices},
                         {"read_bytes_per_second", plan.read_bytes_per_second},
                         {"write_bytes_per_second", plan.write_bytes_per_second}};
  if (!show) return;
  result.LeastMemory(plan.minimum_memory);
  if (plan.minimum_device_memory > 0) {
    result.Line("on each device",
                fmt::format("at least {}MiB; it holds {} feature rows{}",
                            plan.minimum_device_memory / MiB(1), FormatCount(plan.device_rows),
                            plan.parts > 0 && plan.mix == 0 ? " for the largest part" : ""));
  }
  if (plan.device_samples) {
    result.Line("sampling", plan.device_lists ? "on the device, which keeps the edges"
                                              : "on the device, to which the edges are paged");
  }
  if (plan.parts > 0 && (plan.mix == 0 || plan.mix_fits)) {
    result.Line("parts",
                fmt::format("{} to train on; {}", FormatCount(plan.parts),
                            plan.parts_overlap ? "the next is paged in while others train"
                                               : "there is no room to page the next in early"));
  }
  if (plan.paged_bytes > 0) {
    result.Line("mix",
                fmt::format("{} parts in each step, {}; about {} is read in an epoch", plan.mix,
                            plan.mix_fits ? "which stay in memory"
                                          : "whose rows are read as with --strategy exact",
                            FormatBytes(plan.paged_bytes)));
  }
  if (plan.batches > 0) {
    result.Line("batches",
                fmt::format("{}, of up to {} each; {} in a window", FormatCount(plan.batches),
                            FormatBytes(plan.batch_bytes), FormatCount(plan.window_batches)));
  }
  if (plan.features_fit) {
    result.Line("passes", plan.dataset_fits ? "one: the data set stays in memory"
                                            : "one: the features stay in memory");
  } else {
    std::string how;
    if (plan.packed_batches > 0) how = ", packed into scratch files";
    if (plan.slices > 0) how = fmt::format(", over {} slices in scratch files", plan.slices);
    result.Line("passes", fmt::format("about {}{}", FormatCount(plan.passes), how));
  }
  if (plan.read_bytes_per_second > 0) {
    result.Line("disk",
                fmt::format("reads {:.1f} GB/s, and writes scratch files at {:.1f} GB/s",
                            plan.read_bytes_per_second / 1e9, plan.write_bytes_per_second / 1e9));
  }
  result.Line("scratch space", FormatBytes(plan.scratch_bytes));
}

}  // namespace sluice::cli
