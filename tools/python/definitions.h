// C++ functions and classes as those of a Python module. Their arguments are positional.
#pragma once

#include <tuple>
#include <vector>

#include "tools/python/objects.h"

namespace sluice::python {

// Makes the C++ exception that is being handled Python's pending one.
void RaiseInPython() noexcept;

// The instance of a class that DefineClass has made.
template <typename T>
struct Instance {
  static T*& Of(PyObject* self) { return reinterpret_cast<Instance*>(self)->value; }

  PyObject head;
  T* value;
};

enum class Gil { kHeld, kReleased };

template <typename Result, typename... Parameters>
auto ValuesFor(Result (*)(Parameters...)) -> std::tuple<std::remove_cvref_t<Parameters>...>;
template <typename Result, typename Self, typename... Parameters>
auto ValuesAfterSelf(Result (*)(Self&, Parameters...))
    -> std::tuple<std::remove_cvref_t<Parameters>...>;

// Returns call(values...), with a value of `Values` for each item of the tuple `arguments`.
template <typename Values, Gil kGil, typename Call>
PyObject* CallWith(PyObject* arguments, const Call& call) noexcept try {
  Values values = [&]<size_t... kAt>(std::index_sequence<kAt...>) {
    return Values{FromPython<std::tuple_element_t<kAt, Values>>(
        Object::Borrow(PyTuple_GetItem(arguments, kAt)))...};
  }(std::make_index_sequence<std::tuple_size_v<Values>>());
  const auto run = [&] {
    std::optional<WithoutGil> released;
    if (kGil == Gil::kReleased) released.emplace();
    return std::apply(call, values);
  };
  if constexpr (std::is_void_v<decltype(run())>) {
    run();
    return Object().release();
  } else {
    return ToPython(run()).release();
  }
} catch (const std::exception&) {
  RaiseInPython();
  return nullptr;
}

template <auto kFunction>
PyMethodDef Function(const char* name) {
  const auto call = [](PyObject* /*module*/, PyObject* arguments) {
    return CallWith<decltype(ValuesFor(kFunction)), Gil::kHeld>(arguments, kFunction);
  };
  return {name, call, METH_VARARGS, nullptr};
}

// A method of the class of T. kFunction takes a T& first.
template <typename T, auto kFunction, Gil kGil = Gil::kHeld>
PyMethodDef Method(const char* name) {
  const auto call = [](PyObject* self, PyObject* arguments) {
    return CallWith<decltype(ValuesAfterSelf(kFunction)), kGil>(arguments, [self](auto&... values) {
      return kFunction(*Instance<T>::Of(self), values...);
    });
  };
  return {name, call, METH_VARARGS, nullptr};
}

// A new instance of `type`, which is the class of T.
template <typename T>
Object NewInstance(PyObject* type, T value) {
  Object self = Object::Own(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type), 0));
  Instance<T>::Of(self.get()) = new T(std::move(value));
  return self;
}

// The class whose instances each own a T. `name` has its module's before it, and lives for ever.
template <typename T>
Object NewClass(const char* name, std::vector<PyType_Slot> slots, unsigned flags = 0) {
  const destructor destroy = [](PyObject* self) {
    const Object type = Object::Own(reinterpret_cast<PyObject*>(Py_TYPE(self)));
    delete Instance<T>::Of(self);
    PyObject_Free(self);
  };
  slots.push_back({Py_tp_dealloc, reinterpret_cast<void*>(destroy)});
  slots.push_back({});
  PyType_Spec spec{name, sizeof(Instance<T>), 0, flags, slots.data()};
  return Object::Own(PyType_FromSpec(&spec));
}

// Adds a class to `module`. Calling it gives an instance that owns the result of kMake.
template <auto kMake>
void DefineClass(const Object& module, const char* name, std::vector<PyMethodDef> methods) {
  using Values = decltype(ValuesFor(kMake));
  using T = decltype(std::apply(kMake, std::declval<Values>()));
  methods.push_back({});
  static std::vector<PyMethodDef> table = std::move(methods);  // Python keeps pointers into it.
  const newfunc make = [](PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
    return CallWith<Values, Gil::kHeld>(arguments, [type](auto&... values) {
      return NewInstance(reinterpret_cast<PyObject*>(type), kMake(values...));
    });
  };
  const Object type = NewClass<T>(
      name, {{Py_tp_new, reinterpret_cast<void*>(make)}, {Py_tp_methods, table.data()}});
  Check(PyModule_AddType(module.get(), reinterpret_cast<PyTypeObject*>(type.get())));
}

// A flat NumPy array of `dtype` on `bytes`, which `owner` keeps alive. Nothing is copied.
Object SharedArrayOf(std::span<std::byte> bytes, const char* dtype, std::shared_ptr<void> owner);

}  // namespace sluice::python
