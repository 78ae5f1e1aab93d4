"""The working folder of an unfinished run: its plan, its encoded texts and its checkpoints."""

import shutil
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text, write_text
from promptdiffusion.storage import FORMAT_VERSION, refuse_occupied


class RunPlan(BaseModel):
    """What a budget came to. It is saved so that a resumed run repeats an unbroken one."""

    format_version: int = FORMAT_VERSION
    settings: dict[str, Any]
    may_replace: bool
    texts: int | None = None
    steps: dict[str, int] | None = None


class RunFolder:
    def __init__(self, out: Path, *, resume: bool, force: bool) -> None:
        """Check the destination. Nothing is written or removed before `begin`."""
        self.path = out.with_name(out.name + ".run")
        self.cache = self.path / "cache"
        self._plan_path, self._force = self.path / "run.json", force
        if out.exists() and not out.is_dir():
            raise PromptDiffusionError(f"{out} is a file; give a folder as --out.")
        if resume and not self._plan_path.exists():
            raise PromptDiffusionError(f"There is no unfinished run for {out}; leave out --resume to start one.")
        if self._plan_path.exists() and not (resume or force):
            raise PromptDiffusionError(
                f"{self.path} holds an unfinished run; continue it with --resume, or discard it with --force."
            )
        if not self._plan_path.exists() and any(self.path.glob("*")):
            raise PromptDiffusionError(f"{self.path} is needed as a working folder; move it or change --out.")
        self._saved = self._read_plan() if resume else None
        if not (force or (self._saved is not None and self._saved.may_replace)):
            refuse_occupied(out)

    def begin(self, settings: dict[str, Any]) -> RunPlan:
        if self._saved is None:
            self.remove()
            self.path.mkdir(parents=True)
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
        shutil.rmtree(self.path, ignore_errors=True)

    def _read_plan(self) -> RunPlan:
        try:
            plan = RunPlan.model_validate_json(read_text(self._plan_path))
        except ValidationError:
            raise PromptDiffusionError(f"{self._plan_path} is damaged; start again with --force.") from None
        if plan.format_version > FORMAT_VERSION:
            raise PromptDiffusionError(f"{self.path} was written by a newer release; upgrade promptdiffusion.")
        return plan
