"""Tokens a second of the decoder's training step (forward and backward), against `transformers` with `peft`."""

import argparse
import statistics
import time

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch.nn.functional import cross_entropy, linear
from transformers import BartModel

from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.paper.backbone import DEFAULT_BACKBONE, Backbone
from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.paper.decoder import Decoder
from promptdiffusion.paper.latent_reader import DecoderInput
from promptdiffusion.training.paper.candidates import CandidateDraws
from promptdiffusion.training.paper.codec_objective import DecoderObjective
from promptdiffusion.training.paper.overruns import candidate_logits

TEXTS, LENGTH = 26, 40  # about what a batch of news has


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--profile", action="store_true", help="also list the costliest operations of our step")
    options = parser.parse_args()
    runtime, config = Runtime.choose(options.device, options.precision), CodecConfig()
    device = runtime.device
    ours = Decoder(config, Backbone(DEFAULT_BACKBONE, runtime)).to(device)
    size = ours.backbone.vocabulary_size
    corpus = (size ** torch.rand(10_000, LENGTH)).long().clamp(4, size - 2)  # Zipf's law
    draws, tokens = CandidateDraws(corpus.tolist(), size, DecoderObjective.most_candidates), corpus[:TEXTS].to(device)
    latents = torch.randn(TEXTS, config.plan_vectors + LENGTH, config.latent_width, device=device)
    given = DecoderInput.of(latents, config.plan_vectors, latents.new_ones(TEXTS), [LENGTH] * TEXTS)

    stock = load_pretrained(DEFAULT_BACKBONE, BartModel, runtime.dtype)[0].decoder.to(device)
    layers = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
    inject_adapter_in_model(LoraConfig(r=config.lora_rank, target_modules=layers), stock)

    def stock_loss():
        memory, _ = ours.reader.memory(given, ours.reader.start(given))
        hidden = stock(ours.backbone.with_prefix(tokens), encoder_hidden_states=memory, use_cache=False)[0]
        return cross_entropy(linear(hidden[:, 2:].flatten(0, 1), stock.embed_tokens.weight), tokens.flatten())

    def sampled_loss():
        candidates = draws.draw(ours.backbone.teacher_forced(tokens)[2], torch.Generator())
        return candidates.losses(candidate_logits(ours, tokens, given, candidates)).mean()

    def seconds(loss):
        started = time.perf_counter()
        with runtime.autocast():
            value = loss()
        value.backward()
        value.item()
        return time.perf_counter() - started

    steps = {
        "transformers and peft, full vocabulary": stock_loss,
        "ours, full vocabulary": lambda: ours.token_losses(tokens, given).mean(),
        "ours, sampled vocabulary": sampled_loss,
    }
    rounds = [[seconds(loss) for loss in steps.values()] for _ in range(options.rounds + 1)][1:]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    print(f"{device}, {runtime.precision}, {torch.get_num_threads()} threads\n")
    print("| Step | Tokens a second | Ratio |\n|---|---|---|")
    for name, median in zip(steps, medians, strict=True):
        print(f"| {name} | {tokens.numel() / median:.0f} | {medians[0] / median:.2f}x |")
    if options.profile:
        with torch.profiler.profile() as profile:
            seconds(sampled_loss)
        print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=15))


if __name__ == "__main__":
    main()
