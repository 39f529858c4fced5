"""The symbolic parser: a BiLSTM-CRF that tags word roles, and a decoder with grammar-constrained beam search."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ..config import Config
from ..data.formulas import UNKNOWN, Formula, list_infix_symbols
from ..data.words import MAX_QUANTITY_COUNT, Word, find_quantity_indices
from ..networks import compute_masked_cross_entropy, compute_masked_mean, copy_to_device, pad_rows
from .crf import CRF
from .grammar import END, get_next_terminals, get_terminal_type

ROLES = ("other", "operand", "operator", "constant")
"""An operand is a number that the formula uses, and a constant is one that it does not."""
_FIXED_SYMBOLS = (END, *"+-*/()=", UNKNOWN, *"0 1 2 3 4 5 7 10 12 24 52 60 100 0.5 0.25 0.1 0.01".split())
_TERMINALS = (*map(get_terminal_type, _FIXED_SYMBOLS), *["NUMBER"] * MAX_QUANTITY_COUNT)
_HASH_BUCKET_COUNT, _MAX_FORMULA_SYMBOLS = 8192, 20
_MASKED_LOGIT = -1e9


class ParserEncoding(NamedTuple):
    """The BiLSTM's encoding of a batch of questions."""

    questions: Sequence[list[Word]]
    hidden_states: Tensor
    mask: Tensor
    quantity_indices: Tensor
    quantity_states: Tensor
    """The hidden states at `quantity_indices`. `quantity_mask` is false for padding."""
    quantity_mask: Tensor


class ParseHypothesis(NamedTuple):
    """One beam hypothesis: a formula's text, its log-probability and its decoder output ids, including END."""

    text: str
    log_probability: float
    output_ids: tuple[int, ...]


@cache
def _build_automaton(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the grammar as two tables, indexed by state and output id.

    The first holds the next state, and the second the number of symbols needed to complete the formula. They let beam
    search advance without device synchronisation. State 0 is the initial state, and state 1 follows END.
    """
    state_ids: dict[object, int] = {(): 0, END: 1}
    prefixes: list[tuple[str, ...]] = [(), (END,)]
    transitions, required_lengths = [], []
    for prefix in prefixes:  # one prefix per state; the loop appends newly discovered states
        depth = prefix.count("OPEN") - prefix.count("CLOSE")
        allowed_terminals = {END} if END in prefix else get_next_terminals(prefix)
        completion_lengths = {END: 1, "CLOSE": depth, "NUMBER": depth + 2, "LETTER": depth + 2, "OPEN": depth + 4}
        required_lengths.append(
            [
                completion_lengths.get(terminal_type, depth + 3)
                if terminal_type in allowed_terminals
                else _MAX_FORMULA_SYMBOLS + 1
                for terminal_type in _TERMINALS
            ]
        )
        row = []
        for terminal_type, required_length in zip(_TERMINALS, required_lengths[-1], strict=True):
            extended_prefix = (*prefix, terminal_type)
            state = (
                terminal_type,
                extended_prefix.count("OPEN") - extended_prefix.count("CLOSE"),
                "RELATION" in extended_prefix,
            )
            if terminal_type == END or required_length > _MAX_FORMULA_SYMBOLS - len(prefix):
                row.append(1)
                continue
            if state not in state_ids:
                state_ids[state] = len(prefixes)
                prefixes.append(extended_prefix)
            row.append(state_ids[state])
        transitions.append(row)
    return copy_to_device(device, transitions), copy_to_device(device, required_lengths)


def _encode_formula(question: list[Word], formula: Formula) -> list[int] | None:
    """Return the output ids of `formula`, or None if it is too long or has a number outside the output vocabulary."""
    output_ids = {symbol: index for index, symbol in enumerate(_FIXED_SYMBOLS)}
    output_ids |= {
        str(question[word_index].value): len(_FIXED_SYMBOLS) + index
        for index, word_index in enumerate(find_quantity_indices(question))
    }
    target_symbols = [*list_infix_symbols(formula), END]
    return (
        [output_ids[symbol] for symbol in target_symbols]
        if len(target_symbols) <= _MAX_FORMULA_SYMBOLS and {*target_symbols} <= {*output_ids}
        else None
    )


def _label_roles(question: list[Word], formula: Formula) -> list[int]:
    formula_symbols = list_infix_symbols(formula)
    return [
        ROLES.index(
            ("operand" if word.value in formula_symbols else "constant")
            if word.value
            else "operator"
            if word.text in {*"+-*/="}
            else "other"
        )
        for word in question
    ]


class Parser(nn.Module):
    """Tags the role of each word, and decodes a formula with a pointer over the question's quantities."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.beam_size = config.parser_width, config.beam
        self.width = 2 * width
        self.words = nn.Embedding(_HASH_BUCKET_COUNT, width)
        self.lstm = nn.LSTM(width, width, 2, batch_first=True, bidirectional=True, dropout=config.dropout)
        self.emissions = nn.Linear(self.width, len(ROLES))
        self.crf = CRF(len(ROLES))
        self.roles = nn.Embedding(len(ROLES), self.width)
        self.fixed = nn.Parameter(torch.randn(len(_FIXED_SYMBOLS), self.width) * 0.1)
        self.decoder = nn.GRUCell(self.width, self.width)
        self.query = nn.Linear(self.width, self.width)
        self.choice = nn.Linear(2 * self.width, self.width)

    def forward(self, questions: Sequence[list[Word]]) -> ParserEncoding:
        """Return the BiLSTM encoding of `questions`."""
        device = self.fixed.device
        normalized_words = [["0" if word.value else word.text.lower() for word in question] for question in questions]
        word_ids, mask = pad_rows(
            [[zlib.crc32(ascii(text).encode()) % _HASH_BUCKET_COUNT for text in row] for row in normalized_words],
            device,
        )
        lengths, sort_order = torch.tensor([len(row) for row in normalized_words]).sort(descending=True)
        packed = pack_padded_sequence(
            self.words(word_ids)[copy_to_device(device, sort_order)], lengths, batch_first=True
        )
        states = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0][
            copy_to_device(device, sort_order.argsort())
        ]
        quantity_indices, quantity_mask = pad_rows([find_quantity_indices(question) for question in questions], device)
        return ParserEncoding(
            questions,
            states,
            mask,
            quantity_indices,
            states.take_along_dim(quantity_indices[..., None], 1),
            quantity_mask,
        )

    def predict_roles(self, encoding: ParserEncoding) -> Tensor:
        """Return the most probable role of each word, as an index into `ROLES`."""
        return self.crf.decode_tags(self.emissions(encoding.hidden_states), encoding.mask)

    def embed_quantities(self, encoding: ParserEncoding) -> Tensor:
        """Return each quantity's hidden state plus the embedding of its predicted role."""
        quantity_states: Tensor = encoding.quantity_states + self.roles(
            self.predict_roles(encoding).gather(1, encoding.quantity_indices) * encoding.quantity_mask
        )
        return quantity_states

    def _build_output_embeddings(self, encoding: ParserEncoding) -> tuple[Tensor, Tensor]:
        """Return an embedding for each output id, and a logit bias that masks the quantities a question lacks."""
        padding_count = MAX_QUANTITY_COUNT - encoding.quantity_mask.shape[1]
        fixed_embeddings = self.fixed.expand(len(encoding.hidden_states), -1, -1)
        output_embeddings = nn.functional.pad(
            torch.cat([fixed_embeddings, encoding.quantity_states], 1), (0, 0, 0, padding_count)
        )
        missing_mask = nn.functional.pad(
            nn.functional.pad(~encoding.quantity_mask, (len(_FIXED_SYMBOLS), 0)), (0, padding_count), value=True
        )
        return output_embeddings, missing_mask * _MASKED_LOGIT

    def _compute_logits(
        self, hidden: Tensor, encoding: ParserEncoding, output_embeddings: Tensor, logit_bias: Tensor
    ) -> Tensor:
        """Return the output logits for the decoder states `hidden`, which have shape (questions, any, width)."""
        context = nn.functional.scaled_dot_product_attention(
            self.query(hidden), encoding.hidden_states, encoding.hidden_states, encoding.mask[:, None]
        )
        logits: Tensor = torch.tanh(self.choice(torch.cat([hidden, context], -1))) @ output_embeddings.transpose(1, 2)
        return logits + logit_bias[:, None]

    def _run_decoder(self, encoding: ParserEncoding, output_embeddings: Tensor, output_ids: Tensor) -> Tensor:
        """Return the decoder's hidden state before each of `output_ids`."""
        hidden_states = [compute_masked_mean(encoding.hidden_states, encoding.mask)]
        for previous_embedding in output_embeddings.take_along_dim(output_ids[:, :-1, None], 1).unbind(1):
            hidden_states.append(self.decoder(previous_embedding, hidden_states[-1]))
        return torch.stack(hidden_states, 1)

    def compute_loss(self, encoding: ParserEncoding, formulas: Sequence["Formula | None"]) -> Tensor:
        """Return the CRF's loss per word plus the decoder's loss per symbol, over the questions that have a formula."""
        device, pairs = self.fixed.device, list(zip(encoding.questions, formulas, strict=True))
        roles = pad_rows([_label_roles(question, formula or UNKNOWN) for question, formula in pairs], device)[0]
        has_formula = copy_to_device(device, [formula is not None for formula in formulas])
        log_likelihood = self.crf(self.emissions(encoding.hidden_states), roles, encoding.mask)
        tagging_loss: Tensor = -(log_likelihood * has_formula).sum() / (
            encoding.mask * has_formula[:, None]
        ).sum().clamp(min=1)
        output_ids, mask = pad_rows(
            [(formula and _encode_formula(question, formula)) or [] for question, formula in pairs], device
        )
        output_embeddings, logit_bias = self._build_output_embeddings(encoding)
        logits = self._compute_logits(
            self._run_decoder(encoding, output_embeddings, output_ids), encoding, output_embeddings, logit_bias
        )
        return tagging_loss + compute_masked_cross_entropy(logits, output_ids, mask)

    def encode_parses(self, encoding: ParserEncoding, parses: Sequence[ParseHypothesis]) -> Tensor:
        """Return the decoder's hidden state at the end of each of `parses`."""
        output_ids, mask = pad_rows([parse.output_ids for parse in parses], self.fixed.device)
        hidden_states = self._run_decoder(encoding, self._build_output_embeddings(encoding)[0], output_ids)
        return hidden_states[torch.arange(len(parses), device=hidden_states.device), mask.sum(1) - 1]

    @torch.no_grad()
    def run_beam_search(self, encoding: ParserEncoding) -> list[list[ParseHypothesis]]:
        """Return the beam of each question, most probable first. Every formula in it is grammatical."""
        output_embeddings, logit_bias = self._build_output_embeddings(encoding)
        batch_size, device = len(output_embeddings), output_embeddings.device
        hidden = compute_masked_mean(encoding.hidden_states, encoding.mask)[:, None].repeat(1, self.beam_size, 1)
        beam_scores = copy_to_device(device, [0.0] + [_MASKED_LOGIT] * (self.beam_size - 1)).repeat(batch_size, 1)
        transitions, required_lengths = _build_automaton(device)
        automaton_states = torch.zeros_like(beam_scores, dtype=torch.long)
        paths = automaton_states.new_zeros(batch_size, self.beam_size, 0)
        for remaining_length in range(_MAX_FORMULA_SYMBOLS, 0, -1):
            if device.type == "cpu" and (automaton_states == 1).all():  # on a GPU, the sync costs more than it saves
                break
            log_probabilities = (
                self._compute_logits(hidden, encoding, output_embeddings, logit_bias).log_softmax(-1)
                * (automaton_states != 1)[..., None]
            )
            beam_scores, top_indices = (
                (
                    log_probabilities
                    + beam_scores[..., None]
                    + (required_lengths[automaton_states] > remaining_length) * _MASKED_LOGIT
                )
                .flatten(1)
                .topk(self.beam_size)
            )
            parent_beams, output_ids = top_indices // len(_TERMINALS), top_indices % len(_TERMINALS)
            paths = torch.cat([paths.take_along_dim(parent_beams[..., None], 1), output_ids[..., None]], 2)
            automaton_states = transitions[automaton_states.gather(1, parent_beams), output_ids].masked_fill(
                beam_scores < _MASKED_LOGIT / 2, 1
            )
            previous_embeddings, hidden = (
                output_embeddings.take_along_dim(output_ids[..., None], 1),
                hidden.take_along_dim(parent_beams[..., None], 1),
            )
            hidden = self.decoder(previous_embeddings.flatten(0, 1), hidden.flatten(0, 1)).view_as(hidden)
        beams = torch.cat([beam_scores[..., None], paths], 2).tolist()
        return [
            [_build_parse(question, tuple(map(int, path)), score) for score, *path in beam if score > _MASKED_LOGIT / 2]
            for question, beam in zip(encoding.questions, beams, strict=True)
        ]


def _build_parse(question: list[Word], path: tuple[int, ...], log_probability: float) -> ParseHypothesis:
    output_symbols = [
        *_FIXED_SYMBOLS,
        *(str(question[word_index].value) for word_index in find_quantity_indices(question)),
    ]
    end_index = path.index(0)
    return ParseHypothesis(
        "".join(output_symbols[output_id] for output_id in path[:end_index]), log_probability, path[: end_index + 1]
    )
