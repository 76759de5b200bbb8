// A batch reaches Python as a dict with the names of its members. Its arrays are flat, and shared.
#include <array>

#include "sluice/loader.h"
#include "tools/python/bindings.h"
#include "tools/python/calls.h"
#include "tools/python/definitions.h"

namespace sluice::python {
namespace {

template <typename T>
Object Share(const SharedArray<T>& array) {
  static_assert(std::same_as<T, int64_t> || std::same_as<T, float>);
  return SharedArrayOf(std::as_writable_bytes(array.values),
                       std::same_as<T, float> ? "float32" : "int64", array.owner);
}

// The members that both kinds of batch have.
template <typename SomeSubgraph>
Object InputsAndLabels(const SomeSubgraph& batch) {
  Object out = Object::Dict();
  out.Set("input_ids", Share(batch.inputs.ids));
  out.Set("input_times", Share(batch.inputs.times));
  out.Set("sources", Share(batch.inputs.sources));
  out.Set("destinations", Share(batch.inputs.destinations));
  out.Set("classes", Share(batch.classes));
  out.Set("targets", Share(batch.targets));
  return out;
}

Object DictOf(const Subgraph& batch) {
  Object out = InputsAndLabels(batch);
  out.Set("nodes", Share(batch.nodes));
  out.Set("edges", Share(batch.edges));
  out.Set("features", Share(batch.features));
  out.Set("nodes_per_hop", batch.nodes_per_hop);
  out.Set("edges_per_hop", batch.edges_per_hop);
  out.Set("edge_weights", Share(batch.edge_weights));
  out.Set("edge_relations", Share(batch.edge_relations));
  out.Set("edge_ids", Share(batch.edge_ids));
  return out;
}

Object DictOf(const TypedSubgraph& batch) {
  const auto append = [](const Object& list, const TypedSubgraph::Rows& rows) {
    Object out = Object::Dict();
    out.Set("ids", Share(rows.ids));
    out.Set("features", Share(rows.features));
    out.Set("codes", Share(rows.codes));
    out.Set("times", Share(rows.times));
    out.Set("per_hop", rows.per_hop);
    list.Append(out);
    return out;
  };
  const Object nodes = Object::List();
  const Object edges = Object::List();
  for (const TypedSubgraph::Nodes& some : batch.nodes)
    append(nodes, some).Set("inputs", Share(some.inputs));
  for (const TypedSubgraph::Edges& some : batch.edges) {
    const Object one = append(edges, some);
    one.Set("ends", Share(some.ends));
    one.Set("weights", Share(some.weights));
  }
  Object out = InputsAndLabels(batch);
  out.Set("nodes", nodes);
  out.Set("edges", edges);
  return out;
}

// `given` has some members of a LoaderOptions and of its LoaderLinks. Enums go by their numbers.
LoaderOptions LoaderOptionsOf(const Object& given) {
  LoaderOptions options;
  const auto take = [&]<typename T>(const char* name, T& member) {
    const Object value = given.Find(name);
    if (value.is_none()) return;
    if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
      const BorrowedBytes numbers(value);
      member.assign(numbers.as<int64_t>().begin(), numbers.as<int64_t>().end());
    } else {
      member = FromPython<T>(value);
    }
  };
  take("fanout", options.fanout);
  take("batch_size", options.batch_size);
  if (!given.Find("split").is_none()) take("split", options.split.emplace());
  if (!given.Find("nodes").is_none()) take("nodes", options.nodes.emplace());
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
  if (given.Find("negatives").is_none()) return options;
  LoaderLinks& links = options.links.emplace();
  take("sources", links.sources);
  take("destinations", links.destinations);
  take("negatives", links.negatives);
  take("amount", links.amount);
  return options;
}

template <typename Loader>
struct LoaderMethods {
  static Loader Open(const std::filesystem::path& dataset, const Object& given,
                     const std::optional<std::string>& memory, int threads) {
    const LoaderOptions options = LoaderOptionsOf(given);
    return Opened([&](const Hooks& hooks) {
      return Loader(dataset, options, ResourcesOf(memory, threads), hooks);
    });
  }
  static std::vector<std::string> Labels(Loader& self) { return self.labels(); }
  static uint64_t Batches(Loader& self, uint32_t rank, uint32_t ranks) {
    return self.batches({rank, ranks});
  }
  static void Start(Loader& self, uint64_t epoch, uint32_t rank, uint32_t ranks) {
    self.Start(epoch, {rank, ranks});
  }
  static Object Next(Loader& self) {
    std::stop_source stop;
    const auto batch = Interruptibly(stop, [&] { return self.Next(stop.get_token()); });
    return batch ? DictOf(*batch) : Object();
  }

  // Defines the class, with the methods that all loaders have and with `own`.
  static void Define(const Object& module, const char* name, std::vector<PyMethodDef> own) {
    own.insert(own.end(),
               {Method<Loader, Labels>("labels"), Method<Loader, Batches>("batches"),
                Method<Loader, Start, Gil::kReleased>("start"), Method<Loader, Next>("next")});
    DefineClass<Open>(module, name, std::move(own));
  }
};

std::vector<std::string> Relations(NeighbourLoader& self) { return self.relations(); }
bool HasClasses(NeighbourLoader& self) { return self.info().label_kind == LabelKind::kClass; }

std::vector<std::string> IdsOf(NeighbourLoader& self, const Object& nodes) {
  const BorrowedBytes numbers(nodes);
  const WithoutGil released;
  return self.IdsOf(numbers.as<int64_t>());
}

uint32_t InputType(TypedLoader& self) { return self.input_type(); }
bool Timed(TypedLoader& self) { return self.timed(); }
bool TaskHasClasses(TypedLoader& self) { return self.label_kind() == LabelKind::kClass; }

std::vector<std::string> IdsOfType(TypedLoader& self, uint32_t type, const Object& nodes) {
  const BorrowedBytes numbers(nodes);
  const WithoutGil released;
  return self.IdsOf(type, numbers.as<int64_t>());
}

Object DictOf(const GraphTypes::Type& type) {
  const Object columns = Object::List();
  for (const GraphTypes::Column& column : type.columns) {
    const Object categories = Object::Dict();
    for (const auto& [code, name] : column.categories) categories.Set(code, name);
    columns.Append(Tuple(column.name, Name(column.encoding), column.coded, column.first,
                         column.width, categories));
  }
  Object out = Object::Dict();
  out.Set("name", type.name);
  out.Set("count", type.count);
  out.Set("columns", columns);
  out.Set("feature_dim", type.feature_dim);
  out.Set("code_dim", type.code_dim);
  out.Set("timed", type.timed);
  out.Set("time_unit", type.time_unit);
  return out;
}

Object TypesOf(const std::filesystem::path& dataset) {
  const GraphTypes types = GraphTypes::Of(dataset);
  const Object nodes = Object::List();
  const Object edges = Object::List();
  for (const GraphTypes::Type& type : types.nodes) nodes.Append(DictOf(type));
  for (const GraphTypes::Edges& type : types.edges) {
    const Object one = DictOf(type);
    one.Set("src", type.src);
    one.Set("dst", type.dst);
    one.Set("weighted", type.weighted);
    edges.Append(one);
  }
  Object out = Object::Dict();
  out.Set("nodes", nodes);
  out.Set("edges", edges);
  out.Set("node_count", types.info.nodes);
  out.Set("weighted", types.info.weighted);
  return out;
}

}  // namespace

void BindLoaders(const Object& module) {
  static std::array functions = {Function<TypesOf>("types_of"), PyMethodDef{}};
  Check(PyModule_AddFunctions(module.get(), functions.data()));
  LoaderMethods<NeighbourLoader>::Define(
      module, "sluice._core.Loader",
      {Method<NeighbourLoader, Relations>("relations"),
       Method<NeighbourLoader, HasClasses>("has_classes"), Method<NeighbourLoader, IdsOf>("ids")});
  LoaderMethods<TypedLoader>::Define(
      module, "sluice._core.TypedLoader",
      {Method<TypedLoader, InputType>("input_type"), Method<TypedLoader, Timed>("timed"),
       Method<TypedLoader, TaskHasClasses>("has_classes"), Method<TypedLoader, IdsOfType>("ids")});
}

}  // namespace sluice::python
