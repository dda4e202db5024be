#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/options.h"
#include "core/sink.h"
#include "core/source.h"
#include "core/step.h"

namespace headrace {

/// A kind of source, step or sink.
template <typename Interface>
struct Component {
  std::string_view type;
  std::string_view summary;
  OptionTable options;
  /// Checks what the table cannot, and changes nothing outside the process.
  Result<std::unique_ptr<Interface>> (*make)(const Options&);
  /// For steps, separated by `|`: the file name endings that choose it in `--step`.
  std::string_view extensions{};
};

struct Registry {
  std::vector<Component<Source>> sources;
  std::vector<Component<Step>> steps;
  std::vector<Component<Sink>> sinks;
};

}  // namespace headrace
