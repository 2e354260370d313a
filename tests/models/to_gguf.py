"""Writes a Llama-style model from Hugging Face as the GGUF file that llama.cpp reads: to_gguf.py NAME FILE."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import deserialize


def main(name, target):
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    config, tokenizer, _, weights = (Path(hf_hub_download(name, file)) for file in files)
    shape = json.loads(config.read_text())
    heads = {"q_proj": shape["num_attention_heads"], "k_proj": shape["num_key_value_heads"]}

    out = gguf.GGUFWriter(target, "llama")
    out.add_context_length(shape["max_position_embeddings"])
    out.add_embedding_length(shape["hidden_size"])
    out.add_feed_forward_length(shape["intermediate_size"])
    out.add_block_count(shape["num_hidden_layers"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_layer_norm_rms_eps(shape["rms_norm_eps"])
    out.add_rope_freq_base(shape["rope_theta"])

    words = json.loads(tokenizer.read_text())
    vocabulary, special = (
        words["model"]["vocab"],
        {token["content"] for token in words["added_tokens"]},
    )
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types(
        [gguf.TokenType.CONTROL if it in special else gguf.TokenType.NORMAL for it in tokens]
    )
    gguf.SpecialVocab(config.parent, load_merges=True).add_to_gguf(out)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape["num_hidden_layers"])
    for key, tensor in deserialize(weights.read_bytes()):
        # A bfloat16 is the upper half of a float32.
        values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        values = values.reshape(tensor["shape"])
        if count := heads.get(key.split(".")[-2]):
            # llama.cpp rotates neighbouring dimensions, where transformers rotates the two halves of a head.
            values = (
                values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        values = values.astype(np.float16) if values.ndim > 1 else values
        out.add_tensor(names.get_name(key, try_suffixes=(".weight",)), values)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
