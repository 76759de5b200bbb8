// The commands that only look: at a data set, a run or the machine.
#include <fmt/ranges.h>

#include <algorithm>

#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

void AddFolder(Flags& flags, Path& folder) {
  flags.Require(PathFlag("FOLDER", folder, "A data set or a run"));
}

std::string FanoutOf(TrainOptions options) {
  const std::vector<Flag> flags = FlagsOf(options);
  return std::ranges::find(flags, "--fanout", &Flag::name)->shown;
}

// The settings that the model's layers use, each after a comma.
std::string LayersOf(const TrainOptions& options) {
  const ModelOptions& model = options.model;
  const bool samples = model.kind != ModelKind::kNone;
  if (!samples && options.task == Task::kLink && options.inputs == Inputs::kLearned)
    return ", no layers";
  if (model.kind == ModelKind::kLightGcn || model.kind == ModelKind::kHistory)
    return ", fan-out " + FanoutOf(options);
  return fmt::format(
      ", {}, hidden {}, dropout {}{}{}{}",
      samples ? "fan-out " + FanoutOf(options) : fmt::format("{} layers", model.fanout.size()),
      model.hidden, model.dropout,
      model.kind == ModelKind::kGat ? fmt::format(", {} heads", model.heads) : "",
      model.layer_norm ? ", layer norm" : "", model.residual ? ", residual" : "");
}

void DescribeTypedRun(const TaskInfo& task, const TrainOptions& options, Result& result) {
  const ModelOptions& model = options.model;
  result.json.erase("feature_dim");
  result.json.update({{"target", task.name},
                      {"type", task.type},
                      {"temporal", Name(model.temporal)},
                      {"fanout_of", Json::object()},
                      {"learned_types", options.learned_types}});
  result.Line("target", InWords(task));
  std::string sampling = fmt::format("{} among the past", Name(model.temporal));
  for (const auto& [type, fanout] : model.edge_fanouts) {
    const std::string hops = FanoutOf({.model = {.fanout = fanout}});
    result.json["fanout_of"][type] = hops;
    sampling += fmt::format("; {} for {}", hops, type);
  }
  result.Line("sampling", sampling);
  if (options.learned_types.empty()) return;
  result.json["dim"] = options.learned.dim;
  result.Line("inputs", fmt::format("learned for {}; dim {}",
                                    fmt::join(options.learned_types, ", "), options.learned.dim));
}

void DescribeLinkRun(const TrainOptions& options, Result& result) {
  const LinkOptions& link = options.link;
  if (!options.target.empty()) {
    result.json["target"] = options.target;
    result.Line("target", options.target);
  }
  result.json.update({{"decoder", Name(link.decoder)},
                      {"loss", Name(link.loss)},
                      {"temperature", link.temperature}});
  result.Line("links", fmt::format("{}, {} negatives, penalty {}", Name(link.decoder),
                                   link.negatives, link.regularise));
  result.Line(
      "loss",
      fmt::format("{}{}, with {} negatives for {}", Name(link.loss),
                  link.temperature > 0 ? fmt::format(" at temperature {}", link.temperature) : "",
                  Name(link.negatives_by),
                  link.corrupt == Corrupt::kDst ? "the destination" : "both ends"));
}

Result DescribeEmbedding(const RunInfo& run, const EmbedInfo& embed) {
  const EmbedOptions& options = embed.options;
  Result result{.json = {{"kind", "run"},
                         {"task", "embed"},
                         {"finished", run.finished},
                         {"pairs", run.steps},
                         {"dataset", run.dataset.string()},
                         {"method", Name(options.method)},
                         {"dim", options.dim},
                         {"negatives", options.negatives},
                         {"optimiser", Name(options.optimiser)},
                         {"seed", options.seed}}};
  result.Line("run", fmt::format("{}, after {} pairs", run.finished ? "finished" : "not finished",
                                 FormatCount(run.steps)));
  result.Line("data set", run.dataset.string());
  result.Line(
      "method",
      options.method == EmbedMethod::kLine
          ? fmt::format("line, order {}, {} samples", Name(options.order), options.samples)
          : fmt::format("{}, {} walks of {}, window {}, p {}, q {}", Name(options.method),
                        options.walks, options.walk_length, options.window, options.p, options.q));
  result.Line("training",
              fmt::format("{} epochs, dim {}, {} negatives, {}, seed {}", options.epochs,
                          options.dim, options.negatives, Name(options.optimiser), options.seed));
  Describe(embed.report, result);
  return result;
}

}  // namespace

Result DescribeRun(const RunInfo& run) {
  if (run.embed) return DescribeEmbedding(run, *run.embed);
  const TrainOptions& options = run.options;
  const ModelOptions& model = options.model;
  Result result{.json = {{"kind", "run"},
                         {"finished", run.finished},
                         {"steps", run.steps},
                         {"dataset", run.dataset.string()},
                         {"feature_dim", run.feature_dim},
                         {"classes", run.classes},
                         {"parameters", run.parameters},
                         {"model", Name(model.kind)},
                         {"fanout", FanoutOf(options)},
                         {"hidden", model.hidden},
                         {"dropout", model.dropout},
                         {"heads", model.heads},
                         {"layer_norm", model.layer_norm},
                         {"residual", model.residual},
                         {"label_kind", Name(run.label_kind)},
                         {"strategy", Name(options.strategy)},
                         {"batch_size", options.batch_size},
                         {"lr", options.lr},
                         {"weight_decay", options.weight_decay},
                         {"precision", Name(options.precision)},
                         {"seed", options.seed},
                         {"task", Name(options.task)},
                         {"inputs", Name(options.inputs)}}};
  result.Line("run", fmt::format("{}, after {} steps", run.finished ? "finished" : "not finished",
                                 FormatCount(run.steps)));
  result.Line("data set", run.dataset.string());
  result.Line("model", fmt::format("{}{}; {} parameters", Name(model.kind), LayersOf(options),
                                   FormatCount(run.parameters)));
  if (run.target) DescribeTypedRun(*run.target, options, result);
  if (model.relations == true) {
    result.json["relations"] = true;
    result.Line("relations", "each has weights of its own");
  }
  if (model.bases.value_or(0) > 0) {
    result.json["bases"] = model.bases.value_or(0);
    result.Line("bases", fmt::format("{}, which the relations share", model.bases.value_or(0)));
  }
  if (!run.target && options.inputs != Inputs::kFeatures) {
    result.json["dim"] = options.learned.dim;
    result.Line("inputs",
                fmt::format("{}; dim {}, {}, lr {}", Name(options.inputs), options.learned.dim,
                            Name(options.learned.optimiser), options.learned.lr));
  }
  if (options.task == Task::kLink) DescribeLinkRun(options, result);
  if (options.strategy == Strategy::kPartition)
    result.Line(
        "strategy",
        fmt::format("partition, {}{}{}{}", Name(options.sync),
                    options.mix > 0 ? fmt::format(" from up to {} parts", options.mix) : "",
                    options.sync_every > 0
                        ? fmt::format(" every {} {}", options.sync_every,
                                      options.sync == Sync::kMixed ? "steps" : "parts")
                        : "",
                    options.halo_limit ? fmt::format(", halo limit {}", *options.halo_limit) : ""));
  if (options.strategy == Strategy::kPushPull)
    result.Line("strategy", fmt::format("push-pull, staleness {}", options.staleness));
  result.Line("training", fmt::format("{}, batch size {}, lr {}, weight decay {}, {}, seed {}",
                                      options.epochs ? fmt::format("{} epochs", *options.epochs)
                                                     : "until it stops improving",
                                      options.batch_size, options.lr, options.weight_decay,
                                      Name(options.precision), options.seed));
  Describe(run.report, result);
  return result;
}

Result Info(Invocation& invocation) {
  Path folder;
  AddFolder(invocation.flags(), folder);
  const Engine& engine = invocation.Start();
  if (engine.IsRun(folder)) return DescribeRun(engine.OpenRun(folder));
  Result result{.json = {{"kind", "dataset"}}};
  Describe(engine.Open(folder).info, result);
  return result;
}

Result Verify(Invocation& invocation) {
  Path folder;
  AddFolder(invocation.flags(), folder);
  Engine& engine = invocation.Start();
  const VerifyReport report = engine.Verify(folder, invocation.hooks());
  Result result{.json = {{"files", report.files}, {"bytes", report.bytes}}};
  result.Line("intact", fmt::format("{} files, {}", report.files, FormatBytes(report.bytes)));
  invocation.AddCost(result);
  return result;
}

Result Doctor(Invocation& invocation) {
  Path folder = ".";
  invocation.flags().Add(
      {PathFlag("FOLDER", folder, "A writable folder on the disk to measure [.]")});
  Engine& engine = invocation.Start();
  const DoctorReport report = engine.Doctor(folder, invocation.hooks());
  Result result{.json = {{"version", Version()},
                         {"threads", report.threads},
                         {"free_memory", report.free_memory},
                         {"io", Name(report.io)},
                         {"io_fallback", report.io_fallback},
                         {"direct_io", report.direct_io},
                         {"free_disk", report.free_disk},
                         {"sequential_bytes_per_second", report.sequential_bytes_per_second},
                         {"scattered_reads_per_second", report.scattered_reads_per_second},
                         {"vector_unit", report.vector_unit},
                         {"native_bf16", report.native_bf16},
                         {"fp32_gflops", report.fp32_gflops},
                         {"bf16_gflops", report.bf16_gflops},
                         {"cuda_build", report.cuda_build},
                         {"gpus", report.gpus}}};
  result.Line("sluice", Version());
  result.Line("machine", fmt::format("{} threads, {} of memory free", report.threads,
                                     FormatBytes(report.free_memory)));
  result.Line("I/O", fmt::format("{}, {}", Name(report.io),
                                 report.direct_io ? "direct" : "through the page cache"));
  if (!report.io_fallback.empty()) result.Line("", report.io_fallback);
  result.Line("disk",
              fmt::format("{:.2f} GB/s sequential, {} scattered 4 KiB reads a second, {} free",
                          report.sequential_bytes_per_second / 1e9,
                          FormatCount(static_cast<uint64_t>(report.scattered_reads_per_second)),
                          FormatBytes(report.free_disk)));
  result.Line("vector unit", fmt::format("{}; one thread: {:.0f} GFLOPS in fp32, {:.0f} in bf16{}",
                                         report.vector_unit, report.fp32_gflops, report.bf16_gflops,
                                         report.native_bf16 ? "" : " (emulated)"));
  result.Line(
      "GPU",
      fmt::format(
          "{}{}",
          report.gpus.empty() ? "none found" : fmt::format("{}", fmt::join(report.gpus, ", ")),
          report.cuda_build ? "" : "; using one needs `pip install 'sluice-gnn[cuda]'`"));
  return result;
}

}  // namespace sluice::cli
