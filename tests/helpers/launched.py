"""What the tests run in processes of their own."""

import hashlib
import json
import os
import re
import signal
import sys
from pathlib import Path

from m3fm.cli import main
from m3fm.training import runner, trainer


def until_killed(words, moment):
    """Run a command, and take SIGKILL on the first file operation whose name and path match `moment`."""

    def watch(event, args):
        if args and isinstance(args[0], str | Path) and re.search(moment, f"{event} {args[0]}"):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    sys.exit(main(words))


def in_each_process(path):
    """Run the commands listed in `path`. Beside it, note each stage's precisions and this process's weights."""
    notes, precisions, loss = [], set(), trainer.PlannedTrainer.compute_loss

    def watched_loss(self, model, *args, **kwargs):
        hooks = [
            module.register_forward_hook(lambda _, __, output: precisions.add(str(output.dtype)))
            for module in model.modules()
            if type(module).__name__ == "Linear"
        ]
        result = loss(self, model, *args, **kwargs)
        for hook in hooks:
            hook.remove()
        return result

    def watched(stage):
        def inner(context, settings, folder):
            precisions.clear()
            figures = stage(context, settings, folder)
            digest = hashlib.sha256(
                b"".join(t.numpy().tobytes() for t in context.model.state_dict().values())
            ).hexdigest()
            notes.append([folder.parents[1].name, settings.stage, sorted(precisions), digest])
            return figures

        return inner

    trainer.PlannedTrainer.compute_loss = watched_loss
    runner.STAGES.update({name: watched(stage) for name, stage in runner.STAGES.items()})
    for environment, words in json.loads(path.read_text()):
        os.environ.update(environment)
        assert main(words) == 0
        trainer.processes().wait_for_everyone()
    path.with_name(f"notes-{os.environ['RANK']}.json").write_text(json.dumps(notes))


if __name__ == "__main__":
    in_each_process(Path(sys.argv[1]))
