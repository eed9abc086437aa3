# In place of the recipe `margin`'s autoencoder: a text encoder that is trained to carry the findings.
# The decoder still reads the embedding alone.
format: 1
model:
  preset: small
  backbone: ./runs/chexnet
  config: {condition_on_findings: false}
languages: [en]
findings: {ct: [covid_19, ground_glass, consolidation, nodule, left_lung, right_lung, subpleural, patchy]}
text: {keep: all, new_tokens: 300, min_patients: 3}
sources: [{path: cov_ctr, layout: cov_ctr}]
stages:
  - {stage: multimedclip, contrastive_weight: 0, findings_weight: 1, captions: false, epochs: 6, batch_size: 16}
  - {stage: multimedlm, noise: 0.05, input_dropout: 0, epochs: 12, batch_size: 16, learning_rate: 2.0e-3}
  - {stage: classifier, epochs: 1}
  - {stage: calibrate, refuse: false}
