"""The one place that tells the default form from the paper's when texts are written."""

from collections.abc import Sequence

from promptdiffusion.controls.catalogue import OpenCatalogue
from promptdiffusion.model.model import Model
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.paper.checks import misses, unchecked
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.progress import notify
from promptdiffusion.request import Request, TextGenerator
from promptdiffusion.settings import Settings
from promptdiffusion.storage import AnyModel
from promptdiffusion.writing.checking import CheckedWriter
from promptdiffusion.writing.drawing import Drawing
from promptdiffusion.writing.editing.editor import Editor
from promptdiffusion.writing.retrieval import FLOOR, PAPER_FLOOR, Retriever
from promptdiffusion.writing.writer import Writer

AnyCatalogue = OpenCatalogue | Catalogue


def writer_for(model: AnyModel, settings: Settings) -> Writer | PaperWriter:
    """It checks nothing."""
    return Writer(model, settings) if isinstance(model, Model) else PaperWriter(model, settings)


def retriever_for(model: AnyModel, texts: Sequence[str], settings: Settings) -> Retriever:
    writer, runtime = writer_for(model, settings), model.backbone.runtime
    if isinstance(model, Model):
        checker = model.checker(str(settings.checker))
        return Retriever(writer, texts, model.config.catalogue.fields, FLOOR, runtime, checker)
    catalogue = model.config.catalogue
    fields = (field for domain in catalogue.domains.values() if not domain.has_records for field in domain.fields)
    return Retriever(writer, texts, {field: catalogue.fields[field] for field in fields}, PAPER_FLOOR, runtime)


def drawing_for(model: AnyModel, requests: Sequence[Request], settings: Settings) -> Drawing:
    if not isinstance(model, Model):
        return marking(PaperWriter(model, settings), model.config.catalogue, requests, settings)
    writer, is_checking = Writer(model, settings), settings.verify is not False
    checked = CheckedWriter(writer, is_checking=is_checking)
    editor = Editor(
        writer, model.checker(str(settings.checker)), is_checking=is_checking, learned=model.config.learned_edit
    )
    if not is_checking:
        return Drawing(checked, settings, editor=editor)
    return Drawing(checked, settings, checked.misses, is_strict=True, editor=editor)


def marking(writer: TextGenerator, catalogue: Catalogue, requests: Sequence[Request], settings: Settings) -> Drawing:
    """The paper's form and the rivals are checked only on demand, and only for the values that they know."""
    if not settings.verify:
        return Drawing(writer, settings)
    if names := {name for request in requests for name in unchecked(request, catalogue)}:
        notify(f"Not verified, for want of a judge: {', '.join(sorted(names))}.")
    return Drawing(writer, settings, lambda text, request: misses(text, request, catalogue))
