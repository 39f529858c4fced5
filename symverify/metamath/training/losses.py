"""The losses of one batch (equations 3, 5 and 14)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...pipeline.report import Report
from ...verdicts import Check, Code, Verdict
from ..data.examples import Example
from ..modeling.decoding_state import LINE_PATTERN, DecodingState
from ..modeling.model import EncoderOutput, ModularModel
from ..networks import copy_to_device
from .sampling import SampledChain

LOSS_WEIGHTS = {
    "parse": 1.0,
    "grounding": 0.8,
    "theorem": 0.8,
    "generation": 1.2,
    "step": 1.2 * 0.5,  # a term of the generation loss; the paper does not specify its coefficient
    "consistency": 0.5,
    "token": 1.0,
    "expression": 1.0,
}


class _ForwardPass(NamedTuple):
    """The synthesiser's output for complete chains.

    Every field except `hidden_states` has one entry for each predicted token. Forced tokens have none.
    """

    hidden_states: Tensor
    rows: Tensor
    positions: Tensor
    targets: Tensor
    log_probabilities: Tensor

    @property
    def token_losses(self) -> Tensor:
        """The negative log-likelihood of each target token."""
        return nn.functional.nll_loss(self.log_probabilities, self.targets, reduction="none")


class Objective(nn.Module):
    """Compute all the losses of a batch in one call of one module, as DistributedDataParallel requires."""

    def __init__(self, model: ModularModel) -> None:
        super().__init__()
        self.model = model
        self.token_count = 0
        """The number of question and chain tokens processed since the last reset."""

    def forward(
        self, examples: Sequence[Example], is_check_step: bool, sample_groups: Sequence[Sequence[SampledChain]] = ()
    ) -> dict[str, Tensor]:
        """Return the unweighted losses of `examples`, by name.

        If `is_check_step` is true, the first `config.checked_problems` examples also get a second pass.
        `sample_groups` holds the model's sampled chains for those examples. The generation, consistency and expression
        terms are divided by the batch's token count, so a token's weight does not depend on the length of its chain.
        """
        model, config = self.model, self.model.config
        checked_count = min(config.checked_problems, len(examples)) if is_check_step and model.synthesiser else 0
        repeated_count = checked_count if config.has_part("verifier") or config.teacher_forcing < 1 else 0
        row_examples = [*examples, *examples[:repeated_count]]  # each row gets an independent dropout mask
        encoder_output = model.encode_questions([example.question for example in row_examples], row_examples)
        losses = dict(encoder_output.losses)
        if not model.synthesiser:
            return losses
        decoding_states = [
            model.create_decoding_state(row, example.question, example.chain)
            for row, example in enumerate(row_examples)
        ]
        self.token_count += sum(
            len(decoding_state.prompt_ids) + len(decoding_state.tokens)
            for decoding_state in decoding_states[: len(examples)]
        )
        first_pass = self._run_forward_pass(encoder_output, decoding_states[: len(examples)])
        target_count = len(first_pass.targets)
        losses["generation"] = first_pass.token_losses.mean()
        if repeated_count:
            second_pass_losses, divergence = self._run_scheduled_sampling_pass(
                encoder_output, decoding_states[len(examples) :], first_pass
            )
            losses["generation"] = torch.cat([first_pass.token_losses, second_pass_losses]).mean()
            if config.has_part("verifier"):
                losses["consistency"] = divergence / target_count
        if sample_groups:
            losses |= self._compute_verifier_losses(encoder_output, sample_groups, target_count)
        return losses

    def _run_forward_pass(
        self,
        encoder_output: EncoderOutput,
        decoding_states: Sequence[DecodingState],
        replacements: tuple[Tensor, ...] = (),
    ) -> _ForwardPass:
        """Run the synthesiser on `decoding_states`. `replacements` overrides inputs, as (rows, positions, ids)."""
        model = self.model
        input_ids, embedding_offsets, _ = model.build_inputs(encoder_output, decoding_states)
        predicted_tokens = [
            (row, model.get_chain_start_index(encoder_output, decoding_state) + token_index, token.id)
            for row, decoding_state in enumerate(decoding_states)
            for token_index, token in enumerate(decoding_state.tokens)
            if not token.is_forced
        ]
        rows, positions, targets = copy_to_device(model.device, predicted_tokens).T
        if replacements:
            input_ids[replacements[0], replacements[1]] = replacements[2]
        hidden_states, logits = model.required_synthesiser(
            model.required_synthesiser.embed_tokens(input_ids) + embedding_offsets, (rows, positions)
        )
        return _ForwardPass(hidden_states, rows, positions, targets, logits.log_softmax(-1))

    def _run_scheduled_sampling_pass(
        self, encoder_output: EncoderOutput, decoding_states: Sequence[DecodingState], first_pass: _ForwardPass
    ) -> tuple[Tensor, Tensor]:
        """Rerun with each input the target token at the teacher-forcing rate, and otherwise the first pass's argmax.

        Return the loss of each token, and the symmetric KL divergence of the two passes, summed up to the first
        position at which their inputs differ.
        """
        shared_token_count = sum(
            not token.is_forced for decoding_state in decoding_states for token in decoding_state.tokens
        )
        rows, positions, targets, first_log_probabilities = (field[:shared_token_count] for field in first_pass[1:])
        is_teacher_forced = torch.rand(len(rows), device=rows.device) < self.model.config.teacher_forcing
        input_ids = torch.where(is_teacher_forced, targets, first_log_probabilities.argmax(-1))
        second_pass = self._run_forward_pass(encoder_output, decoding_states, (rows, positions + 1, input_ids))
        follows_changed_input = (input_ids != targets) & (rows[:, None] == rows) & (positions[:, None] > positions)
        second_log_probabilities = second_pass.log_probabilities
        divergence = (
            (first_log_probabilities.exp() - second_log_probabilities.exp())
            * (first_log_probabilities - second_log_probabilities)
        ).sum(-1) / 2
        return second_pass.token_losses, (divergence * ~follows_changed_input.any(1)).sum()

    def _compute_verifier_losses(
        self, encoder_output: EncoderOutput, sample_groups: Sequence[Sequence[SampledChain]], target_count: int
    ) -> dict[str, Tensor]:
        """Return the losses derived from the verifier's reports on the sampled chains."""
        model = self.model
        decoding_states = [
            sample.decoding_state.copy_for_row(row) for row, group in enumerate(sample_groups) for sample in group
        ]
        reports = [sample.report for group in sample_groups for sample in group]
        sampled_pass = self._run_forward_pass(encoder_output, decoding_states)
        rewards = copy_to_device(model.device, [bool(report.grade) + report.score for report in reports]).view(
            len(sample_groups), -1
        )
        advantages = (rewards - rewards.mean(1, keepdim=True)).flatten()
        losses = {"expression": (advantages[sampled_pass.rows] * sampled_pass.token_losses).sum() / target_count}
        labels = [
            compute_validity_labels(decoding_state, report)
            for decoding_state, report in zip(decoding_states, reports, strict=True)
        ]
        for head_index, (loss_name, logits) in enumerate(
            zip(
                ("token", "step"),
                model.required_synthesiser.compute_validity_logits(sampled_pass.hidden_states),
                strict=True,
            )
        ):
            labelled_positions = [
                (row, model.get_chain_start_index(encoder_output, decoding_states[row]) + 1 + token_index, is_valid)
                for row, labels_by_head in enumerate(labels)
                for token_index, is_valid in labels_by_head[head_index].items()
            ]
            if labelled_positions:
                rows, positions, is_valid = copy_to_device(model.device, labelled_positions).T
                losses[loss_name] = nn.functional.binary_cross_entropy_with_logits(
                    logits[rows, positions], is_valid.float()
                )
        return losses


def _is_failed_check(check: Check) -> bool:
    return check.refuted or check.code in (Code.UNGROUNDED, Code.IMPLAUSIBLE, Code.UNREADABLE)


def compute_validity_labels(decoding_state: DecodingState, report: Report) -> tuple[dict[int, bool], dict[int, bool]]:
    """Return the token labels and the step labels of a chain, both as {token index: is valid}.

    A step is labelled at its last token, and undecided steps are omitted. A token is invalid if it overlaps the span
    of a failed check, or if it is in the last line and the answer is not correct.
    """
    invalid_spans, step_labels = [], {}
    for step_number, (line_match, step) in enumerate(
        zip(LINE_PATTERN.finditer(decoding_state.text), report.steps, strict=False), 1
    ):
        error_spans = [check.span or (0, len(step.text)) for check in step.checks if _is_failed_check(check)]
        is_last_step = step_number == len(report.steps)
        if is_last_step and not report.grade:
            error_spans = [(0, len(line_match[0]))]
        invalid_spans += [(line_match.start() + start, line_match.start() + end) for start, end in error_spans]
        if error_spans or is_last_step or step.verdict is Verdict.VALID:
            step_labels[
                next(
                    token_index
                    for token_index, token in enumerate(decoding_state.tokens)
                    if token.end_offset >= line_match.end()
                )
            ] = not error_spans
    token_starts = [0, *(token.end_offset for token in decoding_state.tokens)]
    token_labels = {
        token_index: not any(
            token_starts[token_index] < end and start < token.end_offset for start, end in invalid_spans
        )
        for token_index, token in enumerate(decoding_state.tokens)
    }
    return token_labels, step_labels
