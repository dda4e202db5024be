name: enrich
source: {type: file, path: ../logs.jsonl}
steps:
  - type: javascript
    path: enrich.js
    function: process
    properties: {environment: production}
sink: {type: file, path: "-"}
