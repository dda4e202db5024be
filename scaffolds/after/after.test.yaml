# A test loads the hook, and never calls it. `headrace run pipeline.yaml` does.
pipeline: pipeline.yaml
cases:
  - name: the sink, and so the hook, gets each entry as it is
    input: {id: 1, level: ERROR}
    output: {id: 1, level: ERROR}
