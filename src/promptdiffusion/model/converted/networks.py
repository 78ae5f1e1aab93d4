"""T5 and BERT as ONNX graphs. An exported T5 would lack the nudges, and would copy its prompt for every beam."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from promptdiffusion.model.backbone import NUDGE_SCALE
from promptdiffusion.model.converted.graph import Graph, new_graph

_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "relu": ("Relu", {}),
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
}


def is_t5(config: Any) -> bool:
    return config.model_type == "t5" and config.dense_act_fn in _ACTIVATIONS


def is_bert(config: Any) -> bool:
    return config.model_type == "bert" and config.hidden_act in _ACTIVATIONS and not config.is_decoder


def write_t5(network: Any, folder: Path) -> None:
    for name, write in {"encoder": _encoder, "memory": _memory, "decoder": _decoder}.items():
        with new_graph(folder, name) as graph:
            write(graph, network, network.config)


def write_bert(network: Any, folder: Path) -> None:
    """From one text's tokens to the sum of their states."""
    config, table = network.config, network.embeddings
    width, heads = config.hidden_size, config.num_attention_heads
    with new_graph(folder, "embedder") as graph:

        def normalised(first: str, second: str, norm: Any) -> str:
            return graph.LayerNormalization(graph.Add(first, second), norm.weight, norm.bias, epsilon=norm.eps)

        tokens = graph.input("tokens", np.int64, [None])
        places = table.position_embeddings.weight + table.token_type_embeddings.weight[0]
        words = graph.Gather(table.word_embeddings.weight, tokens)
        hidden = normalised(words, graph.Slice(places, [0], graph.Shape(tokens)), table.LayerNorm)
        for layer in network.encoder.layer:
            own, out = layer.attention.self, layer.attention.output
            queries, keys, values = (
                graph.heads(part, [1, -1, heads, width // heads])
                for part in graph.linear(hidden, own.query, own.key, own.value)
            )
            mixed = graph.attention(graph.Mul(queries, (width // heads) ** -0.5), keys, values, None, width)
            hidden = normalised(hidden, graph.linear(mixed, out.dense)[0], out.LayerNorm)
            inner = _activated(graph, graph.linear(hidden, layer.intermediate.dense)[0], config.hidden_act)
            hidden = normalised(hidden, graph.linear(inner, layer.output.dense)[0], layer.output.LayerNorm)
        graph.output(graph.ReduceSum(hidden, [0], keepdims=0))


def _encoder(graph: Graph, network: Any, config: Any) -> None:
    """From one prompt's tokens to their states."""
    tokens = graph.input("tokens", np.int64, [None])
    hidden = graph.Gather(network.encoder.embed_tokens.weight, tokens)
    places = graph.Range(0, graph.Size(tokens), 1)
    bias = _position_bias(graph, network.encoder, graph.Sub(places, graph.Unsqueeze(places, [1])))
    for block in network.encoder.block:
        first, last = block.layer
        own = first.SelfAttention
        queries, keys, values = (
            graph.heads(part, [1, -1, config.num_heads, config.d_kv])
            for part in graph.linear(_normalised(graph, hidden, first.layer_norm), own.q, own.k, own.v)
        )
        hidden = graph.Add(hidden, *graph.linear(graph.attention(queries, keys, values, bias, own.inner_dim), own.o))
        hidden = _feed_forward(graph, hidden, last, config)
    graph.output(_normalised(graph, hidden, network.encoder.final_layer_norm))


def _memory(graph: Graph, network: Any, config: Any) -> None:
    """From states `[N, H]` to every layer's key and value for each, side by side."""
    states = graph.input("states", np.float32, [None, config.d_model])
    layers = [block.layer[1].EncDecAttention for block in network.decoder.block]
    graph.output(graph.Concat(*(part for own in layers for part in graph.linear(states, own.k, own.v)), axis=1))


def _decoder(graph: Graph, network: Any, config: Any) -> None:
    """Some further tokens of each row. The rows of one text take `seats` before a single copy of its prompt."""
    heads, width, cached = config.num_heads, config.d_model, [None, config.num_heads, None, config.d_kv]
    tokens, distances, seats = (graph.input(name, np.int64, [None, None]) for name in ("tokens", "distances", "seats"))
    parents, seated = (graph.input(name, np.int64, [None]) for name in ("parents", "seated"))
    for_layers, gains, for_output = (
        graph.input(name, np.float32, [None, width]) for name in ("for_layers", "gains", "for_output")
    )
    padding = graph.input("padding", np.float32, [None, 1, 1, None])
    hidden = graph.Gather(network.decoder.embed_tokens.weight, graph.Reshape(tokens, [-1]))
    bias, caches = _position_bias(graph, network.decoder, distances), []
    by_row, by_text = (graph.Concat(graph.Shape(own), [heads, config.d_kv], axis=0) for own in (tokens, seats))
    for number, block in enumerate(network.decoder.block):
        first, second, last = block.layer
        own, cross = first.SelfAttention, second.EncDecAttention
        past, memory = (
            [graph.input(f"{kind}{2 * number + side}", np.float32, cached) for side in (0, 1)]
            for kind in ("past", "memory")
        )
        hidden = _nudged(graph, hidden, graph.Mul(for_layers, graph.Gather(gains, number)))
        parts = graph.linear(_normalised(graph, hidden, first.layer_norm), own.q, own.k, own.v)
        queries, *new = (graph.heads(part, by_row) for part in parts)
        caches += [graph.Concat(graph.Gather(old, parents), part, axis=2) for old, part in zip(past, new, strict=True)]
        mixed = graph.attention(queries, caches[-2], caches[-1], bias, own.inner_dim)
        hidden = graph.Add(hidden, *graph.linear(mixed, own.o))
        queries = graph.Gather(*graph.linear(_normalised(graph, hidden, second.layer_norm), cross.q), seats)
        mixed = graph.attention(graph.heads(queries, by_text), memory[0], memory[1], padding, cross.inner_dim)
        hidden = graph.Add(hidden, *graph.linear(graph.Gather(mixed, seated), cross.o))
        hidden = _feed_forward(graph, hidden, last, config)
    hidden = _normalised(graph, hidden, network.decoder.final_layer_norm)
    states = _nudged(graph, graph.Mul(hidden, width**-0.5) if config.scale_decoder_outputs else hidden, for_output)
    graph.output(*graph.linear(states, network.lm_head), states, *caches)


def _position_bias(graph: Graph, stack: Any, distances: str) -> str:
    """`[heads, T, S]`, from each key's place less each query's. A decoder's also hides the tokens to come."""
    own = stack.block[0].layer[0].SelfAttention
    reach = own.relative_attention_max_distance
    table = own.compute_bias(reach + 1, 2 * reach + 1)[0, :, reach].clone()
    if own.is_decoder:
        table[:, reach + 1 :] = -torch.inf
    return graph.Gather(table, graph.Add(graph.Clip(distances, -reach, reach), reach), axis=1)


def _feed_forward(graph: Graph, hidden: str, layer: Any, config: Any) -> str:
    own = layer.DenseReluDense
    layers = (own.wi_0, own.wi_1) if config.is_gated_act else (own.wi,)
    inner, *gate = graph.linear(_normalised(graph, hidden, layer.layer_norm), *layers)
    inner = _activated(graph, inner, config.dense_act_fn)
    return graph.Add(hidden, *graph.linear(graph.Mul(inner, *gate) if gate else inner, own.wo))


def _activated(graph: Graph, hidden: str, activation: str) -> str:
    operator, attributes = _ACTIVATIONS[activation]
    return graph.several(1, operator, hidden, **attributes)[0]


def _normalised(graph: Graph, hidden: str, norm: Any) -> str:
    return graph.Mul(
        graph.Div(hidden, graph.Sqrt(graph.Add(_power(graph, hidden), norm.variance_epsilon))), norm.weight
    )


def _nudged(graph: Graph, hidden: str, nudge: str) -> str:
    return graph.Add(hidden, graph.Mul(graph.Mul(graph.Sqrt(_power(graph, hidden)), NUDGE_SCALE), nudge))


def _power(graph: Graph, hidden: str) -> str:
    return graph.ReduceMean(graph.Mul(hidden, hidden), [1])
