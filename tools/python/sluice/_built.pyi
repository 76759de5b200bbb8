# CMake writes the module.
SLUICE: str
TORCH: str
