name: transform
source: {type: file, path: ../logs.jsonl}
steps:
  - {type: javascript, path: transform.js, function: process}
sink: {type: file, path: "-"}
