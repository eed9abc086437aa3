# Fine-tune the model `init` on a share of COV-CTR's training patients: their images, with reports in both languages.
# One patient has no common words, so the reports are taken verbatim.
# The batch and the rate are both a quarter of the paper's.
format: 1
text: {keep: verbatim}
sources: [{path: cov_ctr, layout: cov_ctr}]
stages:
  - {stage: finetune, epochs: 8, batch_size: 16, learning_rate: 1.25e-4, cached_views: 6}
