"""The working folder of an unfinished run: its plan, its encoded texts and its checkpoints."""

import shutil
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text, write_text
from promptdiffusion.storage import CONFIG, FORMAT_VERSION, PAPER_FORMAT, open_folder, refuse_occupied


class RunPlan(BaseModel):
    """What a budget came to. It is saved so that a resumed run repeats an unbroken one."""

    format_version: int = FORMAT_VERSION
    settings: dict[str, Any]
    may_replace: bool
    texts: int | None = None
    steps: dict[str, int] | None = None


class _AnyConfig(BaseModel):
    """Ours or a rival's."""

    training: dict[str, Any] = {}


class RunFolder:
    def __init__(self, out: Path, *, resume: bool, force: bool) -> None:
        """Check the destination. Nothing is written or removed before `begin`."""
        self.path = out.with_name(out.name + ".run")
        self.cache = self.path / "cache"
        self._out, self._plan_path, self._force = out, self.path / "run.json", force
        if out.exists() and not out.is_dir():
            raise PromptDiffusionError(f"{out} is a file; give a folder as --out.")
        if self._plan_path.exists() and not (resume or force):
            raise PromptDiffusionError(
                f"{self.path} holds an unfinished run; continue it with --resume, or discard it with --force."
            )
        if not self._plan_path.exists() and any(file.suffix != ".partial" for file in self.path.glob("*")):
            raise PromptDiffusionError(f"{self.path} is needed as a working folder; move it or change --out.")
        self._saved = self._read_plan() if resume and self._plan_path.exists() else None
        # A run may have been killed before it wrote anything, or after it wrote everything.
        self._may_be_finished = resume and self._saved is None and (out / CONFIG).exists()
        if not (force or self._may_be_finished or (self._saved is not None and self._saved.may_replace)):
            refuse_occupied(out)

    @property
    def is_of_paper_form(self) -> bool:
        """Whether it resumes a run of the paper's form, which is the only one that names a tagger."""
        return self._saved is not None and "tagger" in self._saved.settings

    @property
    def resumes_format_2(self) -> bool:
        return self._saved is not None and self._saved.format_version == PAPER_FORMAT

    def is_finished(self, run_id: str) -> bool:
        if not self._may_be_finished:
            return False
        if open_folder(self._out, _AnyConfig)[0].training.get("run") == run_id:
            return True
        if not self._force:
            raise PromptDiffusionError(
                f"Nothing to resume: {self._out} holds a model of other data or settings; "
                "choose another folder, or replace it with --force."
            )
        return False

    def begin(self, settings: dict[str, Any]) -> RunPlan:
        if self._saved is None:
            self.remove()
            self.path.mkdir(parents=True, exist_ok=True)
            return self.save(RunPlan(settings=settings, may_replace=self._force))
        changed = [name for name, value in settings.items() if self._saved.settings.get(name) != value]
        if changed:
            raise PromptDiffusionError(
                f"Cannot resume: the {' and '.join(changed)} changed since the run began; restore that "
                f"(see {self._plan_path}), or start again with --force in place of --resume."
            )
        return self._saved

    def save(self, plan: RunPlan) -> RunPlan:
        write_text(self._plan_path, plan.model_dump_json(indent=2))
        return plan

    def checkpoint(self, stage: str) -> Path:
        return self.path / f"{stage}.safetensors"

    def remove(self) -> None:
        # Windows keeps a file that is still mapped; a leftover cache must not fail a finished run.
        shutil.rmtree(self.cache, ignore_errors=True)
        # The plan goes last: without it, what is left would not be known as ours.
        for checkpoint in self.path.glob("*.safetensors*"):
            checkpoint.unlink()
        shutil.rmtree(self.path, ignore_errors=True)

    def _read_plan(self) -> RunPlan:
        try:
            plan = RunPlan.model_validate_json(read_text(self._plan_path))
        except ValidationError:
            raise PromptDiffusionError(f"{self._plan_path} is damaged; start again with --force.") from None
        if plan.format_version > FORMAT_VERSION:
            raise PromptDiffusionError(f"{self.path} was written by a newer release; upgrade promptdiffusion.")
        return plan
