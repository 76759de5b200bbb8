// The part of the Python package that is C++. sluice/_core.pyi gives its types.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "tools/cli/commands.h"
#include "tools/python/calls.h"
#include "tools/python/loaders.h"

namespace sluice::python {
namespace {

using cli::Path;

// An exception in a callback stops the job as Ctrl-C would, and is then raised.
std::string Run(const std::vector<nb::bytes>& words, const nb::object& progress,
                const nb::object& notice) {
  std::vector<std::string> arguments;
  arguments.reserve(words.size());
  for (const nb::bytes& word : words) arguments.emplace_back(word.c_str(), word.size());
  std::stop_source stop;
  std::exception_ptr raised;
  const auto call = [&](const auto& callback) {
    const nb::gil_scoped_acquire acquire;
    try {
      if (!raised) callback();
    } catch (const nb::python_error&) {
      raised = std::current_exception();
      stop.request_stop();
    }
  };
  std::string report;
  cli::Host host{{.stop = stop.get_token()}, [&](const std::string& json) { report = json; }};
  if (!progress.is_none()) {
    host.hooks.progress = [&](const Progress& now) {
      call([&] { progress(Text(now.stage), Text(now.unit), now.done, now.total); });
    };
  }
  if (!notice.is_none())
    host.hooks.notice = [&](std::string_view text) { call([&] { notice(Text(text)); }); };
  try {
    Interruptibly(stop, [&] { cli::RunCommand(arguments, &host); });
  } catch (const cli::HelpWanted& help) {
    throw Error(ErrorKind::kUsage, help.what());
  } catch (const Error& error) {
    if (!raised || error.kind() != ErrorKind::kInterrupted) throw;
  }
  if (raised) std::rethrow_exception(raised);
  return report;
}

void BindPredictor(nb::module_& module) {
  const auto make = [](Predictor* self, const Path& run, const std::optional<Path>& dataset,
                       const std::vector<int>& fanout, bool embeddings, bool other_edges,
                       const std::optional<std::string>& memory, int threads) {
    Construct(self, [&](const Hooks& hooks) {
      return Predictor(run, {dataset.value_or(Path()), fanout, embeddings, {}, other_edges},
                       ResourcesOf(memory, threads), hooks);
    });
  };
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<Prediction>(module, "Prediction")
      .def_ro("label", &Prediction::label)
      .def_ro("score", &Prediction::score)
      .def_ro("values", &Prediction::values);
  nb::class_<ScoredNode>(module, "ScoredNode")
      .def_ro("id", &ScoredNode::id)
      .def_ro("score", &ScoredNode::score);
  nb::class_<Predictor>(module, "Predictor")
      .def("__init__", make, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def("labels", &Predictor::labels)
      .def("columns", &Predictor::columns)
      .def(
          "predict",
          [](const Predictor& self, const std::vector<std::string>& ids) {
            return self.Predict(ids);
          },
          released)
      .def(
          "predict_new",
          [](const Predictor& self, std::vector<float> features,
             std::vector<std::string> neighbours) {
            return self.PredictNew({std::move(features), std::move(neighbours)});
          },
          released)
      .def(
          "predict_at",
          [](const Predictor& self, const std::vector<std::string>& ids, const std::string& at) {
            return self.PredictAt(ids, at);
          },
          released)
      .def(
          "predict_row",
          [](const Predictor& self, std::map<std::string, std::string> cells, std::string at) {
            return self.PredictRow({std::move(cells), std::move(at)});
          },
          released)
      .def(
          "score",
          [](const Predictor& self, const std::vector<std::string>& sources,
             const std::vector<std::string>& destinations,
             const std::string& relation) { return self.Score(sources, destinations, relation); },
          released)
      .def("top", &Predictor::Top, released);
}

void Translate(const std::exception_ptr& thrown, void* /*payload*/) {
  constexpr std::array kKinds = {"usage",  "input",    "damaged",     "budget",
                                 "system", "diverged", "interrupted", "network"};
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("sluice._error").attr("Error");
    PyErr_SetObject(type.ptr(),
                    type(Text(error.what()), kKinds.at(static_cast<size_t>(error.kind()))).ptr());
  }
}

}  // namespace
}  // namespace sluice::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace sluice::python;
  // They would be printed for objects that merely outlive the module.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(Translate);
  module.def("run", Run, nb::arg(), nb::arg().none(), nb::arg().none());
  BindLoaders(module);
  BindPredictor(module);
}
