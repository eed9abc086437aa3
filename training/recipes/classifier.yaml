# Train a new classifier on labelled images: m3fm train classifier --data manifest.csv
# For a tenth of the patients, add --sources.0.fraction 0.1. The checkpoint gives scores, and writes no report.
format: 1
model:
  preset: small
  backbone: facebook/dinov2-small
  backbone_layers: 6 # on few images, the middle of DINOv2 is better than its end
sources: [{val_share: 0.3}]
stages:
  - {stage: classifier, cached_views: 6, layout_views: 3, epochs: 15, batch_size: 8}
  - {stage: calibrate}
