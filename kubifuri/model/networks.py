"""What llama.cpp must be told of each kind of network that can be converted, and its tokenizer."""

import base64
from typing import Any

import gguf

from kubifuri.model.hub import Repository

Config = dict[str, Any]

PRE_TOKENIZERS = {"llama": "smollm", "granite": "refact"}


def config_of(repository: Repository, *, is_projector: bool) -> Config:
    whole: Config = repository.json("config.json")
    if "vision_config" not in whole:
        return whole
    text = whole["text_config"]
    if is_projector:
        own = {"model_type": "clip", "scale": whole["scale_factor"], "out": text["hidden_size"]}
        return dict(whole["vision_config"] | own)
    return dict(text | {"eos_token_id": repository.json("generation_config.json")["eos_token_id"]})


def describe(writer: gguf.GGUFWriter, config: Config, repository: Repository) -> None:
    if config["model_type"] == "clip":
        _describe_projector(writer, config, repository.json("preprocessor_config.json"))
        return
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    if config["model_type"] == "bert":
        _describe_embedder(writer, config, repository.json("tokenizer.json"))
    else:
        _describe_chat_model(writer, config)
        _describe_merges(writer, config, repository.json("tokenizer.json"))
        writer.add_chat_template(repository.json("tokenizer_config.json")["chat_template"])


def _describe_projector(writer: gguf.GGUFWriter, config: Config, preprocessor: Config) -> None:
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config["out"])
    writer.add_vision_projector_scale_factor(config["scale"])
    writer.add_vision_image_size(config["image_size"])
    writer.add_vision_preproc_image_size(config["image_size"])  # One tile: each takes seconds.
    writer.add_vision_patch_size(config["patch_size"])
    writer.add_vision_embedding_length(config["hidden_size"])
    writer.add_vision_feed_forward_length(config["intermediate_size"])
    writer.add_vision_block_count(config["num_hidden_layers"])
    writer.add_vision_head_count(config["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(config["layer_norm_eps"])
    writer.add_vision_image_mean(preprocessor["image_mean"])
    writer.add_vision_image_std(preprocessor["image_std"])
    writer.add_vision_use_gelu(True)


def _describe_chat_model(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _describe_merges(writer: gguf.GGUFWriter, config: Config, tokenizer: Config) -> None:
    special = {added["content"]: added["id"] for added in tokenizer["added_tokens"]}
    vocabulary = tokenizer["model"]["vocab"] | special
    tokens, kinds = sorted(vocabulary, key=vocabulary.get), gguf.TokenType
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _describe_embedder(writer: gguf.GGUFWriter, config: Config, tokenizer: Config) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])

    special = {added["content"]: added["id"] for added in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    rows = [
        (token, score, kinds.CONTROL if token in special else kinds.NORMAL)
        for token, score in tokenizer["model"]["vocab"]
    ]
    rows[special["<unk>"]] = ("<unk>", 0.0, kinds.UNKNOWN)
    rows += [(f"[PAD{n}]", 0.0, kinds.UNUSED) for n in range(len(rows), config["vocab_size"])]
    tokens, scores, types = zip(*rows, strict=True)
    writer.add_tokenizer_model("t5")
    writer.add_token_list(tokens)
    writer.add_token_scores(scores)
    writer.add_token_types(types)
    writer.add_precompiled_charsmap(
        base64.b64decode(tokenizer["normalizer"]["precompiled_charsmap"])
    )
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    writer.add_bos_token_id(special["<s>"])
    writer.add_eos_token_id(special["</s>"])
    writer.add_unk_token_id(special["<unk>"])
    writer.add_pad_token_id(special["<pad>"])
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)
