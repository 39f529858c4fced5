"""A compatibility check that rejects an unsupported pretrained backbone before training starts."""

import torch

from ...errors import UsageError, get_error_summary
from ..networks import make_autocast_context
from .synthesiser import Synthesiser

_RELATIVE_TOLERANCE = 0.15
"""Relative to the norm of the logits. It is well above the bfloat16 rounding error of a deep network."""


@torch.no_grad()
def validate_backbone(synthesiser: Synthesiser, backbone_name: str) -> None:
    """Raise UsageError unless decoding with embeddings, padding and a reordered cache matches a plain forward pass."""
    backbone, was_training = synthesiser.backbone, synthesiser.training
    token_ids = torch.tensor(
        [synthesiser.tokenizer("Seven and five make 12.")["input_ids"]] * 2, device=backbone.device
    )
    mask = torch.ones_like(token_ids, dtype=torch.bool)
    mask[0, :2] = False
    synthesiser.eval()
    try:
        with make_autocast_context(backbone.device, synthesiser.dtype):
            expected = backbone(input_ids=token_ids[:1, 2:], use_cache=False).logits[0, -1].float()
        cache = synthesiser.create_cache()
        synthesiser(synthesiser.embed_tokens(token_ids[:, :-1]), mask=mask[:, :-1], cache=cache)
        cache.reorder_cache(torch.tensor([1, 0], device=token_ids.device))
        actual = synthesiser(synthesiser.embed_tokens(token_ids[:, -1:]), mask=mask.flip(0), cache=cache)[1][1]
        failure_reason = (
            "" if (actual - expected).norm() <= _RELATIVE_TOLERANCE * expected.norm() else "the logits do not match"
        )
    except (AttributeError, LookupError, NotImplementedError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, torch.OutOfMemoryError):
            raise
        failure_reason = get_error_summary(error)
    synthesiser.train(was_training)
    if failure_reason:
        model_type = backbone.config.model_type
        raise UsageError(
            f"{backbone_name} is a {model_type} model, which cannot be decoded from embeddings with a cache: "
            f"{failure_reason}"
        )
