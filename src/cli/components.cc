#include "cli/components.h"

#include "connectors/files/files.h"
#include "steps/steps.h"

namespace headrace {

const Registry& Components() {
  static const Registry kRegistry{
      .sources = {FileSourceComponent()},
      .steps = {JavaScriptStepComponent()},
      .sinks = {FileSinkComponent()},
  };
  return kRegistry;
}

}  // namespace headrace
