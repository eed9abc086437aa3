# The experiments of Liu et al. (2025) and Leonardi et al. (2022), on public sets that need no registration:
#   m3fm experiment papers --data DATA --split test --jobs 2 --page docs/experiments.md
format: 1
common_findings: [ground_glass, nodule, consolidation, patchy, subpleural, left_lung, right_lung]

data:
  ct: {title: COV-CTR, path: cov_ctr, layout: cov_ctr}
  published: {title: Published split, path: cov_ctr, layout: cov_ctr, options: {published_split: true}}
  nih: {title: "NIH, mean of 14 labels", path: nih, layout: nih}
  shenzhen: {title: "Shenzhen, tuberculosis", path: shenzhen, layout: shenzhen}
  covid_cxr: {title: "COVID-19, radiographs", path: covid_cxr, layout: covid_cxr}
  covid_ct: {title: "COVID-19, CT", path: cov_ctr, layout: cov_ctr}

models:
  chexnet: {recipe: chexnet, seed: 0}

  # The paper's losses. Its decoder is a model apart, so that the ablations share the alignment.
  aligned: {recipe: paper, stages: [0, 1, 2]}
  paper: {recipe: paper, stages: [3], set: {init: $aligned}}
  paper_1: {recipe: &few recipes/few_shot.yaml, set: {init: $paper, sources.0.fraction: 0.01}}
  paper_10: {recipe: *few, set: {init: $paper, sources.0.fraction: 0.1}}
  paper_100:
    recipe: *few
    set: &full {init: $paper, text: {keep: all, min_patients: 3}, stages.0.epochs: 7, stages.0.learning_rate: 5.0e-4}

  # Ours. With all the pairs, its finding head learns from them too.
  ours: {recipe: zero_shot}
  ours_1: {recipe: *few, set: {init: $ours, sources.0.fraction: 0.01}}
  ours_10: {recipe: *few, set: {init: $ours, sources.0.fraction: 0.1}}
  ours_100: {recipe: &all recipes/few_shot_findings.yaml, set: {init: $ours}}

  # Margin alignment. The autoencoder is a model apart, since its space measures the distances.
  autoencoder: {recipe: margin, stages: [0, 2, 3], set: &chexnet {model.backbone: $chexnet, stages.3.refuse: false}}
  margin: {recipe: margin, stages: [1, 2, 3], set: &aligning {init: $autoencoder, stages.3.refuse: false}}
  margin_minilm:
    recipe: margin
    set:
      <<: *chexnet
      model.text_encoder: sentence-transformers/all-MiniLM-L6-v2
      stages.0.tune_text_encoder: false
      stages.0.epochs: 10
  findings_space: {recipe: recipes/findings_space.yaml, set: {model.backbone: $chexnet}}
  margin_findings:
    recipe: margin
    stages: [1, 2, 3]
    set: # with no threshold, the scores cannot choose among its reports
      <<: *aligning
      init: $findings_space
      scores_only: [covid_19, ground_glass, consolidation, nodule, left_lung, right_lung, subpleural, patchy]

  # Ablations
  plain_10: {recipe: &plain recipes/encoder_decoder.yaml, set: &untaught {sources.0.fraction: 0.1, stages.0.epochs: 20}}
  plain_100: {recipe: *plain}
  aligned_10: {recipe: *few, set: {<<: *untaught, init: $aligned, stages.0.learning_rate: 2.0e-3}}
  unaligned: {recipe: paper, stages: [3, 1, 2], set: {stages.3.tune_text_encoder: true}}
  unaligned_10: {recipe: *few, set: {init: $unaligned, sources.0.fraction: 0.1}}
  tunable: {recipe: paper, stages: [3], set: {init: $aligned, stages.3.tune_text_encoder: true}}
  tunable_10: {recipe: *few, set: {init: $tunable, sources.0.fraction: 0.1}}
  noiseless: {recipe: paper, stages: [3], set: {init: $aligned, stages.3.noise: 0, stages.3.input_dropout: 0}}
  noiseless_10: {recipe: *few, set: {init: $noiseless, sources.0.fraction: 0.1}}
  chinese: {recipe: paper, stages: [3], set: {init: $aligned, languages: [zh]}}
  chinese_10: {recipe: *few, set: {init: $chinese, languages: [zh], sources.0.fraction: 0.1}}

  # An unseen disease
  unseen:
    recipe: zero_shot
    set:
      sources: [&others {path: cov_ctr, layout: cov_ctr, labelled: {covid_19: false}}]
      stages.0.epochs: 12
  unseen_100:
    recipe: *all
    set: &seen {init: $unseen, sources: [*others, {<<: *others, labelled: {covid_19: true}}]}
  unseen_10: {recipe: *all, set: {<<: *seen, sources.1.fraction: 0.1}}

  # The published split, in English
  published_aligned:
    recipe: paper
    set:
      <<: &published
        sources: [{path: cov_ctr, layout: cov_ctr, options: {published_split: true}}]
        allow_leak: true
        languages: [en]
      text.keep: verbatim
      stages.3.epochs: 6
  published_paper:
    recipe: *few
    set: &published_pairs {<<: *published, init: $published_aligned, stages.0.learning_rate: 5.0e-4}
  published_findings:
    recipe: zero_shot
    set:
      <<: *published
      text.keep: verbatim
      stages.0.cross_fit: null
      stages.0.epochs: 12
      stages.3.epochs: 6
      stages.3.swap: 0.3
  published_ours: {recipe: *few, set: {<<: *published_pairs, init: $published_findings}}

  # Classification
  radiographs: {recipe: recipes/radiographs.yaml, seed: 0}
  nih_1: {recipe: &labels recipes/radiographs.yaml, stages: [0, 1], set: {sources.0.fraction: 0.01, stages.0.epochs: 20}}
  nih_10: {recipe: *labels, stages: [0, 1], set: {sources.0.fraction: 0.1, stages.0.epochs: 10}}
  nih_100: {recipe: *labels, stages: [0, 1]}
  shenzhen_100:
    recipe: &transfer recipes/transfer.yaml
    set: &shenzhen {init: $radiographs, sources: [{path: shenzhen, layout: shenzhen}], findings.cxr: [tuberculosis]}
  shenzhen_10: {recipe: *transfer, stages: [0, 1], set: {<<: *shenzhen, sources.0.fraction: 0.1}}
  shenzhen_1: {recipe: *transfer, stages: [0, 1], set: {<<: *shenzhen, sources.0.fraction: 0.01}}
  covid_cxr_100:
    recipe: *transfer
    set: &covid_cxr {init: $radiographs, sources: [{path: covid_cxr, layout: covid_cxr}], findings.cxr: [covid_19]}
  covid_cxr_10: {recipe: *transfer, stages: [0, 1], set: {<<: *covid_cxr, sources.0.fraction: 0.1}}
  covid_cxr_1: {recipe: *transfer, stages: [0, 1], set: {<<: *covid_cxr, sources.0.fraction: 0.01}}
  covid_ct_100:
    recipe: *transfer
    set: &covid_ct {init: $ours, sources: [{path: cov_ctr, layout: cov_ctr}], findings.ct: [covid_19]}
  covid_ct_10: {recipe: *transfer, stages: [0, 1], set: {<<: *covid_ct, sources.0.fraction: 0.1}}
  covid_ct_1: {recipe: *transfer, stages: [0, 1], set: {<<: *covid_ct, sources.0.fraction: 0.01}}

tables:
  chinese:
    data: ct
    plot: true
    columns:
      - &zh_findings {title: Findings, figure: zh.common_accuracy}
      - &zh_bleu {title: BLEU-4, figure: zh.bleu4}
      - {title: ROUGE-L, figure: zh.rouge_l}
      - &zh_cider {title: CIDEr, figure: zh.cider}
      - {title: Lung BLEU-4, figure: zh.lung_bleu4}
      - {title: Lung CIDEr, figure: zh.lung_cider}
    rows:
      - &r1 {title: "Ours, zero-shot", model: ours}
      - &r2 {title: "Ours, 1%", model: ours_1}
      - &r3 {title: "Ours, 10%", model: ours_10}
      - &r4 {title: "Ours, full", model: ours_100}
      - &r5 {title: "Paper's losses, zero-shot", model: paper}
      - &r6 {title: "Paper's losses, 1%", model: paper_1}
      - &r7 {title: "Paper's losses, 10%", model: paper_10}
      - &r8 {title: "Paper's losses, full", model: paper_100}
      - &r9 {title: "Plain encoder–decoder, full", model: plain_100}
      - {title: "Published, on another set: zero-shot / 10% / full", quoted: {BLEU-4: 38.8 / 40.3 / 46.3}}

  english:
    data: ct
    columns:
      - &en_findings {title: Findings, figure: en.common_accuracy}
      - &en_bleu {title: BLEU-4, figure: en.bleu4}
      - &en_rouge {title: ROUGE-L, figure: en.rouge_l}
      - &en_cider {title: CIDEr, figure: en.cider}
      - {title: Lung BLEU-4, figure: en.lung_bleu4}
      - {title: Lung CIDEr, figure: en.lung_cider}
    rows:
      - *r1
      - *r2
      - *r3
      - *r4
      - *r5
      - *r6
      - *r7
      - *r8
      - *r9
      - title: "Published, on another split: zero-shot / 10% / full"
        quoted: {BLEU-4: – / 54.7 / 64.8, ROUGE-L: 62.9 / 73.3 / 79.6, CIDEr: 54.6 / 67.7 / 75.1}

  ablations_zero_shot:
    data: ct
    columns: &ablations
      - *zh_findings
      - {title: … less both stages', figure: zh.common_accuracy, versus: Both stages}
      - *zh_bleu
      - {title: … less both stages', figure: zh.bleu4, versus: Both stages}
      - *zh_cider
      - {title: English findings, figure: en.common_accuracy}
    rows:
      - {title: Both stages, model: paper}
      - {title: MultiMedLM alone, model: unaligned}
      - {title: Tunable text encoder, model: tunable}
      - {title: No noise or input dropout, model: noiseless}
      - {title: Decoder taught Chinese only, model: chinese}
      - {title: With our findings, model: ours}

  ablations_few_shot:
    data: ct
    columns: *ablations
    rows:
      - {title: Both stages, model: paper_10}
      - {title: Plain encoder–decoder, model: plain_10}
      - {title: MultiMedCLIP alone, model: aligned_10}
      - {title: MultiMedLM alone, model: unaligned_10}
      - {title: Tunable text encoder, model: tunable_10}
      - {title: No noise or input dropout, model: noiseless_10}
      - {title: Decoder taught Chinese only, model: chinese_10}
      - {title: With our findings, model: ours_10}

  translation:
    data: ct
    columns: [*zh_findings, *zh_bleu, *zh_cider]
    rows:
      - {title: "Ours, straight to Chinese", model: ours}
      - {title: "Ours, English and then translated", model: ours, method: translate}
      - {title: "Ours, the true English translated", model: ours, method: translate_reference}
      - {title: "Paper's losses, straight to Chinese", model: paper}
      - {title: "Paper's losses, English and then translated", model: paper, method: translate}
      - {title: "Paper's losses, the true English translated", model: paper, method: translate_reference}

  unseen:
    data: ct
    columns:
      - {<<: *zh_findings, title: Chinese findings, within: &covid label covid_19}
      - {<<: *zh_findings, title: … less none's, within: *covid, versus: No COVID-19 case}
      - {<<: *en_findings, title: English findings, within: *covid}
      - {<<: *zh_bleu, title: Chinese BLEU-4, within: *covid}
      - {<<: *en_bleu, title: English BLEU-4, within: *covid}
    rows:
      - {title: No COVID-19 case, model: unseen}
      - {title: Fine-tuned on 10% of them, model: unseen_10}
      - {title: Fine-tuned on all of them, model: unseen_100}

  classification:
    data: shenzhen
    columns:
      - {title: AUC, figure: auc}
      - {title: 95% interval, figure: auc, level: 95}
    rows:
      - {title: Full, model: shenzhen_100, method: scores}
      - {title: "Full, joined with the report", model: shenzhen_100, method: joint}
      - {title: 10%, model: shenzhen_10, method: scores}
      - {title: 1%, model: shenzhen_1, method: scores}
      - {title: Zero-shot, model: radiographs, method: typed}
      - {title: "Published: full / 10%", quoted: {AUC: 0.983 / 0.877}}
      - {data: covid_cxr, title: Full, model: covid_cxr_100, method: scores}
      - {data: covid_cxr, title: "Full, joined with the report", model: covid_cxr_100, method: joint}
      - {data: covid_cxr, title: 10%, model: covid_cxr_10, method: scores}
      - {data: covid_cxr, title: 1%, model: covid_cxr_1, method: scores}
      - {data: covid_cxr, title: Zero-shot, model: radiographs, method: typed}
      - {data: covid_cxr, title: "Published: full / 10%", quoted: {AUC: 0.873 / 0.812}}
      - {data: covid_ct, title: Full, model: covid_ct_100, method: scores}
      - {data: covid_ct, title: "Full, joined with the report", model: covid_ct_100, method: joint}
      - {data: covid_ct, title: 10%, model: covid_ct_10, method: scores}
      - {data: covid_ct, title: 1%, model: covid_ct_1, method: scores}
      - {data: covid_ct, title: Zero-shot, model: ours, method: typed}
      - {data: nih, title: Full, model: nih_100, method: scores}
      - {data: nih, title: "Full, joined with the report", model: radiographs, method: joint}
      - {data: nih, title: 10%, model: nih_10, method: scores}
      - {data: nih, title: 1%, model: nih_1, method: scores}
      - {data: nih, title: "Published, on the whole set: full", quoted: {AUC: "0.863"}}

  report_groups:
    data: ct
    columns:
      - {<<: *zh_findings, title: Women, within: sex F}
      - {<<: *zh_findings, title: Men, within: sex M}
      - {<<: *zh_findings, title: Under 40, within: age under 40}
      - {<<: *zh_findings, title: 40 to 59, within: age 40 to 59}
      - {<<: *zh_findings, title: 60 and over, within: age 60 and over}
    rows: [*r4, *r1, *r8]

  score_groups:
    data: shenzhen
    columns:
      - {title: Women, figure: auc, level: 95, within: sex F}
      - {title: Men, figure: auc, level: 95, within: sex M}
      - {title: Under 40, figure: auc, level: 95, within: age under 40}
      - {title: 40 to 59, figure: auc, level: 95, within: age 40 to 59}
      - {title: 60 and over, figure: auc, level: 95, within: age 60 and over}
    rows:
      - {title: Full, model: shenzhen_100, method: scores}
      - {data: nih, title: Full, model: nih_100, method: scores}
      - {data: covid_cxr, title: Full, model: covid_cxr_100, method: scores}

  published:
    data: published
    ceiling: true
    columns:
      - *en_bleu
      - {<<: *en_bleu, title: … leaked, within: leaked}
      - {<<: *en_bleu, title: … not leaked, within: not leaked}
      - *en_rouge
      - {<<: *en_rouge, title: … leaked, within: leaked}
      - {<<: *en_rouge, title: … not leaked, within: not leaked}
      - *en_cider
      - *en_findings
    rows:
      - {title: "Ours, full", model: published_ours}
      - {title: "Paper's losses, full", model: published_paper}
      - {title: Published M3FM, quoted: {BLEU-4: "64.8", ROUGE-L: "79.6", CIDEr: "75.1"}}
      - {title: Published R2Gen, quoted: {BLEU-4: "53.2", ROUGE-L: "73.5"}}

  margin:
    data: ct
    columns:
      - &distance {title: Distance (95%), figure: en.embedding_distance, space: autoencoder, level: 95}
      - {<<: *distance, title: Distance (99%), level: 99}
      - {title: Its sd, figure: en.embedding_distance_sd, space: autoencoder}
      - {<<: *distance, title: In M3FM's space (95%), space: ours_100}
      - *en_findings
      - *en_bleu
    rows:
      - {title: Margin alignment, model: margin}
      - {title: "… with a pretrained, frozen MiniLM", model: margin_minilm}
      - {title: … given the true report's embedding, model: autoencoder, method: translate_reference}
      - {title: … in a space that carries the findings, model: margin_findings}
      - {title: "M3FM, paper's losses, full", model: paper_100}
      - {title: "M3FM, ours, full", model: ours_100}
      - {title: "Published, on Open-i", quoted: {Distance (95%): "0.210", Its sd: "0.140"}}

maps:
  alignment:
    data: ct
    panels: {Without alignment: unaligned, The paper's losses: paper, Ours: ours}
