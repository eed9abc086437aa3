# A plain encoder-decoder, trained on pairs alone: no alignment, no text-only training and no findings.
format: 1
model:
  preset: small
  backbone: facebook/dinov2-small
  backbone_layers: 8
  config: {condition_on_findings: false}
findings: {ct: [covid_19]}
text: {keep: verbatim, new_tokens: 500, min_patients: 2}
sources: [{path: cov_ctr, layout: cov_ctr}]
stages:
  - {stage: finetune, epochs: 8, batch_size: 16, learning_rate: 2.0e-3, cached_views: 6}
  - {stage: classifier, epochs: 1} # reports do not use it
  - {stage: calibrate, refuse: false}
