#pragma once

#include "core/registry.h"

namespace headrace {

Component<Step> JavaScriptStepComponent();
Component<Parser> JavaScriptParserComponent();

Component<Step> CppStepComponent();

Component<Step> PythonStepComponent();
Component<Source> PythonSourceComponent();
Component<Parser> PythonParserComponent();
Component<Hook> PythonHookComponent();

}  // namespace headrace
