# Pre-train at the paper's size on MIMIC-CXR-JPG: m3fm train base --data path/to/mimic-cxr-jpg
# The rate and the batch are the paper's. The epochs are a guess: this recipe has not been run on the real set.
format: 1
model: {preset: base, backbone: google/vit-base-patch16-224}

findings: # CheXpert's labels, then what the lexicon reads from the reports
  cxr: [atelectasis, cardiomegaly, consolidation, devices, edema, effusion, enlarged_cardiomediastinum, fracture,
        lung_lesion, opacity, pleural_other, pneumonia, pneumothorax,
        bones, congestion, emphysema, fibrosis, hernia, hila, infiltration, linear_opacity, mass, mediastinum, nodule,
        pleural_thickening, left_lung, right_lung, upper_lobe, middle_lobe, lower_lobe, patchy, multiple, ill_defined]
scores_only: [enlarged_cardiomediastinum, fracture, lung_lesion, pleural_other] # the lexicon has other names for these
denied: {cxr: [opacity, cardiomegaly, effusion, pneumothorax]}
not_assessed: {cxr: [lymph_nodes, airways, vessels, chest_wall, cavity]}

text: {new_tokens: 7740}
sources: [{layout: mimic_cxr}]

stages:
  - {stage: multimedclip, tuned_blocks: all, epochs: 10, learning_rate: 1.0e-4, backbone_learning_rate: 1.0e-4,
     composed: 50000}
  - {stage: classifier, epochs: 2, batch_size: 64, learning_rate: 5.0e-4} # a frozen backbone keeps the alignment
  - {stage: calibrate, gate_images: 2000}
  - {stage: multimedlm, epochs: 10, learning_rate: 1.0e-4, swap: 0.3, composed: 200000}
  - {stage: joint, batch_size: 64, learning_rate: 5.0e-4}
