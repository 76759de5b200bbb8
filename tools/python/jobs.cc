// The engine's jobs. Their options are set through the library's tables of flags.
#include <array>

#include "sluice/spelling.h"
#include "tools/cli/commands.h"
#include "tools/python/bindings.h"
#include "tools/python/calls.h"
#include "tools/python/definitions.h"
#include "tools/python/lent_inputs.h"

namespace sluice::python {
namespace {

// A tuple for each flag, as sluice._options.Option has them.
Object OptionsOf(const std::string& command) {
  Object rows = Object::List();
  for (const Flag& flag : cli::FlagsOfCommand(command)) {
    rows.Append(Tuple(flag.name, flag.type, flag.help, flag.shown, flag.section,
                      flag.form == Flag::Form::kSwitch,
                      flag.form == Flag::Form::kRepeated || flag.form == Flag::Form::kList,
                      flag.effect == Effect::kSpeed));
  }
  return rows;
}

std::optional<std::string> Nearest(const std::string& word, const std::vector<std::string>& names) {
  return NearestName(word, names);
}

// The tuple (name, values, width, offsets) for each column. Only text has offsets.
Object ColumnsOf(const std::shared_ptr<ResultTable>& table) {
  constexpr std::array kTypes = {"int64", "float32", "float64", "datetime64[us]", "uint8"};
  Object columns = Object::List();
  for (ResultColumn& column : table->columns) {
    const char* const dtype = kTypes.at(static_cast<size_t>(column.type));
    const auto offsets = std::as_writable_bytes(std::span(column.offsets));
    columns.Append(Tuple(column.name, SharedArrayOf(column.values, dtype, table), column.width,
                         offsets.empty() ? Object() : SharedArrayOf(offsets, "int64", table)));
  }
  return columns;
}

// Returns the report as JSON, and the columns of any results that stay in memory. `show` gets a
// line of progress whenever one is due. An exception in a callback stops the job as Ctrl-C would,
// and is then raised.
Object RunJob(const std::string& command, const cli::Settings& settings, const Object& files,
              const Object& tables, const Object& progress, const Object& notice,
              const Object& show) {
  std::stop_source stop;
  std::exception_ptr raised;
  const auto call = [&](const Object& callback, const auto&... arguments) {
    const WithGil gil;
    try {
      if (!raised) callback(arguments...);
    } catch (const PythonError&) {
      raised = std::current_exception();
      stop.request_stop();
    }
  };
  LentInputs inputs(files, tables);
  std::string report;
  const auto results = std::make_shared<ResultTable>();
  cli::Host host{.settings = settings,
                 .hooks = {.stop = stop.get_token()},
                 .prepare = [&](Engine& engine) { inputs.RegisterWith(engine); },
                 .report =
                     [&](const std::string& json, ResultTable table) {
                       report = json;
                       *results = std::move(table);
                     }};
  cli::ProgressMeter meter(/*bar=*/true);
  if (!progress.is_none()) {
    host.hooks.progress = [&](const Progress& now) {
      call(progress, now.stage, now.unit, now.done, now.total);
    };
  } else if (!show.is_none()) {
    host.hooks.progress = [&](const Progress& now) {
      if (const auto line = meter.Line(now)) call(show, *line);
    };
  }
  if (!notice.is_none()) host.hooks.notice = [&](std::string_view text) { call(notice, text); };
  try {
    Interruptibly(stop, [&] { cli::RunCommand({command}, &host); });
  } catch (const Error& error) {
    if (!raised || error.kind() != ErrorKind::kInterrupted) throw;
  }
  if (raised) std::rethrow_exception(raised);
  return Tuple(report, ColumnsOf(results));
}

std::string PrintableText(const std::string& text) { return cli::Printable(text); }

}  // namespace

void BindJobs(const Object& module) {
  static std::array functions = {Function<OptionsOf>("options_of"), Function<Nearest>("nearest"),
                                 Function<RunJob>("run"), Function<PrintableText>("printable"),
                                 PyMethodDef{}};
  Check(PyModule_AddFunctions(module.get(), functions.data()));
}

}  // namespace sluice::python
