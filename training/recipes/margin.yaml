# Margin alignment (Leonardi et al. 2022) on COV-CTR's English. Run `m3fm train chexnet` first.
format: 1
model:
  preset: small
  backbone: ./runs/chexnet
  config: {condition_on_findings: false}
languages: [en]
findings: {ct: [covid_19]}
text: {keep: all, new_tokens: 300, min_patients: 3}
sources: [{path: cov_ctr, layout: cov_ctr}]

stages:
  # The text autoencoder
  - {stage: multimedlm, tune_text_encoder: true, noise: 0, input_dropout: 0, epochs: 14, batch_size: 16,
     learning_rate: 2.0e-3}
  - {stage: margin, tuned_blocks: 2, cached_views: 6, learning_rate: 2.0e-4, backbone_learning_rate: 5.0e-5, epochs: 15,
     patience: 2}
  - {stage: classifier, epochs: 2} # reports do not use it
  - {stage: calibrate}
