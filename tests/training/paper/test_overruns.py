import torch

from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.paper.decoder import Decoder
from promptdiffusion.paper.latent_reader import DecoderInput
from promptdiffusion.training.paper.candidates import CandidateDraws
from promptdiffusion.training.paper.overruns import losses_with_overruns

TEXT, WORDS, ROWS = "Marlow is a pub by the park with Thai food by the harbour.", 14, 40


def losses(backbone, skeleton_words, word_count):
    torch.manual_seed(0)
    decoder = Decoder(CodecConfig(plan_vectors=2, latent_width=8, width=32), backbone)
    tokens = backbone.pad(backbone.tokenize([TEXT] * ROWS))
    given = DecoderInput.of(torch.randn(ROWS, 2 + skeleton_words, 8), 2, torch.ones(ROWS), [word_count] * ROWS)
    generator, draws = torch.Generator().manual_seed(0), CandidateDraws(tokens.tolist(), backbone.vocabulary_size, 50)
    candidates = draws.draw(backbone.teacher_forced(tokens)[2], generator, everything=True)
    mixed = losses_with_overruns(decoder, tokens, given, candidates, generator)
    return mixed, decoder.token_losses(tokens, given)


def test_an_overrun_is_scored_only_past_its_count_and_never_on_its_ending(backbone):
    mixed, plain = losses(backbone, 0, WORDS)
    overruns = mixed[:, 0] == 0
    assert 3 <= overruns.sum() <= ROWS / 2
    torch.testing.assert_close(mixed[~overruns], plain[~overruns])
    assert not mixed[overruns][:, [*range(8), -1]].any()
    assert mixed[overruns][:, -3:-1].all()


def test_texts_with_a_skeleton_or_no_count_are_scored_as_usual(backbone):
    torch.testing.assert_close(*losses(backbone, WORDS, WORDS))
    torch.testing.assert_close(*losses(backbone, 0, 0))
