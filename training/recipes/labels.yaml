# Teach the default model a site's labels, new ones included: m3fm train labels --data manifest.csv
# For a tenth of the patients, add --sources.0.fraction 0.1
format: 1
init: default
sources: [{val_share: 0.3}]
stages:
  - {stage: labels, epochs: 20, batch_size: 8, learning_rate: 1.0e-2}
