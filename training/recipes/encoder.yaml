# Pre-train the vision encoder on labelled radiographs and CT, with no report. COV-CTR is left out, so that
# experiments which start from this encoder are zero-shot. `repeat` sets each source's share of a batch.
format: 2
seed: 0
model:
  preset: small
  backbone: facebook/dinov2-small
  backbone_layers: 8 # the last layers of DINOv2 lose the texture that findings are made of
  config: {head_size: 192}

findings:
  ct: [abnormal, opacity, ground_glass, consolidation, nodule, mass, effusion, covid_19, left_lung, right_lung,
       subpleural, patchy]
  cxr: [abnormal, opacity, atelectasis, cardiomegaly, consolidation, edema, effusion, emphysema, fibrosis, hernia,
        infiltration, mass, nodule, pleural_thickening, pneumonia, pneumothorax, tuberculosis, left_lung, right_lung]

sources:
  - path: nih
    layout: nih
    repeat: 1.1
    repeat_with: {boxes: 1.5}
    soft_targets: &mined # NIH's labels were mined from reports, and only hint at the general findings
      - {targets: {abnormal: 0.4, opacity: 0.2, tuberculosis: 0.03}}
      - {labelled: [infiltration], targets: {abnormal: 0.65, opacity: 0.6}}
      - labelled: [cardiomegaly, effusion, emphysema, hernia, pleural_thickening, pneumothorax]
        targets: {abnormal: 0.93}
      - labelled: [atelectasis, consolidation, edema, fibrosis, mass, nodule, pneumonia]
        targets: {abnormal: 0.93, opacity: 0.93, tuberculosis: 0.1}
  - {path: nih_more/manifest.csv, repeat: 0.7, soft_targets: *mined}
  - path: nih_effusion/manifest.csv
    repeat: 0.5
    soft_targets:
      - {labelled: [effusion], targets: {abnormal: 0.95}}
      - {unlabelled: [effusion], targets: {abnormal: 0.4, opacity: 0.2, tuberculosis: 0.03}}
  - {path: rsna/manifest.csv, repeat: 1.7}
  - path: rsna_normal/manifest.csv
    repeat: 0.42
    soft_targets:
      - targets: &healthy {abnormal: 0, opacity: 0, atelectasis: 0, cardiomegaly: 0, consolidation: 0, edema: 0,
          effusion: 0, emphysema: 0, fibrosis: 0, hernia: 0, infiltration: 0, mass: 0, nodule: 0, pleural_thickening: 0,
          pneumonia: 0, pneumothorax: 0, tuberculosis: 0}
  - path: shenzhen
    layout: shenzhen
    repeat: 1.6
    soft_targets:
      - {labelled: [tuberculosis], targets: {abnormal: 1}}
      - {unlabelled: [tuberculosis], targets: *healthy}
  - {path: tbx11k/manifest.csv, repeat: 1.3, soft_targets: [{targets: {child: 0}}]}
  - path: covid_cxr
    layout: covid_cxr
    repeat: 0.8
    repeat_with: {heart_mask: 6}
    soft_targets: [{labelled: [covid_19], targets: {abnormal: 0.9, opacity: 0.85}}]
  - path: children/manifest.csv
    repeat: 0.35
    soft_targets:
      - {targets: {child: 1, abnormal: 0.2}}
      - {labelled: [pneumonia], targets: {abnormal: 0.9, opacity: 0.9, pneumonia: 0.4}}
  - {path: luna16/manifest.csv, repeat: 4, soft_targets: [{targets: {ground_glass: 0.08, consolidation: 0.08, effusion: 0.02}}]}
  - path: msd_lung/manifest.csv
    repeat: 1.6
    soft_targets:
      - {targets: {ground_glass: 0.08, consolidation: 0.08}}
      - {unlabelled: [nodule], targets: {opacity: 0.1}}
  - {path: medseg_scans/manifest.csv, repeat: 2.3, soft_targets: [{labelled: [opacity], targets: {nodule: 0.1, mass: 0.02}}]}
  - {path: medseg_slices/manifest.csv, repeat: 3.5, val_share: 0, soft_targets: [{targets: {nodule: 0.1, mass: 0.02}}]}
  - path: iq_oth/manifest.csv
    repeat: 3
    soft_targets: # the diagnosis is the patient's, and some slices miss the tumour
      - {where: {diagnosis: malignant}, targets: {opacity: 0.85, nodule: 0.8, mass: 0.7}}
  - path: soares/manifest.csv
    repeat: 0.7
    soft_targets: [{labelled: [covid_19], targets: {opacity: 0.9, ground_glass: 0.75, mass: 0.02}}]
  - {path: not_chest/manifest.csv, modality: other, repeat: 1.8}

stages:
  # Smaller images first: they cost half as much, and a quarter of the radiographs have no more pixels.
  - {stage: encoder, image_size: 168, epochs: 3.5, batch_size: 24, learning_rate: 1.0e-3, backbone_learning_rate: 7.0e-5,
     compile: true, trainer: {bf16: true, max_grad_norm: 5, warmup_steps: 0.04, eval_steps: 950, dataloader_num_workers: 1,
                              lr_scheduler_type: cosine_with_min_lr, lr_scheduler_kwargs: {min_lr_rate: 0.4}}}
  # The model reads 224 px, where a vessel is as large as a nodule was before.
  - {stage: encoder, epochs: 0.15, batch_size: 24, learning_rate: 4.0e-4, backbone_learning_rate: 3.0e-5, compile: true,
     trainer: {bf16: true, max_grad_norm: 5, dataloader_num_workers: 1}}
