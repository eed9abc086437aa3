# The page's texts, in English and Chinese. All are model-written. Findings are named by the checkpoint's catalogue.
notice: [未经核实的草稿，由模型生成，不得用于临床。] # the English is that of the command line
research: ["For research, beside the real reading.", 仅供研究，不能代替医生阅片。]
title: [M3FM worklist, M3FM 工作列表]

# Adding studies
drop: ["Drop images, DICOM files or a folder here", 将图像、DICOM 文件或文件夹拖到此处]
choose_files: [Add files, 添加文件]
choose_folder: [Add a folder, 添加文件夹]
example: [Try the example, 试用示例]
kept: ["Up to {} MB at a time. Images are deleted after {} days.", "每次最多 {} MB。图像保存 {} 天后删除。"]
not_kept:
  - "Up to {} MB at a time. Files are deleted once read, and your list an hour after you close this tab."
  - "每次最多 {} MB。文件读取后即删除；关闭本页一小时后，您的列表也会删除。"
uploading: ["Uploading: {}%", "正在上传：{}%"]
too_large: ["Too large: one upload may hold {} MB, in up to {} files.", "文件过大：每次最多上传 {} MB、{} 个文件。"]
upload_failed: [The upload failed. Your list and edits are unchanged., 上传失败。列表和您的修改不受影响。]
skipped: ["Files passed over, as they are not images to report on: {}.", "已跳过 {} 个文件，它们不是可供报告的图像。"]

# The server
gone:
  - The server is not answering. Your edits are kept in this tab, and are sent again when it is back.
  - 服务器没有响应。您的修改已保留在本页，连接恢复后会重新提交。
refused: [The server refused the request., 服务器拒绝了该请求。]
token: [Access token, 访问令牌]
wrong_token: [That token is wrong., 令牌有误。]
sign_in: [Open the worklist, 打开工作列表]
dismiss: [Dismiss, 关闭]

# The list
studies: [Studies, 检查列表]
search: [Search, 搜索]
show: [Show, 筛选]
all: [All, 全部]
unreviewed: [To review, 待复核]
reviewed: [Reviewed, 已复核]
urgent: [Urgent, 紧急]
abnormal: [Abnormal, 异常]
review: [Needs a look, 需细看]
normal: [Normal, 正常]
failed: [No draft, 未生成草稿]
waiting: [Waiting, 等待中]
progress: ["{} of {} done", "已处理 {} / {}"]
no_match: [No study matches., 没有符合条件的检查。]
more: [Show more, 显示更多]
export: [Export all, 全部导出]
export_csv: [Table (CSV), 表格（CSV）]
export_jsonl: [Records (JSON lines), 记录（JSON Lines）]
export_manifest: ["Reviewed studies, for training", 已复核的检查（供训练）]

# A study
back: [List, 列表]
previous: [Previous, 上一个]
next: [Next, 下一个]
cxr: [Chest X-ray, 胸部 X 线]
ct: [Chest CT, 胸部 CT]
awaited: [The draft is on its way., 草稿正在生成。]
requeued: [A new draft is to come. This one may not cover all the images., 即将生成新草稿，当前草稿可能未涵盖全部图像。]
redrafted:
  - The study was drafted again after it was edited or reviewed. Check it again.
  - 该检查在修改或复核后重新生成了草稿，请再次核对。
delivery_waiting: [Not yet sent to the PACS, 尚未发送至 PACS]
delivery_sent: ["Sent to the PACS, without edits", 已发送至 PACS（不含修改）]
download: [Download, 下载]
again: [Draft again, 重新生成]
delete: [Delete, 删除]
confirm_delete: ["Delete this study, with its images and edits?", 确定删除该检查及其图像和修改吗？]
mark_reviewed: [Mark as reviewed, 标为已复核]
slice_for_training: [The slice on screen is the one that is exported for training., 导出供训练的是当前显示的层面。]

# The viewer
loading: [Loading the images…, 正在载入图像…]
no_images: [There are no images to show., 没有可显示的图像。]
deleted_images: [The images have been deleted., 图像已删除。]
slice: [Image, 图像]
zoom_in: [Zoom in, 放大]
zoom_out: [Zoom out, 缩小]
fit: [Fit, 复位]
boxes: [Boxes, 标记框]
heart: [Heart, 心影]
chest: [Chest, 胸廓]

# The draft
report_en: [English report, 英文报告]
report_zh: [Chinese report, 中文报告]
edit: [Edit, 修改]
done: [Done, 完成]
restore: [Restore the draft, 恢复草稿]
confirm_restore: ["Drop your text, and show the model's draft?", 放弃您的修改，恢复模型的草稿吗？]
edited: [Edited, 已修改]
outdated: ["Out of date: the study was changed after this was written", 已过时：此后该检查另有修改]
agrees: [It agrees now, 已核对一致]
saving: [Saving…, 正在保存…]
conflict:
  - "Someone else changed this study, or it was drafted again. Save your edit over it? Cancel drops your edit."
  - 该检查已被他人修改或已重新生成。仍要保存您的修改吗？选择“取消”将放弃您的修改。
changed: [The study has changed. Look at it again., 该检查已有变动，请重新查看。]
lost_edit: ["An edit could not be saved: {}", "有一处修改未能保存：{}"]
observations: [Findings, 所见]
observations_help: [Choose a sentence or a finding to see where it is., 点击句子或所见，可查看其位置。]
no_box: [The model gives no place for this finding., 模型未给出该所见的位置。]
possible: ["possible {}", "可疑{}"]
left: [left, 左侧]
right: [right, 右侧]
both: [both sides, 双侧]
upper: [upper zone, 上部]
middle: [middle zone, 中部]
lower: [lower zone, 下部]
measurements: [Measurements, 测量]
cardiothoracic_ratio: [Cardiothoracic ratio, 心胸比]
lung_involvement: [Share of lung involved, 肺受累比例]
probabilities: [Probabilities, 概率]
probabilities_help: [The mark is the report's threshold., 竖线为写入报告的阈值。]
correct_help: [Tick what is there., 请勾选实际存在的所见。]
add_finding: [Add another finding…, 添加其他所见…]
corrected: [Findings corrected, 已更正的所见]
not_assessed: [Not assessed, 未评估]
not_assessed_help: [The report's silence on these does not mean that they are normal., 报告未提及这些项目，不代表其正常。]
warnings: [Warnings, 警告]
key_slices: [Key slices, 关键层面]
model: [Model, 模型]
comma: [", ", 、]
