#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/registry.h"
#include "rows/arrow_rows.h"

namespace headrace {

/// A source that a step reads in full, beside its own records. Thread-safe.
class SideInput {
 public:
  /// `setting` is a path, a table such as `delta:DIR`, or the options of a file or table source.
  /// Its key is the input's name.
  static Result<std::unique_ptr<SideInput>> Open(Setting setting);

  const std::string& name() const { return name_; }
  const Options& options() const { return options_; }

  /// Gives `take` at least one batch, all of one schema.
  Status Read(const std::function<Status(const BatchPtr&)>& take) const;

 private:
  SideInput(std::string name, const Component<Source>& kind, Options options)
      : name_(std::move(name)), kind_(kind), options_(std::move(options)) {}

  Result<std::unique_ptr<Source>> CheckedSource() const;

  std::string name_;
  Component<Source> kind_;
  Options options_;
};

/// Those of a step's `inputs` option.
Result<std::vector<std::unique_ptr<SideInput>>> OpenSideInputs(const Options& options);

}  // namespace headrace
