#include "tools/python/objects.h"

namespace sluice::python {

PythonError::PythonError() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_DecRef(type);
  Py_DecRef(traceback);
  value_.reset(value, [](PyObject* raised) {
    const WithGil gil;
    Py_DecRef(raised);
  });
}

void PythonError::Restore() const {
  PyObject* const value = value_.get();
  Py_IncRef(value);
  PyErr_Restore(PyObject_Type(value), value, PyException_GetTraceback(value));
}

Object Object::Find(const char* key) const {
  PyObject* const found = PyDict_GetItemString(object_, key);
  return found == nullptr ? Object() : Borrow(found);
}

std::string TextOf(const Object& object) {
  if (PyUnicode_Check(object.get()) == 0) {
    const BorrowedBytes bytes(object);
    return {bytes.as<char>().begin(), bytes.as<char>().end()};
  }
  Py_ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(object.get(), &size);
  if (text == nullptr) throw PythonError();
  return {text, static_cast<size_t>(size)};
}

void FailOutOfRange() {
  PyErr_SetString(PyExc_OverflowError, "a number is out of range");
  throw PythonError();
}

}  // namespace sluice::python
