"""Writes a tiny Llama of random weights, for llama.cpp, to the path that is given."""

import sys

import gguf
import numpy

WIDTH, HIDDEN, LAYERS, HEADS, VOCABULARY = 128, 256, 2, 2, 256

model = gguf.GGUFWriter(sys.argv[1], "llama")
model.add_context_length(256)
model.add_embedding_length(WIDTH)
model.add_block_count(LAYERS)
model.add_feed_forward_length(HIDDEN)
model.add_head_count(HEADS)
model.add_head_count_kv(HEADS)
model.add_layer_norm_rms_eps(1e-5)
model.add_rope_dimension_count(WIDTH // HEADS)
model.add_vocab_size(VOCABULARY)
model.add_tokenizer_model("none")

shapes = {"token_embd": (VOCABULARY, WIDTH), "output_norm": (WIDTH,), "output": (VOCABULARY, WIDTH)}
layer_shapes = {
    **dict.fromkeys(["attn_norm", "ffn_norm"], (WIDTH,)),
    **dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], (WIDTH, WIDTH)),
    **dict.fromkeys(["ffn_gate", "ffn_up"], (HIDDEN, WIDTH)),
    "ffn_down": (WIDTH, HIDDEN),
}
shapes |= {f"blk.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in layer_shapes.items()}
random = numpy.random.default_rng(0)
for name, shape in shapes.items():
    weights = random.standard_normal(shape) * 0.05
    model.add_tensor(f"{name}.weight", weights.astype("f4" if len(shape) == 1 else "f2"))

model.write_header_to_file()
model.write_kv_data_to_file()
model.write_tensors_to_file()
model.close()
