# `few_shot`, for a model whose decoder is told the findings: its finding head learns from the new pairs too.
format: 1
findings:
  ct: [opacity, ground_glass, consolidation, nodule, left_lung, right_lung, subpleural, patchy]
text: {keep: verbatim}
sources: [{path: cov_ctr, layout: cov_ctr}]
stages:
  - {stage: classifier, epochs: 10, batch_size: 24, cached_views: 6}
  - {stage: calibrate, refuse: false, only_validated: false, min_specificity: 0.6, denial_sensitivity: 0,
     max_denied: 1.0}
  - {stage: finetune, epochs: 4, batch_size: 16, learning_rate: 5.0e-4, cached_views: 6}
