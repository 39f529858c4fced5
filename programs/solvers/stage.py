"""A DSPy predictor for one model call, with fixed demos, greedy decoding and tolerant parsing."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import dspy

from symverify.errors import UsageError

from ..adapters.response_metadata import ResponseMetadataCallback
from ..adapters.sections import STAGE_BY_FIELD, SectionAdapter, parse_sections
from ..async_support import ThreadedModule
from ..clients.capabilities import get_model_capabilities
from ..demos import SOLUTION_DEMO

SAMPLING_TEMPERATURE = 0.7
_DEFAULT_ADAPTER = SectionAdapter()


@cache
def build_grammar(sections: Iterable[str]) -> str:
    """Return grammars/comat.lark with a start rule that matches exactly `sections`."""
    lines = files("symverify.grammars").joinpath("comat.lark").read_text("utf-8").splitlines()
    start_rule = f"start: {' '.join(STAGE_BY_FIELD.get(name, name) for name in sections)}"
    return "\n".join(start_rule if line.startswith("start:") else line for line in lines)


def can_set_temperature(lm: dspy.BaseLM | None) -> bool:
    """Return whether a program may set the temperature of `lm`. Some models reject it, always or when reasoning."""
    if lm is None or lm.kwargs.get("reasoning_effort", "none") != "none":
        return False
    return not isinstance(lm.engine, str) or get_model_capabilities(lm.model).supports_temperature


class Stage(ThreadedModule, dspy.Predict):
    """A predictor with `fixed_demos` that optimisers cannot remove, and a default temperature of 0.

    It reads two `dspy.context` settings: `sample`, the index of a sampled attempt, and `call_cache`, the cache of the
    calls that an evaluation run has already made.
    """

    lm: dspy.BaseLM | None

    def __init__(
        self,
        signature: type[dspy.Signature],
        constrain: bool = False,
        fixed_demos: Sequence[Mapping[str, str]] = (SOLUTION_DEMO,),
    ) -> None:
        super().__init__(signature)
        self.constrain, self.fixed_demos = constrain, [dict(example) for example in fixed_demos]

    def forward(self, **inputs: Any) -> dspy.Prediction:
        """Return the model's output fields for `inputs`, with the response metadata.

        Raise `UsageError` if `constrain` is set and the model does not support grammars.
        """
        config = self._build_request_config(self.lm or dspy.settings.lm) | inputs.pop("config", {})
        # Optimisers also add raw training examples, which lack the reasoning fields.
        demos = [
            *self.fixed_demos,
            *(demo for demo in self.demos if all(demo.get(name) for name in self.signature.fields)),
        ]

        def call_model() -> dict[str, Any]:
            metadata_callback = ResponseMetadataCallback()
            callbacks = [*dspy.settings.callbacks, metadata_callback]
            with dspy.context(adapter=dspy.settings.adapter or _DEFAULT_ADAPTER, callbacks=callbacks, trace=None):
                try:
                    outputs = dict(dspy.Predict.forward(self, demos=demos, config=config, **inputs))
                except dspy.AdapterParseError as error:  # raised only by a user-configured adapter
                    outputs = parse_sections(error.lm_response, self.signature.output_fields)
            # Under the XML adapter, a small model may echo the template's "{answer}".
            outputs = {name: "" if value == f"{{{name}}}" else value for name, value in outputs.items()}
            # SectionAdapter drops the incomplete last line, so an answer before the token limit is still valid.
            allowed_truncations = ("", "length") if dspy.settings.adapter is None else ("",)
            if "answer" in outputs and metadata_callback.metadata.get("cut_off", "") not in allowed_truncations:
                outputs["answer"] = ""
            return outputs | metadata_callback.metadata

        call_cache = dspy.settings.get("call_cache")
        findings = getattr(dspy.settings.adapter, "findings", None)
        call_identity = [self.signature.signature, self.signature.instructions, inputs, config, findings]
        outputs = call_cache.get_or_call(call_identity, call_model) if call_cache else call_model()
        return self._forward_postprocess([outputs], self.signature, inputs)

    def _build_request_config(self, lm: dspy.BaseLM | None) -> dict[str, Any]:
        lm_settings, config = getattr(lm, "kwargs", {}), dict[str, Any]()
        sample_index = dspy.settings.get("sample")
        if sample_index:
            config["rollout_id"] = f"{lm_settings.get('rollout_id')}/{sample_index}"
        if not lm_settings.get("temperature") and "temperature" not in self.config and can_set_temperature(lm):
            config["temperature"] = SAMPLING_TEMPERATURE if sample_index else 0.0
        if self.constrain:
            if not getattr(getattr(lm, "engine", None), "supports_grammar", False):
                raise UsageError("constrained decoding needs a model named hf:NAME, or a llama.cpp server")
            config["grammar"] = build_grammar(tuple(self.signature.output_fields))
        return config

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        """Return the state without the model, which DSPy would load without `api_base` and send to the provider."""
        return {**super().dump_state(json_mode), "lm": None}

    def load_state(self, state: dict[str, Any], **settings: Any) -> "Stage":
        """Load `state`, keeping the current model, and return this predictor."""
        lm = self.lm
        super().load_state(state | {"lm": None}, **settings)
        self.lm = lm
        return self
