"""Made-up records, and the default form with random weights, for benchmarks that do not read the texts."""

from typing import NamedTuple

ITEMS, COLOURS = ("kettle", "lamp", "chair", "jacket", "bicycle"), ("red", "green", "black")


class Size(NamedTuple):
    t5: dict
    bert: dict
    shape: dict
    sampling: dict
    tokens: int  # in the vocabulary, at least


TINY = Size(
    {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2},
    {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2},
    {"lora_rank": 2, "reader_width": 16, "denoiser_width": 32, "denoiser_blocks": 1, "max_tokens": 8},
    {"steps": 2},
    0,
)
# As flan-t5-base and all-MiniLM-L6-v2, with the default model's settings for a record.
FULL = Size(
    {"d_model": 768, "d_kv": 64, "d_ff": 2048, "num_layers": 12, "num_heads": 12, "feed_forward_proj": "gated-gelu"},
    {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6, "num_attention_heads": 12},
    {"max_tokens": 24},
    {"steps": 12, "guidance": 1.5, "plan_log_snr": -2, "temperature": 0, "beams": 6, "repeat_penalty": 3},
    32_084,
)


def record(number):
    return {"item": ITEMS[number % len(ITEMS)], "colour": COLOURS[number % len(COLOURS)], "price": f"${number + 10}"}


def sentence(number):
    return "The {colour} {item} costs {price}.".format(**record(number))


def save_random_model(folder, size):
    """To `folder / "model"`. The imports are here, so that a caller can stay small and run this in a child."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

    from promptdiffusion.model.config import Defaults, ModelConfig, Shape
    from promptdiffusion.model.runtime import Runtime
    from promptdiffusion.model.vocabulary import PLACEHOLDERS
    from promptdiffusion.settings import Sampling
    from promptdiffusion.storage import save_model
    from promptdiffusion.training.corpus_job import untrained

    pieces = Tokenizer(models.BPE(unk_token="<unk>"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    pieces.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    trainer = trainers.BpeTrainer(vocab_size=200, special_tokens=["<pad>", "</s>", "<unk>"], show_progress=False)
    pieces.train_from_iterator([bytes(range(32, 127)).decode(), *map(sentence, range(15))], trainer)
    pieces.add_tokens([f"\N{LOWER ONE EIGHTH BLOCK}w{n}" for n in range(size.tokens - pieces.get_vocab_size())])
    pieces.add_special_tokens([f"<extra_id_{number}>" for number in range(PLACEHOLDERS)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")
    torch.manual_seed(0)
    networks = {
        "backbone": T5ForConditionalGeneration(
            T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **size.t5)
        ),
        "embedder": BertModel(BertConfig(vocab_size=len(tokenizer), **size.bert)),
    }
    for name, network in networks.items():
        network.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    config = ModelConfig(
        **{name: str(folder / name) for name in networks},
        shape=Shape(**size.shape),
        classes={},
        defaults=Defaults(**dict.fromkeys(Defaults.model_fields, Sampling(**size.sampling))),
    )
    save_model(untrained(config, Runtime.choose("cpu", "fp32"), 0), folder / "model")
