name: filter
source: {type: file, path: ../logs.jsonl}
steps:
  - {type: javascript, path: filter.js, function: process}
sink: {type: file, path: "-"}
