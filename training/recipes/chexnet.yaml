# A stand-in for CheXNet, which margin alignment starts from: DenseNet-121, tuned on NIH's 14 labels.
# Two blocks are its last dense block and the norm after it. On a GPU, try --stages.0.tuned_blocks all.
format: 1
model: {preset: small, backbone: timm/densenet121.ra_in1k}
sources: [{path: nih, layout: nih}]
stages:
  - {stage: classifier, tuned_blocks: 2, probe_epochs: 1, epochs: 3, layout_views: 0, learning_rate: 5.0e-4,
     backbone_learning_rate: 2.0e-4}
  - {stage: calibrate, refuse: false}
