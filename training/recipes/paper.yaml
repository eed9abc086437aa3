# M3FM with the paper's losses alone (Liu et al. 2025), on COV-CTR, by the protocol of the recipe `zero_shot`.
# InfoNCE draws images to English and MSE draws Chinese to English. The decoder reads an embedding, and no findings.
format: 1
model:
  preset: small
  backbone: facebook/dinov2-small
  backbone_layers: 8
  config: {condition_on_findings: false}
findings: {ct: [covid_19]}
text: {keep: all, new_tokens: 500, min_patients: 3}

sources:
  - {path: cov_ctr, layout: cov_ctr, where: {half: A}, drop: [report_zh]}
  - {path: cov_ctr, layout: cov_ctr, where: {half: B}, drop: [images]}

stages:
  - {stage: multimedclip, findings_weight: 0, captions: false, epochs: 20, cached_views: 6}
  - {stage: classifier, epochs: 2} # reports do not use it
  - {stage: calibrate, refuse: false}
  - {stage: multimedlm, epochs: 10, batch_size: 16, learning_rate: 2.0e-3, noise: 0.1, input_dropout: 0.1}
