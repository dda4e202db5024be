#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/hook.h"
#include "core/options.h"
#include "core/sink.h"
#include "core/source.h"
#include "core/step.h"

namespace headrace {

/// A kind of source, parser, step, sink or hook.
template <typename Interface>
struct Component {
  std::string_view type;
  std::string_view summary;
  OptionTable options;
  /// Checks what the table cannot, and changes nothing outside the process.
  Result<std::unique_ptr<Interface>> (*make)(const Options&);
  /// For code, separated by `|`: the file name endings that choose it in a flag such as `--step`.
  std::string_view extensions{};
};

struct Registry {
  std::vector<Component<Source>> sources;
  std::vector<Component<Step>> steps;
  std::vector<Component<Sink>> sinks;
  std::vector<Component<Parser>> parsers;
  std::vector<Component<Hook>> hooks;
};

}  // namespace headrace
