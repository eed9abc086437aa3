"""Register M3FM with transformers' Auto classes."""

from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModel,
    AutoModelForImageTextToText,
    AutoModelForZeroShotImageClassification,
    AutoProcessor,
    AutoTokenizer,
)

from .configuration_m3fm import M3FMConfig, M3FMDecoderConfig
from .modeling_m3fm import M3FMForReportGeneration, M3FMModel
from .processing.image_processing_m3fm import M3FMImageProcessor
from .processing.processing_m3fm import M3FMProcessor
from .processing.tokenization_m3fm import M3FMTokenizer

AutoConfig.register(M3FMConfig.model_type, M3FMConfig)
AutoConfig.register(M3FMDecoderConfig.model_type, M3FMDecoderConfig)
AutoModel.register(M3FMConfig, M3FMForReportGeneration)
AutoModelForImageTextToText.register(M3FMConfig, M3FMForReportGeneration)
AutoModelForZeroShotImageClassification.register(M3FMConfig, M3FMModel)
AutoImageProcessor.register(
    M3FMConfig, image_processor_classes=dict.fromkeys(("pil", "torchvision"), M3FMImageProcessor)
)
AutoTokenizer.register(M3FMConfig, tokenizer_class=M3FMTokenizer)
AutoProcessor.register(M3FMConfig, M3FMProcessor)

# With this, `save_pretrained` copies each class's code, so that the folder loads without the package.
M3FMConfig.register_for_auto_class()
M3FMForReportGeneration.register_for_auto_class("AutoModel")
M3FMModel.register_for_auto_class("AutoModelForZeroShotImageClassification")
M3FMImageProcessor.register_for_auto_class()
M3FMTokenizer.register_for_auto_class()
M3FMProcessor.register_for_auto_class()

# transformers prefers a checkpoint's pipeline to a registered one, and demands the trust flag for it. So with the
# package, a configuration saves its `custom_pipelines` and shows none.
M3FMConfig.custom_pipelines = property(lambda _: {}, lambda config, value: vars(config).update(custom_pipelines=value))
