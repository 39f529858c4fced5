from dataclasses import replace
from itertools import product
from random import Random

import pytest
from metamath_cases import ENCODER_PARTS, EXAMPLES, QUESTIONS, TINY_CONFIG, build_tiny_model

import symverify as sv
from symverify.errors import UsageError
from symverify.metamath.config import PARTS, ROUTED_MODULES
from symverify.metamath.data.words import split_words
from symverify.metamath.generation.decoding import decode_chains
from symverify.metamath.generation.inference import Chain, _select_best_chain, verify_chain
from symverify.metamath.generation.multiple_choice import rewrite_answer_as_option
from symverify.metamath.modeling.crf import CRF
from symverify.metamath.modeling.decoding_state import LINE_PATTERN
from symverify.metamath.modeling.grammar import END, get_next_terminals
from symverify.metamath.modeling.parser import _TERMINALS, _build_automaton
from symverify.metamath.training.losses import LOSS_WEIGHTS, Objective, compute_validity_labels
from symverify.metamath.training.sampling import ChainSampler
from symverify.metamath.training.trainer import pretrain_parser

torch = pytest.importorskip("torch")

ENCODER_MODULES = {"parser.lstm", "grounder.encoder", "theorems.layers"}
GENERATION_MODULES = ENCODER_MODULES | {
    "parser.decoder",
    "scheduler.encoder",
    "scheduler.route",
    "cell.mlp",
    "synthesiser.backbone",
}
MODULES_BY_LOSS = {
    "parse": {"parser.lstm", "parser.crf", "parser.decoder"},
    "grounding": {"parser.lstm", "parser.decoder", "grounder.encoder", "grounder.uses"},
    "theorem": ENCODER_MODULES | {"parser.decoder", "theorems.points"},
    "generation": GENERATION_MODULES,
    "consistency": GENERATION_MODULES,
    "expression": GENERATION_MODULES,
    "token": GENERATION_MODULES | {"synthesiser.token_head"},
    "step": GENERATION_MODULES | {"synthesiser.step_head"},
}


@pytest.fixture(scope="module")
def objective():
    """Return a partly trained objective, so that its sampled chains differ in reward."""
    model = build_tiny_model(lora_rank=0, checked_problems=4, sampled_chains=4)
    objective, optimizer = Objective(model).train(), torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(25):
        objective(EXAMPLES, False)["generation"].backward()
        optimizer.step()
        optimizer.zero_grad()
    return objective


def test_each_loss_has_gradients_only_for_its_modules(objective):
    tracked_modules, model = set().union(*MODULES_BY_LOSS.values()), objective.model
    losses = objective(EXAMPLES, True, ChainSampler(model).sample_and_verify_chains(EXAMPLES))
    assert set(losses) == set(LOSS_WEIGHTS)
    for name, loss in losses.items():
        model.zero_grad()
        loss.backward(retain_graph=True)
        modules_with_gradients = {
            ".".join(path.split(".")[:2])
            for path, weight in model.named_parameters()
            if weight.grad is not None and weight.grad.any()
        }
        assert modules_with_gradients & tracked_modules == MODULES_BY_LOSS[name], name


def test_lora_trains_only_the_adapters_and_merges_to_the_same_output():
    model = build_tiny_model(lora_rank=2)
    Objective(model)(EXAMPLES, False)["generation"].backward()
    trained_weights = [
        (name, weight)
        for name, weight in model.required_synthesiser.backbone.named_parameters()
        if weight.grad is not None
    ]
    assert trained_weights
    assert all("lora_" in name for name, _ in trained_weights)
    for _, weight in trained_weights:
        weight.data -= weight.grad
    unmerged_chain = model.ask(QUESTIONS[:1], k=1, max_new_tokens=5)[0].chains[0]
    model.required_synthesiser.merge_adapters()
    assert model.ask(QUESTIONS[:1], k=1, max_new_tokens=5)[0].chains[0].confidence == pytest.approx(
        unmerged_chain.confidence, 1e-4
    )


@pytest.mark.parametrize("part", [part for part in PARTS if part != "verifier"])
def test_removing_any_module_changes_the_output(objective, part):
    ablated_model = build_tiny_model(without=(part,))
    assert ablated_model.load_state_dict(objective.model.state_dict(), strict=False).missing_keys == []
    full_answer, ablated_answer = (
        model.ask(QUESTIONS[:1], k=1, max_new_tokens=12)[0] for model in (objective.model, ablated_model)
    )
    assert ablated_answer.chains[0].confidence != pytest.approx(full_answer.chains[0].confidence, 1e-5)
    assert set(ablated_answer.routing[0]) == set(ROUTED_MODULES) - {part}
    assert sum(ablated_answer.routing[0].values()) == pytest.approx(1)


def test_teacher_forcing_controls_the_second_pass_inputs():
    def compute_losses(rate):
        model = build_tiny_model(teacher_forcing=rate, checked_problems=4).eval()
        return [Objective(model)(EXAMPLES, has_second_pass)["generation"].item() for has_second_pass in (False, True)]

    (single_pass_loss, forced_loss), (_, sampled_loss) = compute_losses(1.0), compute_losses(0.2)
    assert forced_loss == pytest.approx(single_pass_loss, 1e-5)
    assert sampled_loss != pytest.approx(single_pass_loss, 1e-4)


@torch.no_grad()
def test_cached_batched_decoding_matches_a_full_forward_pass(objective):
    model = objective.model.eval()
    encoder_output = model.encode_questions(QUESTIONS)
    groups = decode_chains(model, encoder_output, [0.0, 1.0, 1.0], 24, torch.Generator().manual_seed(0))
    model.train()
    states = [state for group in groups for state in group]
    assert len({state.text for state in states}) > 4
    for state in states:
        full_pass = objective._run_forward_pass(encoder_output, [state])
        validity = model.required_synthesiser.compute_validity_logits(
            full_pass.hidden_states[0, model.get_chain_start_index(encoder_output, state) + 1 : -1]
        )[0]
        expected = torch.nn.functional.logsigmoid(validity).sum() - full_pass.token_losses.sum()
        assert state.log_confidence == pytest.approx(expected.item(), abs=1e-3)


def test_calculator_forces_values_and_option_letters():
    state = (
        build_tiny_model()
        .create_decoding_state(0, "Thrice 4?\n(A) 7\n(B) $12$\n(C) 1")
        .copy_with_chain("3*4=12\nAnswer: (B)")
    )
    assert "".join(state.text[token.end_offset - 1] for token in state.tokens if token.is_forced) == "12 (B)"
    assert [cell_input.value for cell_input in state.cell_inputs] == [None, 12]
    assert not any(
        token.is_forced
        for token in build_tiny_model(without=("cell",)).create_decoding_state(0, "?").copy_with_chain("3*4=12").tokens
    )


@pytest.mark.parametrize(
    ("chain", "invalid", "steps"),
    [
        ("7+5=12\nAnswer: 12", "", [True, True]),
        ("7-5=2\nAnswer: 2", "Answer: 2", [True, False]),
        ("So 7+5=13\n7+5=12\nAnswer: 12", "7+5=13", [False, True, True]),
    ],
)
def test_validity_labels_follow_the_verifiers_spans(chain, invalid, steps):
    state = build_tiny_model().create_decoding_state(0, QUESTIONS[0]).copy_with_chain(chain)
    token_labels, step_labels = compute_validity_labels(state, verify_chain(chain, QUESTIONS[0], "12"))
    assert "".join(chain[index] for index, is_valid in token_labels.items() if not is_valid) == invalid
    assert list(step_labels.values()) == steps


def test_chains_are_ranked_by_confidence_and_by_the_verifier():
    correct, miscalculated, wrong_operation = (
        Chain(text, verify_chain(text, QUESTIONS[0]), 0.5)
        for text in ("7+5=12\nAnswer: 12", "7+5=13\nAnswer: 13", "7*5=35\nAnswer: 35")
    )
    assert _select_best_chain([replace(miscalculated, confidence=0.6), correct], QUESTIONS[0]) is correct
    assert _select_best_chain([replace(wrong_operation, confidence=0.4), correct], QUESTIONS[0]) is correct
    assert _select_best_chain([replace(wrong_operation, confidence=0.6), correct, correct], QUESTIONS[0]) is correct


def test_an_untrained_beam_is_grammatical_and_a_trained_beam_is_correct():
    parser, equations = (
        build_tiny_model(parser_width=48).parser,
        [("3+4=7", ("+", "3", "4")), ("9/2=4.5", ("/", "9", "2"))],
    )
    for beam in parser.run_beam_search(parser([split_words(text) for text in [*QUESTIONS, "", "No numbers here."]])):
        assert len({parse.output_ids for parse in beam}) == 5
        assert all(sv.parse(parse.text) for parse in beam)
    pretrain_parser(parser, equations * 64 * 30)
    encoding = parser.eval()([split_words("8+1=9"), split_words("6/3=2")])
    assert [beam[0].text for beam in parser.run_beam_search(encoding)] == ["8+1", "6/3"]
    assert parser.predict_roles(encoding)[0].tolist() == [1, 2, 1, 2, 3]


def test_automaton_tables_match_the_grammar():
    (transitions, required_lengths), random = _build_automaton(torch.device("cpu")), Random(0)
    for _ in range(30):
        state, prefix = 0, ()
        while END not in prefix:
            allowed_ids = [
                output_id
                for output_id, length in enumerate(required_lengths[state].tolist())
                if length <= 20 - len(prefix)
            ]
            allowed_terminals, grammar_terminals = (
                {_TERMINALS[output_id] for output_id in allowed_ids},
                get_next_terminals(prefix) & set(_TERMINALS),
            )
            assert allowed_terminals == grammar_terminals or (len(prefix) > 8 and allowed_terminals < grammar_terminals)
            terminal_type = random.choice(sorted(allowed_terminals))
            state, prefix = transitions[state, _TERMINALS.index(terminal_type)], (*prefix, terminal_type)


def test_crf_matches_exhaustive_enumeration():
    torch.manual_seed(0)
    crf, emissions = CRF(3), torch.randn(2, 4, 3)
    for weight in crf.parameters():
        weight.data *= 20
    mask = torch.tensor([[True] * 4, [True, True, False, False]])
    for row, length in enumerate((4, 2)):
        paths = torch.tensor([[*path] + [0] * (4 - length) for path in product(range(3), repeat=length)])
        log_likelihoods = crf(emissions[row].expand(len(paths), -1, -1), paths, mask[row].expand(len(paths), -1))
        assert log_likelihoods.exp().sum().item() == pytest.approx(1, 1e-5)
        assert (
            crf.decode_tags(emissions, mask)[row, :length].tolist() == paths[log_likelihoods.argmax(), :length].tolist()
        )


def test_forward_pass_has_few_device_synchronisations(objective):
    """A meta tensor has no values, so any unrecorded host read raises. Transformers reads its attention masks."""
    samples, host_reads = ChainSampler(objective.model).sample_and_verify_chains(EXAMPLES[:1]), []

    class HostReadRecorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _, arguments=(), kwargs=None):
            if function in (torch.Tensor.tolist, torch.Tensor.__bool__) and arguments[0].is_meta:
                host_reads.append(function.__name__)
                return function(torch.zeros(arguments[0].shape, dtype=arguments[0].dtype))
            return function(*arguments, **kwargs or {})

    model = build_tiny_model().to("meta")
    with HostReadRecorder():
        assert set(Objective(model)(EXAMPLES, True, samples)) == set(LOSS_WEIGHTS)
    assert (host_reads.count("tolist"), len(host_reads) <= 8) == (2, True)


def test_gradient_checkpointing_saves_fewer_activations_and_gives_the_same_gradients():
    def run_backward(checkpointing):
        model, saved_sizes = (
            build_tiny_model(gradient_checkpointing=checkpointing, attention_dropout=0.1, without=ENCODER_PARTS),
            [],
        )
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: saved_sizes.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            Objective(model).train()(EXAMPLES, False)["generation"].backward()
        return sum(saved_sizes), torch.cat(
            [weight.grad.flatten() for weight in model.required_synthesiser.backbone.parameters()]
        )

    (baseline_size, baseline_gradients), (checkpointed_size, checkpointed_gradients) = (
        run_backward(False),
        run_backward(True),
    )
    assert checkpointed_size < baseline_size / 4
    assert torch.allclose(baseline_gradients, checkpointed_gradients, atol=1e-6)


@pytest.mark.parametrize("chain", ["é = 一\n\n  ½ 🙂\nAnswer: 二", "3 + 4 = 7\nAnswer: 7"])
@pytest.mark.parametrize("pieces", ["", " + | =|Answer:"])
def test_decoding_state_round_trips_text_with_any_tokenizer(chain, pieces):
    model = build_tiny_model(backbone=replace(TINY_CONFIG.backbone, pieces=pieces), without=ENCODER_PARTS)
    state = model.create_decoding_state(0, "?", chain)
    assert (state.text, state.is_finished, len(state.cell_inputs)) == (chain, True, len(LINE_PATTERN.findall(chain)))
    assert (len(state.tokens) == len(chain.encode()) + 1) == (not pieces)


@pytest.mark.parametrize(
    ("chain", "expected_chain", "guessed"),
    [
        ("3*4=12\nAnswer: 12", "3*4=12\nAnswer: (B)", False),
        ("Answer: (C)", "Answer: (C)", False),
        ("3*3=9\nAnswer: 9", "3*3=9\nAnswer: (A)", True),
        ("3*4=12", "3*4=12\nAnswer: (B)", True),
        ("Answer: none", "Answer: (C)", True),
        ("", "Answer: (A)", True),
    ],
)
def test_chain_is_assigned_the_nearest_option(chain, expected_chain, guessed):
    assert rewrite_answer_as_option(chain, {"A": "7", "B": "$12$", "C": "none of these"}) == (expected_chain, guessed)


def test_model_trained_without_options_selects_an_option(objective):
    (answer,) = objective.model.ask([QUESTIONS[0] + "\n(A) 70\n(B) 120\n(C) 100"], k=3, max_new_tokens=20)
    assert all(chain.guessed and chain.text[-11:-2] == "Answer: (" for chain in answer.chains)
    derived_chain = replace(answer.chains[1], guessed=False, confidence=1e-9)
    assert _select_best_chain([answer.chains[0], derived_chain], "?") is derived_chain


def test_scheduler_unfreezes_one_layer_per_stage_from_stage_3():
    scheduler, trainable_counts = build_tiny_model().scheduler, []
    for stage in range(1, 6):
        scheduler.unfreeze_layers(stage)
        trainable_counts.append(sum(next(layer.parameters()).requires_grad for layer in scheduler.encoder.h))
    assert trainable_counts == [0, 0, 1, 2, 3]


def test_ask_handles_edge_case_input(objective):
    model, edge_cases = objective.model, ["", "一加一?", "<end> \ud800", "1 " * 420, "9" * 300]
    answers = model.ask(edge_cases, k=2, max_new_tokens=4)
    assert [len(answer.chains) for answer in answers] == [2] * 5
    assert all(len(answer.routing) == len(answer.report.steps) for answer in answers)
    assert model.ask(edge_cases[:3], k=2, max_new_tokens=4) == model.ask(edge_cases[:3], k=2, max_new_tokens=4)
    assert model.ask([]) == []
    with pytest.raises(TypeError):
        model.ask("one question")
    with pytest.raises(ValueError, match="at least 1"):
        model.ask(QUESTIONS, k=0)
    with pytest.raises(UsageError, match="5,000 tokens"):
        model.ask(["a" * 5000])
