# Pre-training for radiographs. No pairs are at hand, so NIH's images meet captions composed from their labels.
# No image of tuberculosis or COVID-19 is labelled as such.
format: 1
model: {preset: small, backbone: facebook/dinov2-small, backbone_layers: 8}
languages: [en]
findings:
  cxr: [atelectasis, cardiomegaly, consolidation, edema, effusion, emphysema, fibrosis, hernia, infiltration, mass,
        nodule, pleural_thickening, pneumonia, pneumothorax, opacity]
denied: {cxr: [opacity, cardiomegaly, effusion, pneumothorax]}
text: {keep: standard, new_tokens: 700}
sources:
  - {path: nih, layout: nih}
  - {path: iu_xray, layout: open_i, repeat: 0.25}
stages:
  - {stage: classifier, epochs: 5, learning_rate: 2.0e-3}
  - {stage: calibrate, refuse: false, only_validated: false}
  - {stage: multimedclip, epochs: 3, batch_size: 48, composed: 1500}
  - {stage: multimedlm, epochs: 2, batch_size: 32, learning_rate: 2.0e-3, composed: 7000, swap: 0.3}
  - {stage: joint, epochs: 3, batch_size: 64}
