from dataclasses import replace
from functools import partial

import pytest
from open_screen import open_screen

from promptdiffusion import Settings, augment
from promptdiffusion.augmentation import api
from promptdiffusion.playground.service import Service


@pytest.fixture(scope="module")
def service(tiny, roberta_folder):
    """With the checks off, as a random model passes none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("promptdiffusion.playground.service.Settings", lambda **own: Settings(**own | {"verify": False}))
        open_screen(patch)
        patch.setattr(api, "DRAFTING", replace(api.DRAFTING, batch_size=16))
        options = {"embedder": roberta_folder, "keep_names": True, "device": "cpu", "precision": "fp32"}
        yield Service(tiny, partial(augment, model=tiny, **options))
