"""Tests with the real SmolLM2-135M-Instruct. It is too small to answer correctly, so only the format is checked."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

pytest.importorskip("dspy")
pytest.importorskip("llguidance")

from lark import Lark
from symverify.programs.solvers.stage import build_grammar

from symverify.cli import main

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "Ola fills 6 jars with 7 plums each. How many plums does she use?"


def test_a_problem_is_solved_in_process(capsys):
    assert main(["solve", QUESTION, "--model", f"hf:{MODEL}", "--constrain", "--max-tokens=1500", "--format=json"]) < 2
    solution = json.loads(capsys.readouterr().out)
    assert (len(solution["sections"]), all(solution["sections"].values()), solution["truncated"]) == (6, True, False)
    assert solution["answer"] == solution["report"]["answer"] and solution["report"]["audit"]


@contextmanager
def run_server(*command):
    """Run the server `command` on a free local port, and yield the symverify options that connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as port_socket:
        port = port_socket.getsockname()[1]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            yield ["--model", MODEL, "--api-base", f"http://127.0.0.1:{port}/v1", "--format=json"]
        finally:
            server.kill()


def test_transformers_serve(capsys):
    pytest.importorskip("uvicorn")
    with run_server(Path(sys.executable).with_name("transformers"), "serve", MODEL) as server_arguments:
        assert main(["solve", QUESTION, "--program=cot", "--max-tokens=200", *server_arguments]) < 2
    assert "plums" in json.loads(capsys.readouterr().out)["response"]


@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama.cpp is not installed")
def test_llama_cpp_enforces_the_grammar_and_the_token_limit(tmp_path, capsys):
    write_gguf(tmp_path / "model.gguf")
    with run_server(
        "llama-server", "--model", tmp_path / "model.gguf", "--threads", "1", "--jinja"
    ) as server_arguments:
        solutions = []
        for flags in (["--constrain"], ["--max-tokens=8"]):
            assert main(["solve", QUESTION, *flags, *server_arguments]) < 2
            solutions.append(json.loads(capsys.readouterr().out))
    constrained, truncated = solutions
    assert (len(constrained["sections"]), constrained["parsed"], truncated["cut_off"], truncated["answer"]) == (
        6,
        True,
        "length",
        None,
    )
    Lark(build_grammar(tuple(constrained["sections"]))).parse(constrained["response"])


def write_gguf(path):
    """Convert `MODEL` to a GGUF file at `path`. conda-forge's llama.cpp does not include the converter."""
    gguf = pytest.importorskip("gguf")
    from huggingface_hub import hf_hub_download
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(MODEL)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(4096)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    tokenizer_path = Path(hf_hub_download(MODEL, "tokenizer.json"))
    hf_hub_download(MODEL, "tokenizer_config.json")
    vocabulary = json.loads(tokenizer_path.read_text("utf-8"))["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token.startswith("<|") else "NORMAL"] for token in tokens])
    gguf.SpecialVocab(tokenizer_path.parent, load_merges=True).add_to_gguf(writer)

    tensor_name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in model.named_parameters():
        weights = weights.detach().float()
        if "q_proj" in name or "k_proj" in name:  # RoPE pairs adjacent dimensions in llama.cpp, halves in transformers
            weights = weights.view(-1, 2, config.head_dim // 2, config.hidden_size).transpose(1, 2).flatten(0, 2)
        quantization_type = gguf.GGMLQuantizationType["Q8_0" if weights.dim() == 2 else "F32"]
        writer.add_tensor(
            tensor_name_map.get_name(name, [".weight"]),
            gguf.quantize(weights.numpy(), quantization_type),
            raw_dtype=quantization_type,
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
