# What users' Python code runs on, unless a step names another interpreter.
name: headrace-python
channels: [conda-forge]
dependencies:
  - python=3.14
  - pyarrow=23.0.1
  - pandas=3
  - polars=1
  - uv=0
