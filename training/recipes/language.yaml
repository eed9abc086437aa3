# Add a language from parallel text, with no images: m3fm train language --data parallel.csv --languages "[en, zh, de]"
format: 1
init: default
languages: [en, zh, de]
text: {new_tokens: 800, min_patients: 5}
sources: [{val_share: 0.03}]
stages:
  - {stage: multimedclip, findings_weight: 0.1, learning_rate: 5.0e-4, composed: 200}
  - {stage: multimedlm, epochs: 10, batch_size: 24, learning_rate: 2.0e-3, swap: 0.8, skip: [en, zh], replay: 2000}
