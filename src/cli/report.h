#pragma once

#include "cli/command.h"
#include "engine/run.h"

namespace headrace {

/// Runs a pipeline for a person: progress on a terminal, the first dead letters, closing counts.
Result<ExitStatus> RunAndReport(Pipeline& pipeline, bool profiles = false);

/// "logs/a.jsonl:12"
std::string DescribeOrigin(const DeadLetter& letter);

/// The name of the step or the parser, or "source" or "sink".
std::string DescribeStage(const DeadLetter& letter);

}  // namespace headrace
