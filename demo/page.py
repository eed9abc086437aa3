"""The page: drop in a study, and get its images with heat maps, its reports and its probabilities."""

from pathlib import Path

import gradio as gr

from ..inference.drafter import Drafter
from ..inference.reporting import example_path
from ..processing.io.limits import MAX_FRAMES
from . import MAX_UPLOAD_MB
from .drafting import draft_upload
from .markup import asset, html, report_label, results
from .server import PrivateBlocks


def _panel(name: str, content: str = "", script: str | None = None) -> gr.HTML:
    return gr.HTML(str(content), elem_id=name, js_on_load=script, apply_default_css=False)


def build_page(drafter: Drafter, max_upload_mb: int = MAX_UPLOAD_MB) -> gr.Blocks:
    """
    Start the page with its `launch()`, which adds the upload route and the privacy settings.

    Args:
        drafter: Drafts one study at a time; the others queue.
        max_upload_mb: The limit on all the files of one upload together.
    """
    page = PrivateBlocks("M3FM", asset("page.css"), max_upload_mb * 10**6)

    def draft(event: gr.EventData) -> list[str]:
        try:
            if event.token is None:
                record, pictures = draft_upload(drafter, Path(example_path()))
            else:
                with page.uploads.claim(event.token) as folder:
                    record, pictures = draft_upload(drafter, folder)
        except ValueError as error:
            return [str(html.refusal(str(error))), "", "", *[""] * len(drafter.languages)]
        return [*map(str, results(record, pictures, drafter.model.config.qualifiers)), *record["reports"].values()]

    with page:
        intake = _panel("intake", html.intake(max_upload_mb, MAX_FRAMES), asset("page.js"))
        messages = _panel("messages")
        with gr.Row(elem_id="result"):
            with gr.Column(scale=2, min_width=320):
                viewer = _panel("viewer")
            with gr.Column(scale=3, min_width=320):
                with gr.Row():
                    reports = [
                        gr.Textbox(label=report_label(lang), lines=6, interactive=True, elem_classes="report")
                        for lang in drafter.languages
                    ]
                scores = _panel("scores")

        drafted = intake.upload(
            draft, None, [messages, viewer, scores, *reports], show_progress="hidden", api_name="draft"
        )
        drafted.success(None, js="() => { document.body.dataset.state = 'done' }")
        drafted.failure(None, js="() => { document.body.dataset.state = 'failed' }")
        page.unload(page.forget)
    return page
