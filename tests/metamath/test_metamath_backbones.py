from dataclasses import replace

import pytest
from metamath_cases import ENCODER_PARTS, PROBLEMS, QUESTIONS, TINY_CONFIG, build_tiny_model

from symverify.errors import UsageError
from symverify.metamath import Network, train
from symverify.metamath.generation.decoding import decode_chains
from symverify.metamath.modeling.backbones import validate_backbone
from symverify.metamath.networks import load_tokenizer
from symverify.metamath.training.losses import Objective

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

BASE_CONFIG = {"vocab_size": 257, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 16}
BASE_CONFIG |= {"num_attention_heads": 2, "num_key_value_heads": 1, "pad_token_id": 0, "initializer_range": 0.3}
LINEAR_ATTENTION_CONFIG = {
    f"linear_{name}": 2 for name in ("num_key_heads", "num_value_heads", "key_head_dim", "value_head_dim")
}
CONFIG_OVERRIDES = {
    "granite": {"logits_scaling": 8.0, "embedding_multiplier": 3.0},
    "gemma2": {"final_logit_softcapping": 1.0, "attn_logit_softcapping": 0.1, "sliding_window": 8},
    "cohere": {"logit_scale": 0.1},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"], **LINEAR_ATTENTION_CONFIG},
    "gpt_oss": {"num_local_experts": 2, "num_experts_per_tok": 1, "sliding_window": 8},
}


def save_random_backbone(model_type, directory):
    torch.manual_seed(0)
    model_config = transformers.AutoConfig.for_model(model_type, **BASE_CONFIG, **CONFIG_OVERRIDES[model_type])
    reference_model = transformers.AutoModelForCausalLM.from_config(model_config, attn_implementation="eager").eval()
    for component in (reference_model, load_tokenizer(TINY_CONFIG.backbone)):
        component.save_pretrained(directory)
    return reference_model


@pytest.mark.parametrize("model_type", CONFIG_OVERRIDES)
@torch.no_grad()
def test_backbone_logits_match_the_reference_with_and_without_a_cache(model_type, tmp_path):
    reference_model = save_random_backbone(model_type, tmp_path)
    model = build_tiny_model(backbone=Network(str(tmp_path)), without=ENCODER_PARTS, lora_rank=2).eval()
    validate_backbone(model.required_synthesiser, model_type)
    token_ids = torch.arange(40, 60)[None]
    assert torch.allclose(
        model.required_synthesiser(model.required_synthesiser.embed_tokens(token_ids))[1],
        reference_model(token_ids).logits[:, -1],
        atol=1e-4,
    )
    encoder_output = model.encode_questions([QUESTIONS[0], "Short?"])
    groups = decode_chains(model, encoder_output, [0.0, 1.0, 1.0], 4, torch.Generator().manual_seed(0))
    assert len({state.tokens for state in groups[1]}) > 1
    for state in (state for group in groups for state in group):
        full_pass = Objective(model)._run_forward_pass(encoder_output, [state])
        validity = model.required_synthesiser.compute_validity_logits(
            full_pass.hidden_states[0, model.get_chain_start_index(encoder_output, state) + 1 : -1]
        )[0]
        expected = torch.nn.functional.logsigmoid(validity).sum() - full_pass.token_losses.sum()
        assert state.log_confidence == pytest.approx(expected.item(), abs=1e-3)


@pytest.mark.filterwarnings("error::FutureWarning")
@torch.no_grad()
def test_the_backbone_fills_and_reads_the_cache_without_deprecation_warnings():
    synthesiser = build_tiny_model(without=ENCODER_PARTS, gradient_checkpointing=True).eval().required_synthesiser
    embeddings, cache = synthesiser.embed_tokens(torch.arange(40, 60)[None]), synthesiser.create_cache()
    synthesiser(embeddings[:, :-1], cache=cache)
    cached_logits = synthesiser(embeddings[:, -1:], cache=cache)[1]
    assert cache.get_seq_length() == 20
    assert torch.allclose(cached_logits, synthesiser(embeddings)[1], atol=1e-4)
    assert not torch.allclose(cached_logits, synthesiser(embeddings[:, -1:])[1], atol=1e-2)


def test_decoding_raises_if_the_backbone_ignores_the_cache():
    model = build_tiny_model(without=ENCODER_PARTS)
    model.required_synthesiser._cache_keyword = "undeclared_keyword"
    with pytest.raises(RuntimeError, match="ignored the cache passed as undeclared_keyword"):
        model.ask(QUESTIONS[:1], k=1, max_new_tokens=2)


def test_a_backbone_in_bfloat16_with_lora_is_trained(tmp_path, monkeypatch):
    save_random_backbone("granite", tmp_path / "bfloat16")
    monkeypatch.setattr("symverify.metamath.networks.select_dtype", lambda device: torch.bfloat16)
    config = replace(
        TINY_CONFIG, backbone=Network(str(tmp_path / "bfloat16")), lora_rank=2, mixed_precision=True, steps=2
    )
    train(PROBLEMS, config, tmp_path / "out", progress=False)
    assert (tmp_path / "out/model.safetensors").exists()


@torch.no_grad()
def test_format_version_1_model_keeps_unscaled_logits(tmp_path):
    reference_model, token_ids = save_random_backbone("granite", tmp_path), torch.arange(40, 60)[None]
    synthesiser = (
        build_tiny_model(backbone=Network(str(tmp_path)), without=ENCODER_PARTS, scaled_logits=False)
        .eval()
        .required_synthesiser
    )
    assert torch.allclose(
        synthesiser(synthesiser.embed_tokens(token_ids))[1], 8 * reference_model(token_ids).logits[:, -1], atol=1e-4
    )


def test_incompatible_backbone_is_rejected_by_name(tmp_path, monkeypatch):
    save_random_backbone("granite", tmp_path / "incompatible")
    monkeypatch.setattr(transformers.DynamicCache, "reorder_cache", lambda *_: None)
    config = replace(TINY_CONFIG, backbone=Network(str(tmp_path / "incompatible")), without=ENCODER_PARTS)
    with pytest.raises(UsageError, match="incompatible is a granite model, which cannot be decoded"):
        train(PROBLEMS, config, tmp_path / "out", progress=False)
    assert not (tmp_path / "out").exists()
