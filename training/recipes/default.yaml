# The default checkpoint: one model for radiographs and CT. Run `m3fm train encoder` first.
# No loss pairs an image with Chinese text.
format: 2
seed: 0
init: ./runs/encoder

scores_only: [covid_19] # its cases and controls come from different sources, so reports never state it
denied:
  ct: [opacity, effusion]
  cxr: [opacity, cardiomegaly, effusion, pneumothorax]
not_assessed:
  ct: [lymph_nodes, airways, mediastinum, cardiomegaly, vessels, chest_wall, bones, devices, cavity, emphysema,
       pneumothorax, pleural_thickening, increased_markings, linear_opacity, reticular]
  cxr: [lymph_nodes, airways, mediastinum, hila, vessels, chest_wall, bones, devices, cavity, covid_19]

text: {new_tokens: 1200, keep: standard}

sources_from: encoder
sources:
  - {path: cov_ctr, layout: cov_ctr, repeat: 7}
  - {path: iu_xray, layout: open_i, repeat: 1}

stages:
  - stage: encoder
    epochs: 1.6
    batch_size: 24
    learning_rate: 6.0e-4
    backbone_learning_rate: 4.0e-5
    painted: {ct: 0.45, cxr: 0.06}
    spoiled: 0.07
    frozen_levels: 3
    ignore_within: 0.12
    emphasis: {nih_more/manifest.csv: 0.65, rsna/manifest.csv: 1.3, rsna_normal/manifest.csv: 1.4, luna16/manifest.csv: 0.8}
    compile: true
    trainer: {bf16: true, max_grad_norm: 5, warmup_steps: 0.04, eval_steps: 10000, dataloader_num_workers: 1}
  - {stage: multimedclip, most_captioned: 1200, batch_size: 48, composed: 4000}
  - {stage: calibrate, gate_images: 50, min_specificity: {cxr: 0.9, ct: 0.8}, min_probability: {cxr: 0.25, ct: 0.15},
     series_penalty: 0.55} # chosen on five whole scans, of which one is normal
  - {stage: multimedlm, sentences: true}
