# The page's texts, in English and Chinese. All are model-written.
page:
  notice: [未经核实的草稿，由模型生成，不得用于临床。] # the English is that of the command line
  tagline: ["Draft reports for chest X-ray and CT, in English and Chinese", 胸部 X 线与 CT 的中英文报告草稿]
  drop: ["Drop an image, a DICOM file or a series here, or click to choose", 将图像、DICOM 文件或序列拖到此处，或点击选择]
  formats:
    - One study, up to {} MB. Files are deleted as soon as they are read.
    - 每次一项检查，最大 {} MB。文件读取后即删除。
  example: [Try the example, 试用示例]
  busy: [Drafting…, 正在生成草稿…]
  too_large:
    - "Too large: one upload may hold up to {} MB, in up to {:,} files."
    - 文件过大：每次最多上传 {} MB、{} 个文件。
  crowded: [Too many uploads are waiting. Try again shortly., 等待处理的上传过多，请稍后再试。]
  failed: [The server did not finish the draft. Try again., 服务器未能完成草稿，请重试。]
  discard: ["Discard your edits? They have not been downloaded.", 修改尚未下载，确定放弃吗？]
  refused: [No draft was written, 未生成草稿]
  cxr: [Chest X-ray, 胸部 X 线]
  ct: [Chest CT, 胸部 CT]
  key_slices: [Key slices, 关键层面]
  views: [Images, 图像]
  heat_map: [Heat map, 热图]
  heat_map_help:
    - Where the model looked, even if it found nothing. Not an outline.
    - 热图表示模型关注的位置，即使未发现异常也会显示，并非病灶轮廓。
  edit_help: [The reports can be edited. Edits stay in your browser., 报告可直接修改，修改内容只保留在浏览器中。]
  download: [Download the draft, 下载草稿]
  probabilities: [Probabilities, 概率]
  probabilities_help:
    - The tick is the report's threshold. Choose a row for its heat map.
    - 竖线为写入报告的阈值。点击一行可查看其热图。
  not_assessed: [Not assessed, 未评估]
  not_assessed_help: [The report's silence on these does not mean that they are normal., 报告未提及这些项目，不代表其正常。]
  warnings: [Warnings, 警告]
  files: [Files, 文件]
  model: [Model, 模型]

reports: { en: English report, zh: 中文报告 }

findings:
  airways: [Airways, 气道]
  atelectasis: [Atelectasis, 肺不张]
  bones: [Bones, 骨骼]
  cardiomegaly: [Cardiomegaly, 心影增大]
  cavity: [Cavity, 空洞]
  chest_wall: [Chest wall, 胸壁]
  congestion: [Congestion, 肺淤血]
  consolidation: [Consolidation, 实变]
  covid_19: [COVID-19, 新冠肺炎]
  devices: [Devices, 置入物]
  diaphragm: [Diaphragm, 膈肌]
  edema: [Edema, 肺水肿]
  effusion: [Effusion, 胸腔积液]
  emphysema: [Emphysema, 肺气肿]
  fibrosis: [Fibrosis, 纤维化]
  granuloma: [Granuloma, 肉芽肿]
  ground_glass: [Ground glass, 磨玻璃影]
  hernia: [Hernia, 膈疝]
  hila: [Hila, 肺门]
  ill_defined: [Ill-defined, 边界不清]
  increased_markings: [Increased markings, 肺纹理增多]
  infiltration: [Infiltration, 浸润影]
  left_lung: [In the left lung, 位于左肺]
  linear_opacity: [Linear opacity, 条索影]
  lower_lobe: [In a lower lobe, 位于下叶]
  lucency: [Lucency, 透亮影]
  lymph_nodes: [Lymph nodes, 淋巴结]
  mass: [Mass, 肿块]
  mediastinum: [Mediastinum, 纵隔]
  middle_lobe: [In the middle lobe, 位于中叶]
  multiple: [Multiple, 多发]
  nodule: [Nodule, 结节]
  opacity: [Any lung opacity, 肺内异常密度影]
  patchy: [Patchy, 斑片状]
  pericardium: [Pericardium, 心包]
  pleural_thickening: [Pleural thickening, 胸膜增厚]
  pneumonia: [Pneumonia, 肺炎]
  pneumothorax: [Pneumothorax, 气胸]
  reticular: [Reticular opacity, 网格影]
  right_lung: [In the right lung, 位于右肺]
  subpleural: [Subpleural, 位于胸膜下]
  tuberculosis: [Tuberculosis, 肺结核]
  upper_lobe: [In an upper lobe, 位于上叶]
  vessels: [Vessels, 血管]

# Refusals and warnings are in English. The first phrase found in one gives its gist in Chinese.
# Warnings come first, since they may quote a refusal.
messages:
  Volumes are not validated: 模型仅用单个层面训练，未在完整扫描上验证。
  report disagrees with the probabilities: 报告与概率不一致。
  report is cut off: 报告被截断。
  which show little or no lung: 已略去几乎不含肺组织的层面。
  Slices may be missing: 可能缺少层面。
  repeat the position of another: 部分层面位置重复。
  Some slices state no position: 部分层面没有位置信息，已按编号排序。
  not in Hounsfield units: 层面不是 CT 值（HU），已全部按原样读取。
  axial CT series: 该检查含多个序列，仅读取了其中一个。
  Lateral views are not scored: 侧位片未参与评分。
  The model could not read: 模型无法识别部分图像。
  May be incomplete: 部分文件无法读取，检查可能不完整。
  "Incomplete:": 部分图像无法读取，检查不完整。
  "Not read:": 部分文件未读取。
  "Skipped ": 已跳过部分文件。
  "skipped ": 已跳过部分文件。
  one study at a time: 这些文件属于多项检查，每次只能处理一项。
  the upload has expired: 上传已过期，请重新上传。
  not a chest radiograph or chest CT: 不是可识别的胸部 X 线片或胸部 CT。
  not an image, DICOM or NIfTI file: 不是图像、DICOM 或 NIfTI 文件，或文件头已损坏。
  no image, DICOM scan or NIfTI volume: 未找到图像、DICOM 或 NIfTI 文件。
  the file is empty: 文件为空。
  truncated: 文件不完整或已损坏。
  "too large:": 图像超出大小限制。
