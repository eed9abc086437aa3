# Zero-shot Chinese on COV-CTR. Images meet text only in half A of the training patients, and only English.
# Chinese comes only from half B, whose images are never read. No model-written text is used, and stock clauses are kept.
format: 1
seed: 0
model: {preset: small, backbone: facebook/dinov2-small, backbone_layers: 8}
findings:
  ct: [opacity, ground_glass, consolidation, nodule, left_lung, right_lung, subpleural, patchy]
denied: {ct: [opacity]}
text: {keep: all, new_tokens: 500, min_patients: 3}

sources:
  - {path: cov_ctr, layout: cov_ctr, where: {half: A}, drop: [report_zh]}
  - {path: cov_ctr, layout: cov_ctr, where: {half: B}, drop: [images]}

stages:
  - {stage: classifier, cross_fit: ct, cached_views: 6, epochs: 18, batch_size: 24, learning_rate: 2.0e-3}
  - {stage: calibrate, refuse: false, only_validated: false, min_specificity: 0.6, denial_sensitivity: 0,
     max_denied: 1.0} # its text has no hedges
  - {stage: multimedclip, cached_views: 6, epochs: 5}
  - {stage: multimedlm, epochs: 14, batch_size: 16, learning_rate: 2.0e-3, swap: 0.9}
