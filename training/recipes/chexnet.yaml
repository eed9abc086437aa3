# A stand-in for CheXNet, which margin alignment starts from: DenseNet-121, tuned on NIH's 14 labels.
format: 1
model: {preset: small, backbone: timm/densenet121.ra_in1k}
sources: [{path: nih, layout: nih}]
stages:
  - {stage: classifier, tuned_blocks: all, probe_epochs: 2, epochs: 5, layout_views: 0, learning_rate: 5.0e-4,
     backbone_learning_rate: 1.0e-4}
  - {stage: calibrate, refuse: false}
