"""The token-by-token state of a chain. Training and decoding share it, so that they cannot diverge."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...algebra.arithmetic import Value
from ...extraction.multiple_choice import split_options
from ..data.calculator import ANSWER_PREFIX, compute_forced_value, find_option_by_value, format_numeral

LINE_PATTERN = re.compile(r"\S[^\n]*")


class CellInput(NamedTuple):
    """The cell's input for one step: the previous line's tokens and value, or the question's tokens for step 0."""

    token_ids: tuple[int, ...]
    value: Value | None


class ChainToken(NamedTuple):
    """One token of a chain."""

    id: int
    is_forced: bool
    """Whether the calculator forced this token."""
    end_offset: int
    """The character offset in the chain's text at which this token ends."""
    step_index: int
    """The index of the current step after this token is appended."""


def encode_continuation(tokenizer: Any, text: str) -> list[int]:
    """Return the token ids of `text` as a continuation. Encoded alone, it would get a leading SentencePiece space."""
    anchor_ids, joined_ids, standalone_ids = tokenizer(["=", "=" + text, text], add_special_tokens=False)["input_ids"]
    return list(joined_ids[len(anchor_ids) :] if joined_ids[: len(anchor_ids)] == anchor_ids else standalone_ids)


class DecodingState:
    """A partial chain for the question at batch index `row`. `uses_calculator` enables forced exact values."""

    def __init__(self, tokenizer: Any, row: int, question: str, uses_calculator: bool) -> None:
        self.tokenizer, self.row, self.uses_calculator = tokenizer, row, uses_calculator
        self.options: Mapping[str, str] = split_options(question)[1]
        self.prompt_ids: tuple[int, ...] = tuple(tokenizer(question, split_special_tokens=True)["input_ids"])
        self.tokens: tuple[ChainToken, ...] = ()
        self.cell_inputs: tuple[CellInput, ...] = (CellInput(self.prompt_ids, None),)
        self.text = ""
        self.forced_tokens: tuple[int, ...] = ()
        """The tokens that the calculator has determined, which must be appended next."""
        self.log_confidence = 0.0
        self.is_finished = False
        self._line_value: Value | None = None
        self._eos_token_id: int = tokenizer.eos_token_id
        self._decode = tokenizer.backend_tokenizer.decode
        self._decoded_prefix: tuple[str, tuple[int, ...]] = "", ()
        """The text up to its last complete character, and the most recent tokens of that text."""
        self._pending_tokens: tuple[int, ...] = ()
        """The tokens after `_decoded_prefix`, which encode an incomplete character."""

    def copy_for_row(self, row: int) -> "DecodingState":
        """Return a shallow copy whose batch index is `row`."""
        state = object.__new__(DecodingState)
        state.__dict__.update(self.__dict__, row=row)
        return state

    def copy_with_token(self, token_id: int) -> "DecodingState":
        """Return a new state with `token_id` appended. This state is unchanged, so chains can share a prefix."""
        state, step = self.copy_for_row(self.row), len(self.cell_inputs) - 1
        (prefix_text, anchor_ids), state._pending_tokens = self._decoded_prefix, (*self._pending_tokens, token_id)
        # Only the last tokens are decoded. SentencePiece would drop the space before a first one, hence the anchor.
        state.text = prefix_text + self._decode(anchor_ids + state._pending_tokens)[len(self._decode(anchor_ids)) :]
        if state.text != prefix_text and not state.text.endswith("\ufffd"):
            state._decoded_prefix, state._pending_tokens = (state.text, state._pending_tokens), ()
        state.is_finished = token_id == self._eos_token_id
        is_forced = self.forced_tokens[:1] == (token_id,)
        state.forced_tokens = self.forced_tokens[1:] if is_forced else ()
        if self.forced_tokens and not is_forced:  # a reference solution differs from the calculator's output
            state._line_value = None
        if "\n" in state.text[len(prefix_text) :] and len(LINE_PATTERN.findall(state.text.rpartition("\n")[0])) > step:
            line_tokens = (*(token.id for token in self.tokens if token.step_index == step), token_id)
            state.cell_inputs, state._line_value = (*self.cell_inputs, CellInput(line_tokens, state._line_value)), None
        state.tokens = (*self.tokens, ChainToken(token_id, is_forced, len(state.text), len(state.cell_inputs) - 1))
        if self.uses_calculator and not state.forced_tokens and state.text != self.text:
            state._run_calculator()
        return state

    def _run_calculator(self) -> None:
        if self.text.endswith("=") and (value := compute_forced_value(self.text)) is not None:
            self._line_value = value
            self.forced_tokens = tuple(
                encode_continuation(self.tokenizer, " " * self.text.endswith(" =") + format_numeral(value))
            )
        elif self.text.endswith(ANSWER_PREFIX) and (
            letter := find_option_by_value(self.cell_inputs[-1].value, self.options)
        ):
            self.forced_tokens = tuple(encode_continuation(self.tokenizer, f" ({letter})"))

    def copy_with_chain(self, chain: str) -> "DecodingState":
        """Return a new state with `chain` and the end-of-sequence token appended, tokenized as in decoding."""
        state = self
        for segment in re.split("(?<==)", chain):
            for token_id in encode_continuation(self.tokenizer, segment):
                state = state.copy_with_token(token_id)
        return state.copy_with_token(self._eos_token_id)
