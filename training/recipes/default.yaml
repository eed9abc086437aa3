# The default checkpoint: one model for radiographs and CT. No loss pairs an image with Chinese text.
format: 1
seed: 0
model:
  preset: small
  backbone: facebook/dinov2-small
  backbone_layers: 8 # the last layers of DINOv2 lose the texture that findings are made of
  config: {refusal_logit: 2.5} # real chests score far above this, and real heads and abdomens near 0

findings:
  ct: [opacity, ground_glass, consolidation, nodule, linear_opacity, reticular, increased_markings, effusion, covid_19,
       left_lung, right_lung, upper_lobe, middle_lobe, lower_lobe, subpleural, patchy, multiple, ill_defined]
  cxr: [atelectasis, cardiomegaly, consolidation, edema, effusion, emphysema, fibrosis, hernia, infiltration, mass,
        nodule, pleural_thickening, pneumonia, pneumothorax, tuberculosis, covid_19, opacity, left_lung, right_lung]
scores_only: [covid_19] # its cases and controls come from different sources, so reports never state it
denied:
  ct: [opacity, increased_markings, effusion]
  cxr: [opacity, cardiomegaly, effusion, pneumothorax]
not_assessed:
  ct: [lymph_nodes, airways, mediastinum, cardiomegaly, vessels, chest_wall, bones, devices, mass, cavity, emphysema,
       pneumothorax, pleural_thickening]
  cxr: [lymph_nodes, airways, mediastinum, hila, vessels, chest_wall, bones, devices, cavity]

text:
  new_tokens: 1740
  keep: standard

sources:
  - {path: cov_ctr, layout: cov_ctr, repeat: 3}
  - {path: nih, layout: nih, assume_absent: [tuberculosis], predates: [covid_19]}
  - {path: shenzhen, layout: shenzhen, repeat: 1.5, predates: [covid_19]}
  - {path: covid_cxr, layout: covid_cxr, repeat: 0.4}
  - {path: iu_xray, layout: open_i, repeat: 0.25}

stages:
  # The head first, on frozen features. CT waits, so that its folds are unseen.
  - {stage: classifier, modalities: {ct: 0}, layout_views: 0, epochs: 6, batch_size: 32, learning_rate: 2.0e-3}
  - {stage: classifier, modalities: {ct: 1.2, cxr: 0.65}, cross_fit: ct, probe_epochs: 2, mirror_weight: 0.1,
     tuned_blocks: 2, cached_views: 0, batch_size: 10, learning_rate: 4.0e-4, backbone_learning_rate: 2.5e-5}
  - {stage: calibrate}
  - {stage: multimedclip, epochs: 4, batch_size: 48, composed: 8000}
  - {stage: multimedlm, epochs: 8, batch_size: 48, learning_rate: 2.0e-3, composed: 56000, swap: 0.3}
  - {stage: joint, epochs: 3, batch_size: 64}
