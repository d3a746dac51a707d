format: jb-book
root: index
parts:
  - caption: The sparse additive model
    chapters:
      - file: model
      - file: default-model
      - file: computation
      - file: simulations
      - file: accuracy
      - file: asymptotics
  - caption: Applications
    chapters:
      - file: neurobehavioral
      - file: cohorts
      - file: detection-limits
      - file: real-mixture
      - file: families
      - file: surveys
      - file: survival
      - file: mortality
      - file: your-data
      - file: files
      - file: report
  - caption: Penalized splines
    chapters:
      - file: splines
      - file: varying-coefficients
      - file: growth
      - file: sieve
  - caption: Reference
    chapters:
      - file: choosing
      - file: limits
      - file: benchmarks
      - file: differences
      - file: paper-map
      - file: api
        sections:
          - file: api-model
          - file: api-fit
          - file: api-plots
          - file: api-report
          - file: api-files
          - file: api-splines
          - file: api-varying
          - file: api-growth
          - file: api-studies
      - file: running
      - file: contributing
      - file: references
