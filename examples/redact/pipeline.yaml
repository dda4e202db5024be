name: redact
source: {type: file, path: ../logs.jsonl}
steps:
  - {type: javascript, path: redact.js, function: process}
sink: {type: file, path: "-"}
