# Teach the default model a site's style from its reports alone: m3fm train adapt --data reports.csv
format: 1
init: default
stages:
  - {stage: multimedlm, epochs: 14, batch_size: 24, learning_rate: 1.5e-3, swap: 1.0, replay: 3000}
