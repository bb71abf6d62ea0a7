#include "client_python/src/module.h"

NB_MODULE(_core, module) {
  using namespace blasd::python;  // NOLINT(google-build-using-namespace)

  // A program may end with arrays that Python never frees, such as those of a daemon thread.
  nb::set_leak_warnings(false);

  BindErrors(module);
  BindDTypes(module);
  BindFiles(module);
  BindClient(module);
  BindBuffer(module);
  BindGraph(module);
  BindSubmission(module);
  BindOutcome(module);
  BindJob(module);
  BindRuns(module);
  BindLayout(module);
  BindTensor(module);
  BindViews(module);
  BindRoutines(module);
  BindClipping(module);
}
