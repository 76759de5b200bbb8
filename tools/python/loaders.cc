// A batch reaches Python as a dict with the names of its members. Its arrays are flat, and shared.
#include "tools/python/loaders.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "sluice/loader.h"
#include "tools/python/calls.h"

namespace sluice::python {
namespace {

using Numbers = nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename T>
nb::object Share(const SharedArray<T>& array) {
  static T nothing{};
  const nb::capsule owner(new std::shared_ptr<void>(array.owner), [](void* copy) noexcept {
    delete static_cast<std::shared_ptr<void>*>(copy);
  });
  T* const values = array.values.empty() ? &nothing : array.values.data();
  return nb::ndarray<nb::numpy, T>(values, {array.values.size()}, owner)
      .cast(nb::rv_policy::reference);
}

// The members that both kinds of batch have.
template <typename SomeSubgraph>
nb::dict InputsAndLabels(const SomeSubgraph& batch) {
  nb::dict out;
  out["input_ids"] = Share(batch.inputs.ids);
  out["input_times"] = Share(batch.inputs.times);
  out["sources"] = Share(batch.inputs.sources);
  out["destinations"] = Share(batch.inputs.destinations);
  out["classes"] = Share(batch.classes);
  out["targets"] = Share(batch.targets);
  return out;
}

nb::dict DictOf(const Subgraph& batch) {
  nb::dict out = InputsAndLabels(batch);
  out["nodes"] = Share(batch.nodes);
  out["edges"] = Share(batch.edges);
  out["features"] = Share(batch.features);
  out["nodes_per_hop"] = batch.nodes_per_hop;
  out["edges_per_hop"] = batch.edges_per_hop;
  out["edge_weights"] = Share(batch.edge_weights);
  out["edge_relations"] = Share(batch.edge_relations);
  out["edge_ids"] = Share(batch.edge_ids);
  return out;
}

nb::dict DictOf(const TypedSubgraph& batch) {
  const auto append = [](nb::list& list, const TypedSubgraph::Rows& rows) {
    nb::dict out;
    out["ids"] = Share(rows.ids);
    out["features"] = Share(rows.features);
    out["codes"] = Share(rows.codes);
    out["times"] = Share(rows.times);
    out["per_hop"] = rows.per_hop;
    list.append(out);
    return out;
  };
  nb::list nodes;
  nb::list edges;
  for (const TypedSubgraph::Nodes& some : batch.nodes)
    append(nodes, some)["inputs"] = Share(some.inputs);
  for (const TypedSubgraph::Edges& some : batch.edges) {
    const nb::dict one = append(edges, some);
    one["ends"] = Share(some.ends);
    one["weights"] = Share(some.weights);
  }
  nb::dict out = InputsAndLabels(batch);
  out["nodes"] = nodes;
  out["edges"] = edges;
  return out;
}

// `given` has some members of a LoaderOptions and of its LoaderLinks. Enums go by their numbers.
LoaderOptions LoaderOptionsOf(const nb::dict& given) {
  LoaderOptions options;
  const auto take = [&]<typename T>(const char* name, T& member) {
    if (!given.contains(name)) return;
    if constexpr (std::is_enum_v<T>) {
      member = static_cast<T>(nb::cast<int>(given[name]));
    } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
      const auto numbers = nb::cast<Numbers>(given[name]);
      member.assign(numbers.data(), numbers.data() + numbers.size());
    } else {
      member = nb::cast<T>(given[name]);
    }
  };
  take("fanout", options.fanout);
  take("batch_size", options.batch_size);
  if (given.contains("split")) take("split", options.split.emplace());
  if (given.contains("nodes")) take("nodes", options.nodes.emplace());
  take("shuffle", options.shuffle);
  take("drop_last", options.drop_last);
  take("seed", options.seed);
  take("edge_ids", options.edge_ids);
  take("type", options.type);
  take("task", options.task);
  take("edge_fanouts", options.edge_fanouts);
  take("times", options.times);
  take("own_times", options.own_times);
  take("temporal", options.temporal);
  take("disjoint", options.disjoint);
  if (!given.contains("negatives")) return options;
  LoaderLinks& links = options.links.emplace();
  take("sources", links.sources);
  take("destinations", links.destinations);
  take("negatives", links.negatives);
  take("amount", links.amount);
  return options;
}

template <typename Loader>
nb::class_<Loader> BindLoader(nb::module_& module, const char* name) {
  const auto make = [](Loader* self, const std::filesystem::path& dataset, const nb::dict& given,
                       const std::optional<std::string>& memory, int threads) {
    const LoaderOptions options = LoaderOptionsOf(given);
    Construct(self, [&](const Hooks& hooks) {
      return Loader(dataset, options, ResourcesOf(memory, threads), hooks);
    });
  };
  const auto next = [](Loader& self) -> nb::object {
    std::stop_source stop;
    const auto batch = Interruptibly(stop, [&] { return self.Next(stop.get_token()); });
    if (!batch) return nb::none();
    return DictOf(*batch);
  };
  return nb::class_<Loader>(module, name)
      .def("__init__", make, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("labels", &Loader::labels)
      .def("batches", [](const Loader& self, uint32_t rank,
                         uint32_t ranks) { return self.batches({rank, ranks}); })
      .def(
          "start",
          [](Loader& self, uint64_t epoch, uint32_t rank, uint32_t ranks) {
            self.Start(epoch, {rank, ranks});
          },
          nb::call_guard<nb::gil_scoped_release>())
      .def("next", next);
}

nb::dict DictOf(const GraphTypes::Type& type) {
  nb::list columns;
  for (const GraphTypes::Column& column : type.columns) {
    nb::dict categories;
    for (const auto& [code, name] : column.categories) categories[nb::int_(code)] = Text(name);
    columns.append(nb::make_tuple(Text(column.name), Text(Name(column.encoding)), column.coded,
                                  column.first, column.width, categories));
  }
  nb::dict out;
  out["name"] = type.name;
  out["count"] = type.count;
  out["columns"] = columns;
  out["feature_dim"] = type.feature_dim;
  out["code_dim"] = type.code_dim;
  out["timed"] = type.timed;
  out["time_unit"] = type.time_unit;
  return out;
}

nb::dict TypesOf(const std::filesystem::path& dataset) {
  const GraphTypes types = GraphTypes::Of(dataset);
  nb::list nodes;
  nb::list edges;
  for (const GraphTypes::Type& type : types.nodes) nodes.append(DictOf(type));
  for (const GraphTypes::Edges& type : types.edges) {
    const nb::dict one = DictOf(type);
    one["src"] = type.src;
    one["dst"] = type.dst;
    one["weighted"] = type.weighted;
    edges.append(one);
  }
  nb::dict out;
  out["nodes"] = nodes;
  out["edges"] = edges;
  out["node_count"] = types.info.nodes;
  out["weighted"] = types.info.weighted;
  return out;
}

}  // namespace

void BindLoaders(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> released;
  module.def("types_of", TypesOf);
  BindLoader<NeighbourLoader>(module, "Loader")
      .def("relations", &NeighbourLoader::relations)
      .def("has_classes",
           [](const NeighbourLoader& self) { return self.info().label_kind == LabelKind::kClass; })
      .def(
          "ids",
          [](const NeighbourLoader& self, const Numbers& nodes) {
            return self.IdsOf({nodes.data(), nodes.size()});
          },
          released);
  BindLoader<TypedLoader>(module, "TypedLoader")
      .def("input_type", &TypedLoader::input_type)
      .def("timed", &TypedLoader::timed)
      .def("has_classes",
           [](const TypedLoader& self) { return self.label_kind() == LabelKind::kClass; })
      .def(
          "ids",
          [](const TypedLoader& self, uint32_t type, const Numbers& nodes) {
            return self.IdsOf(type, {nodes.data(), nodes.size()});
          },
          released);
}

}  // namespace sluice::python
