import re
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import cache
from importlib.resources import files

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("llguidance")
dspy = pytest.importorskip("dspy")

import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.lark import from_lark
from lark import Lark
from symverify.programs import language_model
from symverify.programs.adapters.sections import parse_sections
from symverify.programs.signatures import SECTION_NAMES
from symverify.programs.solvers.solution import build_formalisation, iter_format_errors

from symverify.cli import main
from symverify.errors import UsageError
from symverify.inference import engine, kv_cache, loading
from symverify.inference.chat_template import encode_chat
from symverify.inference.packed_attention import BATCHABLE_MODEL_TYPES
from symverify.inference.sampling import DecodingConfig

GRAMMAR = Lark(files("symverify.grammars").joinpath("comat.lark").read_text(), start=["start", "formula", "goal"])
MODEL_DIMENSIONS = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
SLIDING_WINDOW = {"sliding_window": 9, "use_sliding_window": True}
MIXED_ATTENTION = SLIDING_WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
MOE_OPTIONS = {"num_experts": 4, "num_local_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
SCALED_ROPE = {"rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 100}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [3.0] * 4, "factor": 8.0}
OPTIONS_BY_ARCHITECTURE = {
    "gemma": {"head_dim": 8},
    "gemma2": MIXED_ATTENTION | {"head_dim": 8},
    "gemma3_text": MIXED_ATTENTION | {"head_dim": 8},
    "granite": {"logits_scaling": 8.0, "attention_multiplier": 0.1, "embedding_multiplier": 3.0},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "llama": {
        "rope_parameters": SCALED_ROPE | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    },
    "llama linear": {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 2.0}},
    "mistral": SLIDING_WINDOW,
    "mixtral": SLIDING_WINDOW | MOE_OPTIONS,
    "olmo3": MIXED_ATTENTION,
    "phi3": SLIDING_WINDOW,
    "phi3 longrope": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 50},
    "phimoe": SLIDING_WINDOW | MOE_OPTIONS,
    "qwen2": MIXED_ATTENTION | {"rope_parameters": SCALED_ROPE | {"rope_type": "yarn"}},
    "qwen2_moe": MIXED_ATTENTION | MOE_OPTIONS | {"shared_expert_intermediate_size": 16},
    "qwen3": MIXED_ATTENTION | {"head_dim": 8},
    "qwen3_moe": SLIDING_WINDOW | MOE_OPTIONS,
    "recurrent_gemma": {"num_hidden_layers": 3, "lru_width": 32, "attention_window_size": 16},
    "smollm3": MIXED_ATTENTION | {"no_rope_layers": [1, 0]},
}
UNBATCHABLE_ARCHITECTURES = ["gemma2", "lfm2", "nemotron", "phi3 longrope", "phimoe", "qwen2_moe", "recurrent_gemma"]


@cache
def load_tokenizer():
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def build_random_model(architecture, model_directory, monkeypatch, packed=None):
    monkeypatch.setattr(loading, "select_dtype", lambda device: torch.float32)
    tokenizer = load_tokenizer()
    config = transformers.AutoConfig.for_model(
        architecture.split()[0],
        vocab_size=len(tokenizer),
        bos_token_id=1,
        eos_token_id=2,
        pad_token_id=0,
        initializer_range=0.5,
        max_position_embeddings=400,
        tie_word_embeddings=False,
        **MODEL_DIMENSIONS | deepcopy(OPTIONS_BY_ARCHITECTURE.get(architecture, {})),
    )
    torch.manual_seed(0)
    reference_model = transformers.AutoModelForCausalLM.from_config(config).eval()
    reference_model.save_pretrained(model_directory)
    tokenizer.save_pretrained(model_directory)
    with monkeypatch.context() as scoped_patch:  # loading a tokenizer takes longer than the test
        scoped_patch.setattr(engine, "load_pretrained", lambda *_: tokenizer)
        return reference_model, engine.LocalModel(str(model_directory), packed=packed)


def make_chat(text):
    return [{"role": "user", "content": text}]


def assert_replies_match_reference(reference_model, local_model):
    chats = [
        make_chat(f"Count {'the sheep and ' * repeat_count}{repeat_count} goats.") for repeat_count in (3, 4, 9, 9, 3)
    ]
    with ThreadPoolExecutor(5) as executor:
        replies = list(
            executor.map(lambda messages: local_model.generate_reply(messages, DecodingConfig(max_tokens=12)), chats)
        )
    for messages, reply in zip(chats, replies, strict=True):
        prompt = torch.tensor([encode_chat(local_model.tokenizer, messages)])
        expected = reference_model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=12, do_sample=False
        )
        assert reply.text == local_model.tokenizer.decode(expected[0, prompt.shape[1] :], skip_special_tokens=True)
    assert len({reply.text for reply in replies}) > 1
    return replies


@pytest.mark.parametrize("architecture", [*sorted(BATCHABLE_MODEL_TYPES), "llama linear", *UNBATCHABLE_ARCHITECTURES])
def test_replies_match_transformers_generate(architecture, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "_MAX_PREFILL_CHUNK_TOKENS", 16)
    monkeypatch.setattr(kv_cache, "_MAX_COPIED_TOKENS", 8)
    reference_model, local_model = build_random_model(architecture, tmp_path, monkeypatch)

    def propose_partly_correct_draft(tokens, batch_size):
        prompt = torch.tensor([tokens])
        continuation = reference_model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=2, do_sample=False
        )
        return [*continuation[0, len(tokens) :].tolist(), 7, 7]

    if architecture == "llama":
        monkeypatch.setattr(engine, "propose_draft_tokens", propose_partly_correct_draft)
    assert sum(reply.cached_tokens > 20 for reply in assert_replies_match_reference(reference_model, local_model)) == (
        0 if architecture in UNBATCHABLE_ARCHITECTURES else 4
    )


def record_padded_batches(local_model, request_count, monkeypatch):
    """Return a list of the padded batches' sizes. The first batch starts once `request_count` requests are queued."""
    batch_sizes, generate_padded = [], engine.generate_padded

    def record_batch(model, sequences, *arguments):
        deadline = time.monotonic() + 60
        while not batch_sizes and len(sequences) + len(local_model._waiting) < request_count:
            assert time.monotonic() < deadline
            time.sleep(0.001)
        batch_sizes.append(len(sequences))
        generate_padded(model, sequences, *arguments)

    monkeypatch.setattr(engine, "generate_padded", record_batch)
    return batch_sizes


def submit_requests(local_model, requests):
    with ThreadPoolExecutor(len(requests)) as executor:
        return [
            executor.submit(local_model.generate_reply, make_chat(text), decoding_config)
            for text, decoding_config in requests
        ]


@pytest.mark.parametrize("architecture", sorted(BATCHABLE_MODEL_TYPES))
def test_padded_batches_match_transformers_generate_across_restarts(architecture, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "_RESTART_COST_STEPS", 1)
    reference_model, local_model = build_random_model(architecture, tmp_path, monkeypatch, packed=False)
    batch_sizes = record_padded_batches(local_model, 5, monkeypatch)
    assert_replies_match_reference(reference_model, local_model)
    assert max(batch_sizes) == 5


def test_each_request_in_a_padded_batch_keeps_its_grammar_sampling_settings_and_limit(tmp_path, monkeypatch):
    _, local_model = build_random_model("gpt2", tmp_path, monkeypatch, packed=False)
    greedy_text = local_model.generate_reply(make_chat("Hello"), DecodingConfig(12)).text
    monkeypatch.setattr(engine, "_RESTART_COST_STEPS", 0.1)
    batch_sizes = record_padded_batches(local_model, 7, monkeypatch)  # the fully forced reply needs no batch
    requests = [
        ("Hello", DecodingConfig(12)),
        ("Hello", DecodingConfig(12, temperature=50, top_p=1e-9)),
        ("Hello", DecodingConfig(12, temperature=50)),
        ("Hello", DecodingConfig(3)),
        ("Hello", DecodingConfig(temperature=1, grammar='start: "Total: " /[0-9]{3}/')),
        ("Hello", DecodingConfig(grammar="start: /[a-c]{4}/")),
        ("Hello", DecodingConfig(2, grammar='start: "one two three four five" /[0-9]/')),
        ("word " * 365, DecodingConfig(12)),  # reaches GPT-2's last position embedding while the others continue
    ]
    replies = [future.result() for future in submit_requests(local_model, requests)]
    greedy, nucleus, sampled, truncated, digits, letters, forced, longest = replies
    assert max(batch_sizes) >= 6
    assert greedy.text == nucleus.text == greedy_text != sampled.text
    assert (truncated.output_tokens, truncated.is_complete, greedy_text.startswith(truncated.text)) == (3, False, True)
    assert re.fullmatch(r"Total: \d{3}", digits.text) and digits.is_complete
    assert re.fullmatch("[a-c]{4}", letters.text) and letters.is_complete
    assert (forced.text, forced.is_complete) == ("one two", False)
    assert longest.prompt_tokens + longest.output_tokens == 400


def test_a_waiting_request_joins_before_a_long_reply_ends(tmp_path, monkeypatch):
    _, local_model = build_random_model("llama", tmp_path, monkeypatch, packed=False)
    batch_sizes = record_padded_batches(local_model, 2, monkeypatch)
    with ThreadPoolExecutor(1) as executor:
        long_reply = executor.submit(
            local_model.generate_reply, make_chat("Hello"), DecodingConfig(engine._RESTART_COST_STEPS + 8)
        )
        while local_model._worker is None or local_model._waiting:
            time.sleep(0.001)
        local_model.generate_reply(make_chat("Goodbye"), DecodingConfig(2))
    assert (batch_sizes, long_reply.result().output_tokens) == ([1, 2], engine._RESTART_COST_STEPS + 8)


@pytest.mark.parametrize("packed", [True, False])
def test_a_grammar_that_fails_during_decoding_fails_only_its_own_request(packed, tmp_path, monkeypatch):
    _, local_model = build_random_model("llama", tmp_path, monkeypatch, packed=packed)
    original_sample_tokens = engine.sample_tokens

    def break_matchers(samplers, *arguments):
        for sampler in samplers:
            if sampler.matcher:
                sampler.matcher.consume_token(local_model.tokenizer.convert_tokens_to_ids("x"))
        return original_sample_tokens(samplers, *arguments)

    monkeypatch.setattr(engine, "sample_tokens", break_matchers)
    unconstrained, constrained = submit_requests(
        local_model, [("Hi", DecodingConfig(40)), ("Hi", DecodingConfig(grammar="start: /[0-9]{9}/"))]
    )
    assert unconstrained.result().output_tokens == 40
    with pytest.raises(UsageError, match="the grammar cannot be followed"):
        constrained.result()


def test_a_padded_batch_is_halved_when_memory_runs_out(tmp_path, monkeypatch):
    reference_model, local_model = build_random_model("llama", tmp_path, monkeypatch, packed=False)
    generate_padded = engine.generate_padded

    def generate_at_most_two(model, sequences, *arguments):
        if len(sequences) > 2:
            raise torch.OutOfMemoryError
        generate_padded(model, sequences, *arguments)

    monkeypatch.setattr(engine, "generate_padded", generate_at_most_two)
    batch_sizes = record_padded_batches(local_model, 5, monkeypatch)
    assert_replies_match_reference(reference_model, local_model)
    assert max(batch_sizes) > 2 >= batch_sizes[-1]


def test_a_model_is_sharded_across_gpus(tmp_path, monkeypatch):
    """Disk offloading simulates a second GPU, since it installs the same hooks between the layers."""
    reference_model, _ = build_random_model("llama", tmp_path, monkeypatch)
    devices_by_module = dict.fromkeys(
        ["model.embed_tokens", "model.layers.0", "model.rotary_emb", "model.norm", "lm_head"], "cpu"
    )
    original_load, requested_device_maps = loading.load_pretrained, []

    def load_sharded(loader_class, model_name, device_map, **options):
        requested_device_maps.append(device_map)
        model = original_load(
            loader_class, model_name, device_map=devices_by_module | {"model.layers.1": "disk"}, **options
        )
        model.hf_device_map = {"model.layers.0": 0, "model.layers.1": 1 if len(requested_device_maps) == 1 else "cpu"}
        return model

    monkeypatch.setattr(loading, "select_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(loading, "load_pretrained", load_sharded)
    assert_replies_match_reference(reference_model, engine.LocalModel(str(tmp_path)))
    with pytest.raises(UsageError, match="ran out of memory while loading"):
        engine.LocalModel(str(tmp_path))
    assert requested_device_maps == ["auto", "auto"]


def test_out_of_memory_shrinks_the_batch_and_then_prints_a_one_line_error(tmp_path, monkeypatch, capsys):
    reference_model, local_model = build_random_model("llama", tmp_path, monkeypatch)
    original_step, max_chunk_count = engine.run_packed_step, 2

    def run_step_with_memory_limit(model, chunks):
        if len(chunks) > max_chunk_count:
            torch.empty(2**60, dtype=torch.uint8)
        return original_step(model, chunks)

    monkeypatch.setattr(engine, "run_packed_step", run_step_with_memory_limit)
    assert_replies_match_reference(reference_model, local_model)
    max_chunk_count = 0
    assert main(["solve", "1 + 1", "--program=direct", f"--model=hf:{tmp_path}"]) == 2
    assert "ran out of memory while writing a reply" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("system_branch", ["{{ raise_exception('System role not supported') }}", ""])
def test_a_template_without_a_system_role_still_gets_the_instructions(system_branch, monkeypatch):
    template = "{% for m in messages %}{% if m.role == 'system' %}?{% else %}[{{ m.content }}]{% endif %}{% endfor %}"
    monkeypatch.setattr(load_tokenizer(), "chat_template", template.replace("?", system_branch))
    tokens = encode_chat(load_tokenizer(), [{"role": "system", "content": "Be brief."}, *make_chat("Hello")])
    assert load_tokenizer().decode(tokens) == "[Be brief.\n\nHello]"


def test_a_think_tag_from_the_template_is_restored_unless_reasoning_is_disabled(tmp_path, monkeypatch):
    template = "{{ messages[-1].content }}{% if enable_thinking is not false %}<think>\n{% endif %}"
    monkeypatch.setattr(load_tokenizer(), "chat_template", template)
    build_random_model("llama", tmp_path, monkeypatch)
    models = (language_model(f"hf:{tmp_path}", max_tokens=4, reasoning_effort=effort) for effort in (None, "none"))
    assert [lm("Hello")[0].startswith("<think>") for lm in models] == [True, False]


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_a_grammar_constrains_a_random_model_and_invalid_input_raises_usage_errors(architecture, tmp_path, monkeypatch):
    _, local_model = build_random_model(architecture, tmp_path, monkeypatch)
    reply = local_model.generate_reply(
        make_chat("Hello"), DecodingConfig(temperature=1, top_p=0.9, grammar='start: "Total: " /[0-9]{3}/')
    )
    assert (reply.text[:7], reply.text[7:].isdigit(), len(reply.text), reply.is_complete) == ("Total: ", True, 10, True)
    with pytest.raises(UsageError, match="grammar"):
        local_model.generate_reply(make_chat("Hello"), DecodingConfig(grammar="start: missing"))
    with pytest.raises(UsageError, match="at most 400"):
        local_model.generate_reply(make_chat("word " * 500), DecodingConfig())
    with pytest.raises(UsageError, match="cannot load"):
        engine.LocalModel(str(tmp_path / "missing"))


def test_a_local_model_follows_a_json_schema_and_is_not_deep_copied(tmp_path, monkeypatch):
    build_random_model("llama", tmp_path, monkeypatch)
    judge = dspy.Predict("claim -> holds: bool")
    judge.set_lm(language_model(f"hf:{tmp_path}"))
    with dspy.context(adapter=dspy.JSONAdapter()):
        assert judge.deepcopy()(claim="1 = 1").holds in (True, False)
    assert judge.deepcopy().lm.engine is judge.lm.engine


AMBIGUOUS_NAMES = st.sampled_from(
    "x e i d a1 x_2 and mod sin max for sum left inf deg km_h AB_C day_1_sales eggs2 all".split()
)


@settings(max_examples=25)
@given(
    *(from_lark(GRAMMAR, start=start, explicit={"NAME": AMBIGUOUS_NAMES}) for start in ("formula", "formula", "goal"))
)
def test_text_generated_from_the_grammar_parses_without_format_errors(rule, fact, goal):
    text = f"Definitions:\n- x: goal\nRules:\n{rule}Facts:\n{fact}{goal}Reasoning:\nSo on.\nFinal answer: 1"
    GRAMMAR.parse(text, "start")
    sections = parse_sections(text, SECTION_NAMES)
    assert not list(iter_format_errors(sections, build_formalisation(sections), "1", ""))
