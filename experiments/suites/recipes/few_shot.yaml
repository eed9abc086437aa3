# Fine-tune the model `init` on a share of COV-CTR's training patients: their images, with reports in both languages.
# One patient has no common words, so the reports are taken verbatim.
format: 1
text: {keep: verbatim}
sources: [{path: cov_ctr, layout: cov_ctr}]
stages:
  - {stage: finetune, epochs: 4, batch_size: 16, learning_rate: 5.0e-4, cached_views: 6}
