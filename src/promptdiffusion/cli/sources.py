"""What `generate` writes with: a model of ours, or a rival."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from promptdiffusion.cli.steering import Steer
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.pipeline import PromptDiffusion, RequestLike, check_requests
from promptdiffusion.request import Request, Result
from promptdiffusion.settings import Settings
from promptdiffusion.storage import open_model, rival_in
from promptdiffusion.writing.forms import marking


class OurSource:
    def __init__(self, model: Path | None, settings: Settings, is_retrieving: bool, fast: bool) -> None:
        self._folder, self._settings, self._is_retrieving = open_model(model), settings, is_retrieving
        self._fast = fast
        self.identity: object = (self._folder.weights_sha256, self._folder.config.defaults, fast)

    def check(self, requests: Iterable[tuple[str, RequestLike]], n: int) -> Sequence[Request]:
        return check_requests(requests, n, self._folder.config.catalogue, self._settings, self._is_retrieving)

    def load(self, runtime: Runtime, backbone: str | None, embedder: str | None) -> None:
        self._pipeline = PromptDiffusion(self._folder.load_to_write(runtime, backbone, embedder), fast=self._fast)

    def steer(self, steers: Sequence[Steer]) -> None:
        self._settings = replace(self._settings, guides=[steer.guide(self._pipeline) for steer in steers])

    def stream(
        self, requests: Sequence[Request], n: int, seed: int, own_texts: Sequence[str], start: int, seen: set[str]
    ) -> Iterator[Result]:
        return self._pipeline.stream(
            requests,
            n=n,
            seed=seed,
            settings=self._settings,
            retrieve_from=own_texts or None,
            start=start,
            written=seen,
        )


class RivalSource:
    """The rivals are imported late, so that our own start-up does not wait for them."""

    def __init__(self, model: Path | None, system: str | None, settings: Settings) -> None:
        from promptdiffusion.research.baselines.folder import RivalFolder

        folder, self._settings = RivalFolder.open(model, system), settings
        self._folder = replace(folder, config=folder.config.under(settings))
        self.identity: object = (folder.weights_sha256, self._folder.config.steering)

    def check(self, requests: Iterable[tuple[str, RequestLike]], n: int) -> Sequence[Request]:
        from promptdiffusion.research.baselines.goals import Goal

        config = self._folder.config
        return check_requests(requests, n, config.catalogue, self._settings, False, lambda r: Goal.of(r, config))

    def load(self, runtime: Runtime, backbone: str | None, embedder: str | None) -> None:
        self._rival = self._folder.load(runtime, backbone)

    def steer(self, steers: Sequence[Steer]) -> None:
        if steers:
            raise PromptDiffusionError("--steer is not for rivals; leave it out.")

    def stream(
        self, requests: Sequence[Request], n: int, seed: int, own_texts: Sequence[str], start: int, seen: set[str]
    ) -> Iterator[Result]:
        drawing = marking(self._rival, self._folder.config.catalogue, requests, self._settings)
        return drawing.results(requests, n, seed, start, seen, None)


def open_source(
    model: Path | None, system: str | None, settings: Settings, is_retrieving: bool, fast: bool
) -> OurSource | RivalSource:
    if system is None and not rival_in(model):
        return OurSource(model, settings, is_retrieving, fast)
    if settings.allow_unknown or is_retrieving or fast:
        raise PromptDiffusionError("--allow-unknown, --fast and --retrieve-from are not for rivals; leave them out.")
    return RivalSource(model, system, settings)
