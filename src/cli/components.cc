#include "cli/components.h"

#include "connectors/files/files.h"
#include "steps/steps.h"

namespace headrace {

const Registry& Components() {
  static const Registry kRegistry{
      .sources = {FileSourceComponent(), PythonSourceComponent()},
      .steps = {JavaScriptStepComponent(), PythonStepComponent(), CppStepComponent()},
      .sinks = {FileSinkComponent()},
      .parsers = {JavaScriptParserComponent(), PythonParserComponent()},
      .hooks = {PythonHookComponent()},
  };
  return kRegistry;
}

}  // namespace headrace
