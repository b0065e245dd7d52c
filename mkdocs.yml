site_name: mercer
theme: readthedocs
strict: true
plugins:
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: { show_root_heading: true, show_source: false, show_bases: false, inherited_members: true }
nav:
  - index.md
  - moving.md
  - choosing.md
  - Models: [svm.md, kernels.md, methods.md, linear.md]
  - Practice: [tuning.md, diagnosis.md, plots.md, gpu-and-dask.md]
  - Files: [command.md, tables.md, saving.md, libsvm.md]
  - Reference: [mathematics.md, performance.md, limits.md, api.md, architecture.md]
