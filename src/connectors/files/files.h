#pragma once

#include "core/registry.h"

namespace headrace {

Component<Source> FileSourceComponent();
Component<Sink> FileSinkComponent();

}  // namespace headrace
