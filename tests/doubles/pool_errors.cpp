// Stands in for the libraries of JAX and CuPy, which raise their errors through Python's C API.
extern "C" {
void PyErr_SetString(void* error_class, const char* message);
void PyErr_SetObject(void* error_class, void* error);

void raise_text(void* error_class, const char* message) { PyErr_SetString(error_class, message); }
void raise_object(void* error_class, void* error) { PyErr_SetObject(error_class, error); }
}
