"""The assembled model: encodes questions, and builds the synthesiser's inputs from the module outputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..config import ROUTED_MODULES, Config
from ..data.examples import Example, estimate_level
from ..data.words import MAX_QUANTITY_COUNT, find_quantity_indices, split_words
from ..networks import compute_masked_mean, copy_to_device, pad_rows
from .cell import Cell
from .decoding_state import DecodingState, encode_continuation
from .grounder import Grounder
from .parser import ParseHypothesis, Parser
from .scheduler import ROUTED_STEP_COUNT, Scheduler
from .synthesiser import Synthesiser
from .theorems import TheoremEngine

_GOLD_LABEL_PROBABILITY = 0.5
"""The probability that a training example uses its labelled level and knowledge points instead of predictions."""
_MAX_CACHED_TOKENS = 1_000_000
"""The size limit of the decoding state cache. Building a state takes as long as training a small model on it."""
_INITIAL_GAIN = 0.1
"""The initial scale of the module outputs, relative to the backbone's embeddings."""


@dataclass
class EncoderOutput:
    """The module outputs, routing weights, parses and losses for a batch of questions."""

    questions: Sequence[str]
    module_outputs: dict[str, Tensor]
    """One vector per question from each of the parser, the grounder and the theorem engine, by module name."""
    routing_weights: Tensor
    """The routing weights, with shape (questions, steps, modules)."""
    parses: list[list[ParseHypothesis]]
    losses: dict[str, Tensor]


class ModularModel(nn.Module):
    """The modules that `config` enables, on `device`. `points` is the vocabulary of knowledge points."""

    def __init__(self, config: Config, points: Sequence[str], device: torch.device) -> None:
        super().__init__()
        self.config, self.point_ids = config, {point: index for index, point in enumerate(points)}
        has_part, width = config.has_part, config.width
        self.synthesiser = Synthesiser(config, device) if has_part("synthesiser") else None
        self.scheduler = Scheduler(config, len(points), device) if has_part("scheduler") else None
        self.parser = Parser(config) if has_part("parser") else None
        self.grounder = Grounder(config, device) if has_part("grounder") else None
        self.theorems = TheoremEngine(config, len(points)) if has_part("theorems") else None
        self.cell = Cell(self.synthesiser.width, width) if self.synthesiser and has_part("cell") else None
        self.uses_calculator = has_part("cell")
        """Whether the calculator inserts exact values during decoding."""
        self._state_cache: dict[tuple[str, str], DecodingState] = {}
        self.slots = nn.Embedding(MAX_QUANTITY_COUNT + 1, width)
        self.from_parser = nn.Linear(self.parser.width, width) if self.parser else None
        self.bridges = nn.ModuleDict()
        if self.synthesiser:
            for name in filter(has_part, ROUTED_MODULES):
                self.bridges[name] = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, self.synthesiser.width))
            self.gain: Tensor = nn.Buffer(
                _INITIAL_GAIN * self.synthesiser.embed_tokens(torch.arange(256, device=device)).detach().float().std()
            )
            self.newline_token_id = encode_continuation(self.synthesiser.tokenizer, "\n")[-1]
        self.to(device)

    @property
    def device(self) -> torch.device:
        return self.slots.weight.device

    @property
    def required_synthesiser(self) -> Synthesiser:
        """The synthesiser, for callers that require the model to have one."""
        assert self.synthesiser is not None
        return self.synthesiser

    @contextmanager
    def enter_inference_mode(self) -> Iterator[None]:
        """Disable dropout and gradient tracking within the context, and restore the previous mode on exit."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)

    def encode_questions(self, questions: Sequence[str], examples: Sequence[Example] = ()) -> EncoderOutput:
        """Return the encoder output for `questions`.

        If `examples` is given, the output includes the losses of the parser, the grounder and the theorem engine.
        """
        if not (self.parser or self.grounder or self.theorems or self.scheduler):
            return EncoderOutput(
                questions, {}, self._compute_routing_weights(questions, [], []), [[] for _ in questions], {}
            )
        question_words = [split_words(question) for question in questions]
        numbers = [[row_words[index] for index in find_quantity_indices(row_words)] for row_words in question_words]
        formulas = [example.formula for example in examples]
        slot_ids, symbol_mask = pad_rows([range(len(row_numbers) + 1) for row_numbers in numbers], self.device)
        symbol_states = self.slots(slot_ids)
        outputs, losses = {}, {}
        parses: list[list[ParseHypothesis]] = [[] for _ in questions]
        if self.parser and self.from_parser:
            encoding = self.parser(question_words)
            parses = self.parser.run_beam_search(encoding)
            outputs["parser"] = self.from_parser(self.parser.encode_parses(encoding, [beam[0] for beam in parses]))
            parser_states = torch.cat(
                [outputs["parser"][:, None], self.from_parser(self.parser.embed_quantities(encoding))], 1
            )
            symbol_states = symbol_states + parser_states[:, : slot_ids.shape[1]]
            if examples:
                losses["parse"] = self.parser.compute_loss(encoding, formulas)
        if self.grounder:
            symbol_states = self.grounder(questions, numbers, symbol_states, symbol_mask)
            outputs["grounder"] = compute_masked_mean(symbol_states, symbol_mask)
            if examples:
                losses["grounding"] = self.grounder.compute_loss(symbol_states, numbers, formulas)

        parsed_formulas = [beam[0].text if beam else "" for beam in parses]
        gold_points = [
            [self.point_ids[point] for point in example.points if point in self.point_ids] for example in examples
        ]
        points: list[list[int]] = [[] for _ in questions]
        if self.theorems:
            pooled = self.theorems(symbol_states, numbers, parsed_formulas, points)
            levels, points = self.theorems.predict_labels(pooled)
            if examples:
                losses["theorem"] = self.theorems.compute_loss(
                    pooled, [example.level for example in examples], gold_points
                )
        else:
            levels = [estimate_level(question) for question in questions]
        for row, example in enumerate(examples):
            if self.training and torch.rand(()) < _GOLD_LABEL_PROBABILITY:
                levels[row], points[row] = example.level, gold_points[row]
        if self.theorems:
            outputs["theorems"] = self.theorems(symbol_states, numbers, parsed_formulas, points)
        return EncoderOutput(
            questions, outputs, self._compute_routing_weights(questions, levels, points), parses, losses
        )

    def _compute_routing_weights(self, questions: Sequence[str], levels: list[int], points: list[list[int]]) -> Tensor:
        logits = torch.zeros(len(questions), ROUTED_STEP_COUNT, len(ROUTED_MODULES), device=self.device)
        if self.scheduler:
            logits = self.scheduler(questions, levels, points)
        disabled_mask = copy_to_device(self.device, [not self.config.has_part(name) for name in ROUTED_MODULES])
        return logits.masked_fill(disabled_mask, -1e9).softmax(-1)

    def create_decoding_state(self, row: int, question: str, chain: str | None = None) -> DecodingState:
        """Return the decoding state for `question` at batch index `row`: empty, or with all of `chain` appended."""
        if chain is None:
            return DecodingState(self.required_synthesiser.tokenizer, row, question, self.uses_calculator)
        state = self._state_cache.get((question, chain)) or self.create_decoding_state(row, question).copy_with_chain(
            chain
        )
        if len(self._state_cache) * self.config.max_tokens < _MAX_CACHED_TOKENS:
            self._state_cache[question, chain] = state
        return state.copy_for_row(row)

    def _project_to_backbone(self, module_name: str, output: Tensor) -> Tensor:
        projected: Tensor = self.bridges[module_name](output) * self.gain
        return projected

    def compute_guidance(self, encoder_output: EncoderOutput, steps: Sequence[tuple[DecodingState, int]]) -> Tensor:
        """Return the vector to add to the token embeddings of each (state, step index) pair in `steps`.

        It is the sum of the module outputs, weighted by the scheduler's routing weights.
        """
        weighted_sum = torch.zeros(len(steps), self.required_synthesiser.width, device=self.device)
        if not self.bridges:
            return weighted_sum
        rows, step_indices = copy_to_device(
            self.device, [(state.row, min(step, ROUTED_STEP_COUNT - 1)) for state, step in steps]
        ).T
        weights = encoder_output.routing_weights[rows, step_indices]
        outputs = {name: output[rows] for name, output in encoder_output.module_outputs.items()}
        if self.cell:
            cell_inputs = [state.cell_inputs[step] for state, step in steps]
            token_ids, mask = pad_rows([cell_input.token_ids for cell_input in cell_inputs], self.device)
            outputs["cell"] = self.cell(
                compute_masked_mean(self.required_synthesiser.embed_tokens(token_ids).float(), mask),
                [value for _, value in cell_inputs],
            )
        for name, output in outputs.items():
            weighted_sum = weighted_sum + weights[:, ROUTED_MODULES.index(name), None] * self._project_to_backbone(
                name, output
            )
        return weighted_sum

    def get_chain_start_index(self, encoder_output: EncoderOutput, state: DecodingState) -> int:
        """Return the index of the input position that predicts the first token of the chain in `state`."""
        return len(state.prompt_ids) + len(encoder_output.module_outputs)

    def build_inputs(
        self, encoder_output: EncoderOutput, states: Sequence[DecodingState], pad_left: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the token ids, the offsets to add to their embeddings, and the padding mask for `states`.

        Each row holds the question, the soft prefix (one position per module output) and the chain so far. `pad_left`
        puts the padding before the tokens.
        """
        steps = [(state, step) for state in states for step in range(len(state.cell_inputs))]
        prefixes = [self._project_to_backbone(name, output) for name, output in encoder_output.module_outputs.items()]
        offset_table = torch.cat(
            [
                torch.zeros(1, self.required_synthesiser.width, device=self.device),
                *prefixes,
                self.compute_guidance(encoder_output, steps),
            ]
        )
        token_rows, offset_indices, first_step_index = [], [], len(offset_table) - len(steps)
        for state in states:
            prefix_indices = [
                1 + module_index * len(encoder_output.questions) + state.row for module_index in range(len(prefixes))
            ]
            token_rows.append(
                [
                    *state.prompt_ids,
                    *[self.newline_token_id] * (len(prefix_indices) + 1),
                    *(token.id for token in state.tokens),
                ]
            )
            offset_indices.append(
                [0] * len(state.prompt_ids)
                + [*prefix_indices, first_step_index, *(first_step_index + token.step_index for token in state.tokens)]
            )
            first_step_index += len(state.cell_inputs)
        token_ids, mask = pad_rows(token_rows, self.device, pad_left)
        return (
            token_ids,
            nn.functional.embedding(pad_rows(offset_indices, self.device, pad_left)[0], offset_table),
            mask,
        )
