// The part of the Python package that is C++. sluice/_core.pyi gives its types.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <future>

#include "tools/cli/commands.h"

namespace sluice::python {
namespace {

namespace nb = nanobind;
using cli::Path;
using Numbers = nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Runs `work` on another thread, while this one, without the GIL, looks out for Ctrl-C.
template <typename Work>
auto Interruptibly(std::stop_source& stop, const Work& work) {
  auto result = std::async(std::launch::async, work);
  for (;;) {
    {
      const nb::gil_scoped_release release;
      if (result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) break;
    }
    if (PyErr_CheckSignals() == 0) continue;
    const nb::python_error signalled;
    stop.request_stop();
    {
      const nb::gil_scoped_release release;
      result.wait();
    }
    try {
      result.get();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInterrupted) throw;  // Such as a checkpoint that failed.
    }
    throw nb::python_error(signalled);
  }
  return result.get();
}

// Paths and ids need not be UTF-8.
nb::str Text(std::string_view text) {
  return nb::steal<nb::str>(  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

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

EngineOptions ResourcesOf(const std::optional<std::string>& memory, int threads) {
  try {
    return {.memory = memory ? ParseBytes(*memory) : 0, .threads = threads};
  } catch (const Error& error) {
    throw Error(error.kind(), "memory " + std::string(error.what()));
  }
}

// Calls open(hooks) without the GIL. Its notices become warnings.
template <typename T, typename Open>
void Construct(T* self, const Open& open) {
  std::stop_source stop;
  std::vector<std::string> notices;
  T made = Interruptibly(stop, [&] {
    return open(Hooks{.notice = [&](std::string_view text) { notices.emplace_back(text); },
                      .stop = stop.get_token()});
  });
  for (const std::string& text : notices)
    nb::module_::import_("warnings").attr("warn")(Text(text), nb::arg("stacklevel") = 2);
  new (self) T(std::move(made));
}

template <typename T>
nb::object Share(const SharedArray<T>& array) {
  if (array.values.empty()) return nb::none();
  const nb::capsule owner(new std::shared_ptr<void>(array.owner), [](void* copy) noexcept {
    delete static_cast<std::shared_ptr<void>*>(copy);
  });
  return nb::ndarray<nb::numpy, T>(array.values.data(), {array.values.size()}, owner)
      .cast(nb::rv_policy::reference);
}

void BindLoader(nb::module_& module) {
  const auto make = [](NeighbourLoader* self, const Path& dataset, const std::vector<int>& fanout,
                       uint32_t batch_size, std::optional<int> split,
                       const std::optional<Numbers>& nodes, bool shuffle, bool drop_last,
                       uint64_t seed, const std::optional<std::string>& memory, int threads) {
    LoaderOptions options{fanout, batch_size, {}, {}, shuffle, drop_last, seed};
    if (split) options.split = static_cast<Split>(*split);
    if (nodes) options.nodes.emplace(nodes->data(), nodes->data() + nodes->size());
    Construct(self, [&](const Hooks& hooks) {
      return NeighbourLoader(dataset, options, ResourcesOf(memory, threads), hooks);
    });
  };
  const auto next = [](NeighbourLoader& self) -> nb::object {
    std::stop_source stop;
    const std::optional<Subgraph> batch =
        Interruptibly(stop, [&] { return self.Next(stop.get_token()); });
    if (!batch) return nb::none();
    return nb::make_tuple(Share(batch->nodes), Share(batch->edges), Share(batch->features),
                          Share(batch->classes), Share(batch->targets), batch->nodes_per_hop,
                          batch->edges_per_hop, Share(batch->edge_weights),
                          Share(batch->edge_relations));
  };
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<NeighbourLoader>(module, "Loader")
      .def("__init__", make, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("labels", &NeighbourLoader::labels)
      .def("relations", &NeighbourLoader::relations)
      .def("has_weights", [](const NeighbourLoader& self) { return self.info().weighted; })
      .def("has_classes",
           [](const NeighbourLoader& self) { return self.info().label_kind == LabelKind::kClass; })
      .def("batches", &NeighbourLoader::batches)
      .def("start", &NeighbourLoader::Start, released)
      .def("next", next)
      .def(
          "ids",
          [](const NeighbourLoader& self, const Numbers& nodes) {
            return self.IdsOf({nodes.data(), nodes.size()});
          },
          released);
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
          released);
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
  BindLoader(module);
  BindPredictor(module);
}
