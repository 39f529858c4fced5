"""A linear-chain conditional random field that needs no device-to-host synchronisation."""

import torch
from torch import Tensor, nn


class CRF(nn.Module):
    """Emissions have shape (rows, words, tags). Rows are right-padded and have at least one word."""

    def __init__(self, tag_count: int) -> None:
        super().__init__()
        self.start_transitions, self.end_transitions, self.transitions = (
            nn.Parameter(torch.empty(shape).uniform_(-0.1, 0.1))
            for shape in ((tag_count,), (tag_count,), (tag_count, tag_count))
        )

    def forward(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """Return the log-likelihood of each row of `tags`."""
        transition_scores = torch.cat(
            [self.start_transitions[tags[:, :1]], self.transitions[tags[:, :-1], tags[:, 1:]]], 1
        )
        path_score = ((transition_scores + emissions.gather(2, tags[..., None])[..., 0]) * mask).sum(1)
        path_score = path_score + self.end_transitions[tags.gather(1, mask.sum(1, keepdim=True) - 1)[:, 0]]
        (first_emission, *later_emissions), step_masks = emissions.unbind(1), mask[..., None].unbind(1)
        forward_scores = self.start_transitions + first_emission
        for emission, step_mask in zip(later_emissions, step_masks[1:], strict=True):
            forward_scores = torch.where(
                step_mask, (forward_scores[..., None] + self.transitions).logsumexp(1) + emission, forward_scores
            )
        log_likelihood: Tensor = path_score - (forward_scores + self.end_transitions).logsumexp(1)
        return log_likelihood

    @torch.no_grad()
    def decode_tags(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Return the most probable tags, by the Viterbi algorithm. Padding positions repeat the row's last tag."""
        (first_emission, *later_emissions), step_masks = emissions.unbind(1), mask[..., None].unbind(1)
        best_scores, backpointers = self.start_transitions + first_emission, []
        identity_pointer = torch.arange(emissions.shape[2], device=emissions.device)
        for emission, step_mask in zip(later_emissions, step_masks[1:], strict=True):
            scores, backpointer = (best_scores[..., None] + self.transitions).max(1)
            best_scores = torch.where(step_mask, scores + emission, best_scores)
            backpointers.append(torch.where(step_mask, backpointer, identity_pointer))
        tags = [(best_scores + self.end_transitions).argmax(1, keepdim=True)]
        for backpointer in reversed(backpointers):
            tags.append(backpointer.gather(1, tags[-1]))
        return torch.cat(tags[::-1], 1)
