// The entry point of sluice._core, the part of the Python package that is C++.
#include "sluice/engine.h"
#include "tools/python/bindings.h"
#include "tools/python/definitions.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): Python's name for it.
PyMODINIT_FUNC PyInit__core() try {
  using namespace sluice::python;
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "sluice._core", nullptr, -1};
  Object module = Object::Own(PyModule_Create(&definition));
  const Object names = Object::Borrow(PyModule_GetDict(module.get()));
  names.Set("VERSION", sluice::Version());
  names.Set("MEMORY_FOLDER", sluice::kMemoryFolder);
  BindJobs(module);
  BindLoaders(module);
  BindPredictor(module);
  return module.release();
} catch (const std::exception&) {
  sluice::python::RaiseInPython();
  return nullptr;
}
