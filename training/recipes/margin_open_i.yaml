# Margin alignment (Leonardi et al. 2022) on Open-i with its images, from all the views of each study:
#   m3fm train chexnet --data DATA && m3fm train margin_open_i --data path/to/open-i
# The epochs are a guess: this recipe has not been run on the real images.
format: 1
model:
  preset: small
  backbone: ./runs/chexnet
  config: {condition_on_findings: false}
languages: [en]
findings: {cxr: [opacity, cardiomegaly, effusion]} # read from the reports
scores_only: [opacity, cardiomegaly, effusion]
text: {keep: all}
sources: [{layout: open_i, views: all}]

stages:
  # The text autoencoder
  - {stage: multimedlm, tune_text_encoder: true, noise: 0, input_dropout: 0, epochs: 10, learning_rate: 1.5e-3}
  - {stage: margin, tuned_blocks: all, backbone_learning_rate: 1.0e-4, epochs: 30, patience: 4}
  - {stage: classifier, epochs: 3} # reports do not use it
  - {stage: calibrate}
