// One HTML page about a run. It has no script, and loads nothing.
#include "tools/cli/chart.h"
#include "tools/cli/commands.h"
#include "tools/cli/model_page.h"

namespace sluice::cli {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1040px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; overflow-wrap: anywhere; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; }
h2 { font-size: 1.2em; margin: 1.6em 0 .6em; border-bottom: 1px solid #8885; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin-top: .4em; }
th, td { padding: .15em .6em; text-align: right; } thead th { border-bottom: 1px solid #8885; }
th { font-weight: 400; max-width: 14em; overflow-wrap: anywhere; } tr > :first-child { text-align: left; }
.chosen, .chosen th { font-weight: 600; } .note { opacity: .7; margin: .4em 0; }
.tables { display: flex; flex-wrap: wrap; gap: 1.5em 3em; margin: 1.5em 0; } .tables figure { max-width: 100%; overflow-x: auto; }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 1.5em 2em; }
figure { margin: 0; } figcaption { font-weight: 600; } figcaption span { margin-left: .8em; }
.advice { border-left: 4px solid #d9730d; background: #d9730d18; padding: .6em 1em; }
text { font-size: 12px; fill: currentColor; } .grid { stroke: #8885; }
.s0 { color: #2a78d6; } .s1 { color: #d9730d; }
polyline { fill: none; stroke: currentColor; stroke-width: 2; } circle, rect { fill: currentColor; }
</style>
)";

std::string Number(double value) { return fmt::format("{:.4g}", value); }
std::string Bytes(double value) { return FormatBytes(static_cast<uint64_t>(value)); }

std::string Curves(const RunInfo& run) {
  Series loss{"training"};
  Series valid_loss{"validation"};
  Series valid{"model"};
  const auto add = [&](const auto& epoch) {
    const auto number = static_cast<double>(loss.points.size() + 1);
    loss.points.emplace_back(number, epoch.loss);
    return number;
  };
  for (const EpochReport& epoch : run.report.epochs) {
    const double number = add(epoch);
    if (epoch.valid) valid.points.emplace_back(number, *epoch.valid);
    if (epoch.valid_loss) valid_loss.points.emplace_back(number, *epoch.valid_loss);
  }
  if (run.embed) std::ranges::for_each(run.embed->report.epochs, add);
  std::vector losses = {loss};
  if (!valid_loss.points.empty()) losses.push_back(valid_loss);
  std::vector scores = {valid};
  if (const TrivialAnswer& trivial = run.report.trivial; trivial.valid && !valid.points.empty()) {
    scores.push_back({trivial.name,
                      {{valid.points.front().first, *trivial.valid},
                       {valid.points.back().first, *trivial.valid}}});
  }
  return LineChart("Training loss, by epoch", losses, Number, Number, false) +
         LineChart("Validation " + run.report.metric, scores, Number, Number, false);
}

std::string EpochSeconds(const RunInfo& run) {
  Series seconds;
  const auto add = [&](const auto& epoch) {
    seconds.points.emplace_back(seconds.points.size() + 1, epoch.seconds);
  };
  std::ranges::for_each(run.report.epochs, add);
  if (run.embed) std::ranges::for_each(run.embed->report.epochs, add);
  return LineChart("Seconds, by epoch", {seconds}, Number, Number, true);
}

std::string Resources(const Usage& usage) {
  Series resident{"resident"};
  Series budget{"budget"};
  Series read{"read"};
  Series written{"written"};
  double peak = 0;
  for (const Usage::Sample& sample : usage.samples) {
    resident.points.emplace_back(sample.seconds, sample.resident_bytes);
    read.points.emplace_back(sample.seconds, sample.bytes_read);
    written.points.emplace_back(sample.seconds, sample.bytes_written);
    budget.points.emplace_back(sample.seconds, usage.memory);
    peak = std::max(peak, resident.points.back().second);
  }
  const auto time = [](double seconds) { return Number(seconds) + " s"; };
  const auto unit = [](double bytes) {
    return static_cast<double>(bytes > 4.0 * GiB(1) ? GiB(1) : MiB(1));
  };
  std::vector memory = {resident};
  // A budget that is far above the peak would flatten the line.
  if (static_cast<double>(usage.memory) < 4 * peak) memory.push_back(budget);
  const double moved =
      read.points.empty() ? 0 : read.points.back().second + written.points.back().second;
  return BarChart("Where the time went (kinds of work may overlap)", usage.seconds,
                  FormatDuration) +
         LineChart("Memory of the process; budget " + FormatBytes(usage.memory), memory, time,
                   Bytes, true, unit(peak)) +
         LineChart("Disk, so far", {read, written}, time, Bytes, true, unit(moved));
}

std::string PageOf(const Path& folder, const RunInfo& run) {
  const std::string title = EscapeHtml(Printable(folder.string()));
  const std::string advice = run.usage
                                 ? "<b>Most worth changing:</b> " + EscapeHtml(run.usage->advice)
                                 : "Time, memory and disk are recorded when training finishes.";
  return fmt::format(
      R"({0}<title>{1}</title></head><body><h1>{1}</h1><main>)"
      R"(<h2>The model</h2>{2}<div class="charts">{3}</div>)"
      R"(<h2>Speed and memory</h2><p class="advice">{4}</p><div class="charts">{5}{6}</div>)"
      R"(<h2>The run</h2><pre>{7}</pre></main></body></html>)",
      kHead, title, ModelSection(run), Curves(run), advice, EpochSeconds(run),
      run.usage ? Resources(*run.usage) : "", EscapeHtml(DescribeRun(run).text));
}

}  // namespace

Result Report(Invocation& invocation) {
  Path run;
  Path out;
  bool force = false;
  Flags& flags = invocation.flags();
  flags.Require(PathFlag("RUN", run, "From `sluice train` or `sluice embed`"));
  flags.Add({PathFlag("--out", out, "The page [RUN/report.html]"),
             SwitchFlag("--force", force, "Replace the page that is there")});
  Engine& engine = invocation.Start();
  const std::string page = PageOf(run, engine.OpenRun(run));
  out = engine.SaveReport(run, page, out, force);
  Result result{.json = {{"page", out.string()}}};
  result.Line("written to", out.string());
  return result;
}

}  // namespace sluice::cli
