// The parts of the module blasd._core. Each is in the file of its name, and typed in _core.pyi.
#pragma once

#include <nanobind/nanobind.h>

namespace blasd::python {

namespace nb = nanobind;

void BindErrors(nb::module_& module);
void BindDTypes(nb::module_& module);
void BindFiles(nb::module_& module);
void BindClient(nb::module_& module);
void BindBuffer(nb::module_& module);
void BindGraph(nb::module_& module);
void BindSubmission(nb::module_& module);
void BindOutcome(nb::module_& module);
void BindJob(nb::module_& module);
void BindRuns(nb::module_& module);
void BindLayout(nb::module_& module);
void BindTensor(nb::module_& module);
void BindViews(nb::module_& module);
void BindRoutines(nb::module_& module);
void BindClipping(nb::module_& module);

}  // namespace blasd::python
