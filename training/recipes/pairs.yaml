# Fine-tune the default model on images with their reports: m3fm train pairs --data manifest.csv
# For a tenth of the patients, add --sources.0.fraction 0.1
format: 1
init: default
stages:
  - {stage: finetune, epochs: 10, batch_size: 64, learning_rate: 5.0e-4}
  - {stage: multimedlm, epochs: 3, learning_rate: 5.0e-4, swap: 0.5, replay: 3000}
